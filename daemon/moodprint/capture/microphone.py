"""The microphone as a live source, with the desktop's sound as a second channel in a call."""

import mmap
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import numpy as np

from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint.capture.clock import Clock, get_boot_time
from moodprint.capture.devices import DEFAULT_MONITOR
from moodprint.capture.ring_buffer import BLOCK_SECONDS, RingBuffer, get_buffer_size
from moodprint.capture.source import MAX_READ_SECONDS, AudioChunk
from moodprint.capture.stream_aligner import StreamAligner
from moodprint.errors import MoodprintError

CAPTURE_COMMAND = [sys.executable, "-P", "-m", "moodprint.capture.capture_process"]
STALL_TIMEOUT_SECONDS = 2.0  # without a block from an active input
OPEN_TIMEOUT_SECONDS = 8.0  # without a status line or a block from a new capture process
MIN_RESTART_INTERVAL_SECONDS = 1.0


class CaptureProcessSupervisor:
    """Runs the capture process of one input, and restarts it when it exits or stalls."""

    def __init__(self, device_query: str | None) -> None:
        self.name = (
            "desktop sound" if device_query == DEFAULT_MONITOR else device_query or "default microphone"
        )
        self.process_status = ""  # the last status that the process reported
        self.error_message = ""
        self.is_active = False  # blocks are arriving
        self._device_query = device_query or ""
        # An unnamed file in memory, because audio must not reach a disk. Some builds lack `os.memfd_create`.
        with tempfile.TemporaryFile(dir="/dev/shm") as shared_file:
            self._descriptor = os.dup(shared_file.fileno())
        os.ftruncate(self._descriptor, get_buffer_size())
        self.ring_buffer = RingBuffer(mmap.mmap(self._descriptor, 0))
        self._process: subprocess.Popen[bytes] | None = None
        self._backend = ""  # of the last device that opened
        self._write_count = 0
        self._start_time = self._activity_time = 0.0

    def __del__(self) -> None:
        os.close(self._descriptor)

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def start(self) -> None:
        self._process = subprocess.Popen(
            [*CAPTURE_COMMAND, str(self._descriptor), self._device_query, self._backend],
            stdin=subprocess.PIPE,  # the process exits when this pipe closes
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # ALSA logs an error for every device that it probes
            bufsize=0,
            pass_fds=[self._descriptor],
            start_new_session=True,
        )
        assert self._process.stdout
        os.set_blocking(self._process.stdout.fileno(), False)
        self._start_time = self._activity_time = time.monotonic()
        self._write_count = self.ring_buffer.write_count

    def stop(self) -> None:
        process, self._process, self.is_active = self._process, None, False
        if process and process.stdin and process.stdout:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.stdin.close()
            process.stdout.close()
            with suppress(subprocess.TimeoutExpired):  # a driver can block even a killed process
                process.wait(0.3)

    def poll_process(self) -> None:
        if not self._process or not self._process.stdout:
            return
        now = time.monotonic()
        for line in (self._process.stdout.read(65536) or b"").decode(errors="replace").splitlines():
            self.process_status, _, text = line.partition("\t")
            if self.process_status in ("unknown", "failed"):
                self.error_message = text
            else:
                self._backend, self.name = self.process_status, text
            self._activity_time = now
        if (write_count := self.ring_buffer.write_count) != self._write_count:
            self._write_count, self._activity_time = write_count, now
            self.is_active, self.error_message = True, ""
        elif self._process.poll() is not None:
            self._restart_process(f"{self.name} was lost", now)
        elif now - self._activity_time > (STALL_TIMEOUT_SECONDS if self.is_active else OPEN_TIMEOUT_SECONDS):
            self._restart_process(f"{self.name} delivers no audio", now)

    def _restart_process(self, error_message: str, now: float) -> None:
        self.error_message, self.is_active = error_message, False
        if now - self._start_time > MIN_RESTART_INTERVAL_SECONDS:
            self.stop()
            self.start()


class MicrophoneSource:
    """Channel 0 is the microphone. With `call`, channel 1 is the monitor of the default output."""

    is_finished = False

    def __init__(
        self, device: str | None = None, *, call: bool = False, clock: Clock = get_boot_time
    ) -> None:
        device_queries = [device, DEFAULT_MONITOR] if call else [device]
        self.supervisors = [CaptureProcessSupervisor(query) for query in device_queries]
        self.channel_count = len(self.supervisors)
        self._aligner = StreamAligner(self.channel_count)
        self._inputs = list(zip(self.supervisors, self._aligner.buffers, strict=True))
        self._clock = clock

    @property
    def name(self) -> str:
        return " + ".join(supervisor.name for supervisor in self.supervisors)

    @property
    def error_message(self) -> str:
        return next(filter(None, (supervisor.error_message for supervisor in self.supervisors)), "")

    @property
    def backlog_seconds(self) -> float:
        backlogs = {
            supervisor: (supervisor.ring_buffer.unread_count + len(buffer.blocks)) * BLOCK_SECONDS
            + buffer.buffered_seconds
            for supervisor, buffer in self._inputs
        }
        # The active input with the least audio limits what can be read.
        active_backlogs = [seconds for supervisor, seconds in backlogs.items() if supervisor.is_active]
        return min(active_backlogs, default=max(backlogs.values()))

    def start(self) -> None:
        for supervisor in self.supervisors:
            if not supervisor.is_running:
                supervisor.error_message = ""
                supervisor.start()

    def stop(self) -> None:
        for supervisor in self.supervisors:
            supervisor.stop()

    def wait_until_ready(self, *, is_known_device: bool = False) -> None:
        """Wait until each input is active or has failed.

        A name that matches no device raises `MoodprintError`, unless `is_known_device` says that it has
        worked before and is therefore unplugged, not mistyped.
        """
        while True:
            for supervisor in self.supervisors:
                supervisor.poll_process()
                if supervisor.process_status == "unknown" and not is_known_device:
                    raise MoodprintError(supervisor.error_message)
            if all(supervisor.is_active or supervisor.error_message for supervisor in self.supervisors):
                return
            time.sleep(0.01)

    def discard_backlog(self) -> None:
        for supervisor in self.supervisors:
            supervisor.ring_buffer.read_blocks(supervisor.ring_buffer.unread_count)

    def read_chunk(self) -> AudioChunk:
        active_flags = []
        for supervisor, buffer in self._inputs:
            supervisor.poll_process()
            ring_buffer = supervisor.ring_buffer
            if buffer.needs_lookahead:
                buffer.blocks += ring_buffer.read_blocks(ring_buffer.unread_count)
            elif not buffer.blocks and buffer.buffered_seconds < MAX_READ_SECONDS:
                buffer.blocks = ring_buffer.read_blocks(round(MAX_READ_SECONDS / BLOCK_SECONDS))
            active_flags.append(supervisor.is_active or ring_buffer.unread_count > 0)
        return self._aligner.read_chunk(self._clock(), active_flags)


def record_audio(seconds: float, device: str | None = None) -> Float32Array:
    """Record `seconds` of mono audio at 16 kHz from `device`, or from the default microphone."""
    source = MicrophoneSource(device)
    chunks = [np.zeros(0, np.float32)]
    try:
        source.start()
        source.wait_until_ready()
        while sum(map(len, chunks)) < seconds * SAMPLE_RATE:
            if source.error_message:
                raise MoodprintError(f"cannot record: {source.error_message}")
            time.sleep(0.1)
            chunks.append(source.read_chunk().samples[:, 0])
    finally:
        source.stop()
    return np.concatenate(chunks)[: round(seconds * SAMPLE_RATE)]
