"""Capture from a real PulseAudio, a real PipeWire, and ALSA."""

import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest

from moodprint.capture.microphone import CAPTURE_COMMAND, MicrophoneSource, record_audio
from tests.support.fixtures import VirtualPipeWireServer, run_cli, wait_until

MICROPHONE_HZ, DESKTOP_HZ = 440, 1000


def generate_tone(frequency_hz):
    return 0.3 * np.sin(2 * np.pi * frequency_hz * np.arange(60 * 16_000) / 16_000)


def estimate_frequency(audio):
    """Return the dominant frequency to the nearest 10 Hz, or 0 for silence."""
    return round(np.abs(np.fft.rfft(audio)).argmax() * 16_000 / len(audio), -1) if audio.std() > 0.05 else 0


@pytest.fixture(params=["PulseAudio", "PipeWire"])
def server(request, unstarted_sound_server):
    is_pipewire = request.param == "PipeWire"
    if is_pipewire and not all(map(shutil.which, ("pipewire-pulse", "wireplumber", "dbus-daemon"))):
        pytest.skip("needs pipewire-pulse, wireplumber and dbus-daemon")
    server = VirtualPipeWireServer() if is_pipewire else unstarted_sound_server
    try:
        yield server.start()
    finally:
        server.stop()


class Recording:
    def __init__(self, source):
        self.source, self.samples = source, np.zeros((16_000, source.channel_count))

    def read_latest(self, sample_count=8_000):
        self.samples = np.concatenate([self.samples, self.source.read_chunk().samples])
        return self.samples[-sample_count:]

    def wait_for_tones(self, *expected_hz):
        wait_until(lambda: tuple(map(estimate_frequency, self.read_latest().T)) == expected_hz, 40)

    def wait_for_error(self, text):
        wait_until(lambda: len(self.read_latest()) and text in self.source.error_message, 40)


@contextmanager
def start_recording(*arguments, **options):
    source = MicrophoneSource(*arguments, **options)
    source.start()
    try:
        yield Recording(source)
    finally:
        source.stop()


def test_call_separates_channels_and_follows_the_default_output(server):
    with start_recording(call=True) as recording:
        players = [
            server.play_audio(generate_tone(MICROPHONE_HZ), "room", wait=False),
            server.play_audio(generate_tone(DESKTOP_HZ), "desktop", wait=False),
        ]
        recording.wait_for_tones(MICROPHONE_HZ, DESKTOP_HZ)
        for player in players:
            player.kill()
        server.set_default("sink", "room")  # both channels now carry one signal, which shows their offset
        server.play_audio(np.random.default_rng(0).normal(0, 0.15, 60 * 16_000), wait=False)

        def are_channels_aligned():
            near, far = recording.read_latest(16_000).T
            correlation = np.abs(np.fft.irfft(np.fft.rfft(near) * np.fft.rfft(far).conj()))
            lag_seconds = min(correlation.argmax(), len(correlation) - correlation.argmax()) / 16_000
            return (
                near[:800].std() > 0.05 and correlation.max() > 15 * correlation.std() and lag_seconds < 0.1
            )

        wait_until(are_channels_aligned, 40)


@pytest.mark.parametrize(
    ("device", "error_text"), [(None, "no microphone"), ("headset", "not an input device")]
)
def test_no_desktop_sample_is_captured_when_the_microphone_is_removed(
    server, monkeypatch, device, error_text
):
    """The headset's sink outlives its source, and the capture process has no `pactl` on its PATH."""
    server.remove_microphone()
    server.MICROPHONE_MODULE = (*server.MICROPHONE_MODULE[:2], "source_name=headset_input")
    server.add_microphone()
    server.run_pactl("load-module", "module-null-sink", "sink_name=headset_output")
    for sink in ("desktop", "headset_output"):
        server.play_audio(generate_tone(DESKTOP_HZ), sink, wait=False)
    monkeypatch.setattr("moodprint.capture.microphone.CAPTURE_COMMAND", ["env", "PATH=", *CAPTURE_COMMAND])
    with start_recording(device) as recording:
        wait_until(lambda: len(recording.read_latest()) and len(recording.samples) > 20_000)
        server.remove_microphone()
        recording.wait_for_error(error_text)
        assert server.count_recorders() == 0
        assert not recording.samples.any()
        server.add_microphone()
        server.play_audio(generate_tone(MICROPHONE_HZ), wait=False)
        recording.wait_for_tones(MICROPHONE_HZ)


def test_monitor_as_default_source_is_captured_only_on_request(server):
    server.run_pactl("set-default-source", "desktop.monitor")
    server.play_audio(generate_tone(DESKTOP_HZ), "desktop", wait=False)
    server.play_audio(generate_tone(MICROPHONE_HZ), "room", wait=False)
    for device, expected_hz in [(None, MICROPHONE_HZ), ("desktop.monitor", DESKTOP_HZ)]:
        with start_recording(device) as recording:
            recording.wait_for_tones(expected_hz)


def test_alsa_device_is_captured_without_a_sound_server(sound_server, tmp_path, monkeypatch):
    """The ALSA device is fed by the test's server, which the capture process cannot find by itself."""
    sound_server.play_audio(generate_tone(MICROPHONE_HZ), wait=False)
    (tmp_path / "asound.conf").write_text(
        f'pcm.default {{ type pulse; server "{os.environ["PULSE_SERVER"]}"; device mic; '
        'hint { show on; description "Test card" } }'
    )
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(tmp_path / "asound.conf"))
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path}/absent")
    assert run_cli("devices").stdout.startswith("* default")
    with start_recording() as recording:
        recording.wait_for_tones(MICROPHONE_HZ)
        assert recording.source.supervisors[0].process_status == "alsa"


def test_record_audio_returns_the_requested_length_and_releases_the_microphone(sound_server):
    sound_server.play_audio(generate_tone(MICROPHONE_HZ), wait=False)
    wait_until(lambda: estimate_frequency(record_audio(0.5)) == MICROPHONE_HZ, 40)
    audio = record_audio(0.25, "mic")
    assert (audio.shape, audio.dtype) == ((4_000,), np.float32)
    wait_until(lambda: sound_server.count_recorders() == 0)
