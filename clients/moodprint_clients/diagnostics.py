"""The checks of `moodprint doctor`. Each returns its result, or raises an error that says what to change."""

import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from moodprint import paths
from moodprint.audio.constants import SAMPLE_RATE, VAD_FRAME_SAMPLES
from moodprint.capture.microphone import MicrophoneSource, record_audio
from moodprint.capture.source import convert_to_dbfs
from moodprint.errors import MoodprintError
from moodprint.publish.credentials import create_listening_socket, load_credentials
from moodprint.publish.daemon_state import DaemonState
from moodprint.publish.load_monitor import LIGHT_PROFILE_ADVICE, MAX_UTILIZATION, get_overload_advice
from moodprint.publish.remote import Addresses, NotRunning, command, describe_status, find_daemon
from moodprint.publish.zeromq import ZeroMQPublisher
from moodprint.settings import Settings
from moodprint_clients.commands.demo import DEMO_RECORDING_PATH
from moodprint_models import cache, registry

LEVEL_CHECK_SECONDS = 3.0
MUTED_LEVEL_DBFS, MIN_SPEECH_LEVEL_DBFS = -90.0, -55.0
SPEED_CHECK_SECONDS = 15
REQUIRED_MEMORY_BYTES = {"parakeet": 1_200_000_000, "small": 800_000_000, "base": 450_000_000}


class CheckSkipped(Exception):
    pass


def get_available_memory_bytes() -> int:
    return int(re.findall(r"MemAvailable: +(\d+) kB", Path("/proc/meminfo").read_text())[0]) * 1024


def measure_real_time_factor(settings: Settings) -> float:
    """Return the wall-clock seconds that live analysis with partials takes per second of audio."""
    from moodprint.audio.file_reader import read_audio
    from moodprint.pipeline.analyzer import Analyzer

    analyzer = Analyzer(settings, live=True)
    audio = read_audio(DEMO_RECORDING_PATH)[: SPEED_CHECK_SECONDS * SAMPLE_RATE]
    start_time = time.perf_counter()
    for offset in range(0, len(audio), VAD_FRAME_SAMPLES):
        analyzer.feed(audio[offset : offset + VAD_FRAME_SAMPLES], partials=True)
    analyzer.finish()
    return (time.perf_counter() - start_time) * SAMPLE_RATE / len(audio)


