"""Shared by the daemon's benchmarks: isolated directories, a virtual microphone, and process statistics."""

import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest

from moodprint.audio.constants import SAMPLE_RATE
from moodprint.paths import create_private_directory
from tests.support.fixtures import RAW_AUDIO_OPTIONS, Daemon, VirtualSoundServer, isolate_sound_server

THROTTLE_PERIOD_SECONDS = 0.03


@contextmanager
def isolate_user_directories() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as directory, pytest.MonkeyPatch.context() as monkeypatch:
        for name in ("CONFIG_HOME", "DATA_HOME", "STATE_HOME", "RUNTIME_DIR"):
            monkeypatch.setenv(f"XDG_{name}", str(create_private_directory(Path(directory, name.lower()))))
        isolate_sound_server(monkeypatch)
        yield


@contextmanager
def run_sound_server() -> Iterator[VirtualSoundServer]:
    server = VirtualSoundServer()
    try:
        yield server.start()
    finally:
        server.stop()


@contextmanager
def run_daemon(*flags: str) -> Iterator[Daemon]:
    daemon = Daemon("--port", 0, *flags)
    try:
        yield daemon.wait_ready()
    finally:
        daemon.stop()


@contextmanager
def limit_cpu_share(process: subprocess.Popen[bytes], cpu_share: float) -> Iterator[None]:
    """Let `process` run for only `cpu_share` of each period, with SIGSTOP and SIGCONT."""

    def throttle_process() -> None:
        while not stop_event.wait(THROTTLE_PERIOD_SECONDS * cpu_share):
            process.send_signal(signal.SIGSTOP)
            time.sleep(THROTTLE_PERIOD_SECONDS * (1 - cpu_share))
            process.send_signal(signal.SIGCONT)

    stop_event = threading.Event()
    thread = threading.Thread(target=throttle_process)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()


def get_process_tree(pid: int) -> list[psutil.Process]:
    """Return the daemon's process, followed by its capture processes."""
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def get_cpu_seconds(pid: int) -> np.ndarray:
    """Return the CPU time of [the daemon, its capture processes], from the scheduler's counters."""
    cpu_seconds = np.zeros(2)
    for process in get_process_tree(pid):
        for thread in process.threads():
            counters = Path(f"/proc/{process.pid}/task/{thread.id}/schedstat").read_text()
            cpu_seconds[int(process.pid != pid)] += int(counters.split()[0]) / 1e9
    return cpu_seconds


def start_timed_playback(
    server: VirtualSoundServer, audio: np.ndarray
) -> tuple[float, subprocess.Popen[bytes]]:
    """Start playing `audio`. Return the `time.time()` at which it reaches the microphone, and the player.

    The player's latency is unknown, so a click precedes `audio` by 1 s and a second recorder times it.
    """
    click = np.zeros(SAMPLE_RATE, np.float32)
    click[:16] = 0.5
    arguments = ["parec", "--device=mic", *RAW_AUDIO_OPTIONS, "--latency-msec=4"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, bufsize=0) as recorder:
        assert recorder.stdout
        recorder.stdout.read(4)
        player = server.play_audio(np.concatenate([np.zeros(SAMPLE_RATE // 2), click, audio]), wait=False)
        while not (is_click := np.frombuffer(recorder.stdout.read(4096), np.float32) > 0.25).any():
            pass
        click_time = time.time() - (len(is_click) - is_click.argmax()) / SAMPLE_RATE
        recorder.kill()
    return click_time + 1.0, player
