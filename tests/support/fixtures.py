"""A real daemon and a virtual sound server, for tests and benchmarks."""

import math
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from moodprint import paths
from moodprint.capture.source import AudioChunk
from moodprint.events import decode
from moodprint.publish.remote import NotRunning, command, find_daemon
from moodprint.sessions.session_log import read_log

MOODPRINT = [sys.executable, "-m", "moodprint_clients.cli"]
RAW_AUDIO_OPTIONS = ["--raw", "--format=float32le", "--rate=16000", "--channels=1"]  # of paplay and parec
DEMO_FIRST_SENTENCE = "good morning did you hear anything back about the garden project"  # its first 5 s


def normalize_words(text):
    return " ".join(re.findall(r"\w+", text.lower()))


def wait_until(condition, timeout_seconds=90, interval_seconds=0.05):
    """Poll `condition`, and return its first truthy value."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out after {timeout_seconds} s"
        time.sleep(interval_seconds)
    return value


def find_running_daemon():
    """Return the addresses of the daemon, or None if none is ready."""
    with suppress(NotRunning):
        return find_daemon()


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def run_cli(*arguments, **options):
    return subprocess.run([*MOODPRINT, *map(str, arguments)], capture_output=True, text=True, **options)


class FakeClock:
    def __init__(self):
        self.now = 100.0

    def __call__(self):
        return self.now


class EventCollector:
    """Receives a WebSocket's events in a thread. `arrivals` pairs each with its `time.time()` of arrival."""

    def __init__(self, address):
        self._websocket = connect(address, proxy=None, open_timeout=60)
        self.arrivals = []
        self._thread = threading.Thread(target=self._receive_events, daemon=True)
        self._thread.start()

    def _receive_events(self):
        with suppress(ConnectionClosed), self._websocket as websocket:
            for message in websocket:
                self.arrivals.append((time.time(), decode(message)))

    def get_events(self, event_type=None):
        return [event for _, event in self.arrivals if event_type in (None, event.type)]

    def wait_until_closed(self):
        self._thread.join(90)
        assert not self._thread.is_alive()
        return self

    def close(self):
        self._websocket.close()


def connect_stalled_viewer(address):
    """Return the socket of a WebSocket client that sends its handshake and never reads."""
    url, connection = urlsplit(address), socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect((url.hostname, url.port))
    connection.sendall(
        f"GET {url.path}?{url.query} HTTP/1.1\r\nHost: localhost\r\n"
        "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n".encode()
    )
    return connection


class Daemon:
    """`moodprint run` in a subprocess."""

    def __init__(self, *flags, launcher=MOODPRINT, **options):
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        options = {"stdin": subprocess.DEVNULL, "stdout": self._output, "stderr": self._output} | options
        self.process = subprocess.Popen([*launcher, "run", *map(str, flags)], **options)
        self.addresses = None

    def wait_ready(self):
        self.addresses = wait_until(self._find_addresses, 200, 0.02)  # a first start converts the models
        return self

    def _find_addresses(self):
        assert self.process.poll() is None, self.read_output()
        addresses = find_running_daemon()
        return addresses and addresses.pid == self.process.pid and addresses

    def get_status(self):
        return command("status", self.addresses)

    def read_output(self):
        return os.pread(self._output.fileno(), 1 << 20, 0).decode()

    def get_events(self, event_type=None):
        """Return the events of all logs, oldest first, including those of earlier daemons."""
        logs = sorted(paths.get_sessions_directory().glob("*.jsonl"), key=lambda log: log.stat().st_mtime_ns)
        return [event for log in logs for event in read_log(log) if event_type in (None, event.type)]

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()


class UnpacedSource:
    """A source that delivers mono blocks of 16 kHz audio as fast as they are analysed."""

    name, error_message, channel_count, backlog_seconds, is_finished = "unpaced", "", 1, math.inf, False

    def __init__(self, blocks):
        self._blocks = iter(blocks)

    def start(self):
        pass

    def stop(self):
        self._blocks = iter(())

    def read_chunk(self):
        block = next(self._blocks, None)
        self.is_finished = block is None
        return AudioChunk(np.zeros((0, 1), np.float32) if block is None else block[:, None])


def isolate_sound_server(monkeypatch):
    """Point the sound and D-Bus variables at the private XDG_RUNTIME_DIR, away from the user's servers."""
    monkeypatch.setenv("PULSE_SERVER", f"unix:{os.environ['XDG_RUNTIME_DIR']}/pulse/native")
    for bus in ("SESSION", "SYSTEM"):
        monkeypatch.setenv(f"DBUS_{bus}_BUS_ADDRESS", f"unix:path={os.environ['XDG_RUNTIME_DIR']}/bus")
    for name in ("PULSE_SOURCE", "PULSE_SINK", "PULSE_RUNTIME_PATH", "PIPEWIRE_RUNTIME_DIR", "DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ALSA_CONFIG_PATH", os.devnull)  # no sound card