class Diagnostics:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._has_device = self._has_models = False
        self._daemon_addresses: Addresses | None = None
        with suppress(NotRunning):
            self._daemon_addresses = find_daemon()

    def get_checks(self) -> dict[str, Callable[[], str]]:
        """Return the checks by name, in the order in which they must run."""
        return {
            "device": self.check_device,
            "level": self.check_level,
            "models": self.check_models,
            "sockets": self.check_sockets,
            "log": self.check_log,
            "memory": self.check_memory,
            "speed": self.check_speed,
        }

    def check_device(self) -> str:
        if DaemonState().is_paused:
            raise CheckSkipped("listening is paused; `moodprint resume` ends the pause")
        if self._daemon_addresses:  # the daemon may hold the device exclusively
            status = command("status", self._daemon_addresses)
            device_name, error_message = (
                status.device,
                status.message if status.state == "device_lost" else "",
            )
        else:
            source = MicrophoneSource(self._settings.device, call=self._settings.call)
            try:
                source.start()
                source.wait_until_ready()
            finally:
                source.stop()
            device_name, error_message = source.name, source.error_message
        if error_message:
            raise MoodprintError(f"{error_message}; plug one in, or choose one from `moodprint devices`")
        self._has_device = True
        return device_name

    def check_level(self) -> str:
        if not self._has_device:
            raise CheckSkipped("no device is open")
        peak_dbfs = max(self._measure_levels())
        if peak_dbfs < MUTED_LEVEL_DBFS:
            raise MoodprintError("no signal at all; unmute the microphone, or choose another with --device")
        if peak_dbfs < MIN_SPEECH_LEVEL_DBFS:
            raise MoodprintError(
                f"the peak was only {peak_dbfs:.0f} dBFS; if you spoke, raise the input volume"
            )
        if peak_dbfs >= 0:
            raise MoodprintError("the signal is clipped; lower the input volume")
        return f"the peak was {peak_dbfs:.0f} dBFS"

    def check_models(self) -> str:
        settings = self._settings
        directories = {
            name: cache.get_model_directory(name, settings.models)
            for name in registry.PROFILE_MODELS[settings.caption_model]
            if settings.captions or name != "minilm"  # the text encoder has no input without captions
        }
        if missing_names := [
            name for name, directory in directories.items() if not cache.is_intact(directory)
        ]:
            size_bytes = sum(registry.MODEL_SPECS[name].download_size_bytes for name in missing_names)
            raise MoodprintError(
                f"{' and '.join(missing_names)}: missing or damaged in "
                f"{directories[missing_names[0]].parent}; the next `moodprint run` with a network "
                f"downloads {cache.format_size(size_bytes)}"
            )
        self._has_models = True
        return ", ".join(directories)

    def check_sockets(self) -> str:
        if self._daemon_addresses:
            return f"the daemon answers: {describe_status(command('status', self._daemon_addresses))}"
        state, settings = DaemonState(), self._settings
        port = load_credentials(state.state_directory).port if settings.port is None else settings.port
        with (
            state.hold_instance_lock(),
            create_listening_socket(settings.host, port),
            closing(ZeroMQPublisher(state.runtime_directory)),
        ):
            return f"port {port} is free, and no daemon is running"

    def check_log(self) -> str:
        if not self._settings.log:
            return "no transcripts are kept"
        directory = paths.get_sessions_directory()
        try:
            with tempfile.TemporaryFile(dir=directory, buffering=0) as probe_file:
                probe_file.write(bytes(4096))
        except OSError as error:
            raise MoodprintError(
                f"cannot write in {directory}: {error.strerror}; correct that, or use --no-log"
            ) from error
        return f"{directory}, with {shutil.disk_usage(directory).free / 1e9:.1f} GB free"

    def check_memory(self) -> str:
        caption_model, available_bytes = self._settings.caption_model, get_available_memory_bytes()
        result = f"{available_bytes / 1e9:.1f} GB are available"
        if not self._daemon_addresses and available_bytes < REQUIRED_MEMORY_BYTES[caption_model]:
            advice = "" if caption_model == "base" else f", or {LIGHT_PROFILE_ADVICE}"
            raise MoodprintError(
                f"{result}, and {caption_model} needs {REQUIRED_MEMORY_BYTES[caption_model] / 1e9:.1f} GB; "
                f"close other programs{advice}"
            )
        return result

    def check_speed(self) -> str:
        if not self._has_models:
            raise CheckSkipped("the models are not ready")
        if get_available_memory_bytes() < REQUIRED_MEMORY_BYTES[self._settings.caption_model]:
            raise CheckSkipped("too little memory is available to load the models")
        real_time_factor = measure_real_time_factor(self._settings)
        result = f"a second of speech takes {real_time_factor * 1000:.0f} ms"
        if real_time_factor > MAX_UTILIZATION:
            raise MoodprintError(
                f"{result}, so live captions will lag; {get_overload_advice(self._settings)}"
            )
        return result

    def _measure_levels(self) -> Iterator[float]:
        if not self._daemon_addresses:
            yield convert_to_dbfs(
                float(np.abs(record_audio(LEVEL_CHECK_SECONDS, self._settings.device)).max())
            )
            return
        for _ in range(round(LEVEL_CHECK_SECONDS / 0.2)):
            time.sleep(0.2)
            level = command("status", self._daemon_addresses).level
            yield convert_to_dbfs(0) if level is None else level