class VirtualSoundServer:
    """A private PulseAudio. The source `mic` records the sink `room`, and `desktop` is the default sink."""

    MICROPHONE_MODULE = ("module-remap-source", "master=room.monitor", "source_name=mic")

    def __init__(self):
        self.process = None
        self._child_processes = []
        self._directory = tempfile.TemporaryDirectory()

    def start(self):
        modules = [f"module-null-sink sink_name={name} norewinds=1" for name in ("desktop", "room")]
        modules += [" ".join(self.MICROPHONE_MODULE), "module-native-protocol-unix"]
        options = ["-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no"]
        self.process = self._spawn_process(
            "pulseaudio", *options, *(f"--load={module}" for module in modules)
        )
        wait_until(lambda: self.run_pactl("get-default-source") == "mic")
        self.set_default("sink", "desktop")
        return self

    def set_default(self, device_type, name):
        wait_until(
            lambda: (
                self.run_pactl(f"set-default-{device_type}", name)
                or self.run_pactl(f"get-default-{device_type}") == name
            )
        )

    def run_pactl(self, *arguments):
        return subprocess.run(["pactl", *arguments], capture_output=True, text=True).stdout.strip()

    def remove_microphone(self):
        self.run_pactl("unload-module", self.MICROPHONE_MODULE[0])

    def add_microphone(self):
        self.run_pactl("load-module", *self.MICROPHONE_MODULE)

    def count_recorders(self):
        return self.run_pactl("list", "source-outputs").count('application.name = "moodprint"')

    def play_audio(self, audio, sink="room", wait=True):
        """`audio` is a path, or samples at 16 kHz. Returns the player's process."""
        from moodprint.audio.file_reader import read_audio

        raw_path = Path(self._directory.name, f"{len(self._child_processes)}.raw")
        samples = read_audio(audio) if isinstance(audio, str | Path) else audio
        raw_path.write_bytes(samples.astype(np.float32).tobytes())
        player = self._spawn_process("paplay", *RAW_AUDIO_OPTIONS, f"--device={sink}", raw_path)
        if wait:
            assert player.wait() == 0
        return player

    def stop(self):
        for process in reversed(self._child_processes):
            process.kill()
            process.wait()

    def _spawn_process(self, *arguments):
        environment = os.environ | {"HOME": self._directory.name}
        self._child_processes.append(subprocess.Popen(arguments, stderr=subprocess.DEVNULL, env=environment))
        return self._child_processes[-1]


class VirtualPipeWireServer(VirtualSoundServer):
    def start(self):
        runtime_directory = Path(os.environ["XDG_RUNTIME_DIR"])
        self.process = self._spawn_process("pipewire")
        wait_until((runtime_directory / "pipewire-0").exists)
        bus_address = os.environ["DBUS_SESSION_BUS_ADDRESS"]
        self._spawn_process("dbus-daemon", "--session", f"--address={bus_address}")  # for wireplumber
        wait_until((runtime_directory / "bus").exists)
        for program in ("wireplumber", "pipewire-pulse"):
            self._spawn_process(program)
        wait_until(lambda: "PipeWire" in self.run_pactl("info"))
        for sink in ("desktop", "room"):
            self.run_pactl("load-module", "module-null-sink", f"sink_name={sink}")
        self.add_microphone()
        self.set_default("sink", "desktop")
        self.set_default("source", "mic")
        return self


@pytest.fixture
def start_daemon():
    """Start daemons on one port with the same tokens. Later flags override the light profile."""
    daemons, port = [], find_free_port()

    def start(*flags, wait=True, **options):
        daemons.append(Daemon("--port", port, "--caption-model", "base", *flags, **options))
        return daemons[-1].wait_ready() if wait else daemons[-1]

    yield start
    for daemon in daemons:
        daemon.stop(signal.SIGKILL)


@pytest.fixture
def unstarted_sound_server(monkeypatch):
    if not shutil.which("pulseaudio"):
        pytest.skip("a virtual microphone needs pulseaudio")
    isolate_sound_server(monkeypatch)
    server = VirtualSoundServer()
    yield server
    server.stop()


@pytest.fixture
def sound_server(unstarted_sound_server):
    return unstarted_sound_server.start()
