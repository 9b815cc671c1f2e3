"""The real daemon, in its own process, with a virtual microphone."""

import json
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import jiwer
import numpy as np
import psutil
import pytest
import zmq

from moodprint import paths
from moodprint.audio.file_reader import read_audio
from moodprint.capture.file_playback import FilePlaybackSource
from moodprint.errors import MoodprintError
from moodprint.events import decode
from moodprint.publish.remote import command
from moodprint.publish.service import Service
from moodprint.settings import Settings
from tests.support.crash_recovery import KILL_COUNT
from tests.support.fixtures import DEMO_FIRST_SENTENCE, EventCollector, normalize_words, run_cli, wait_until


@pytest.fixture(scope="module")
def speech(demo_recording):
    return read_audio(demo_recording)[:48_000]


def wait_for_state(daemon, state):
    def is_in_state():
        status = daemon.get_status()
        return status.state == state and (state != "listening" or status.level is not None)

    wait_until(is_in_state, interval_seconds=0.1)


def test_speech_reaches_both_sockets_and_the_log(demo_recording, sound_server, start_daemon):
    daemon = start_daemon()
    addresses = json.loads(run_cli("status", "--json").stdout)
    viewer = EventCollector(addresses["websocket"])
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.subscribe(b"")
        subscriber.connect(addresses["zmq"])
        assert subscriber.poll(60_000)
        sound_server.play_audio(read_audio(demo_recording)[:80_000])
        assert daemon.stop() == 0
        frames = [subscriber.recv_multipart() for _ in iter(lambda: subscriber.poll(500), 0)]
    zmq_events = [decode(line) for _, line in frames]
    assert [event_type.decode() for event_type, _ in frames] == [event.type for event in zmq_events]
    turns = daemon.get_events("turn")
    assert (
        turns
        == viewer.wait_until_closed().get_events("turn")
        == [event for event in zmq_events if event.type == "turn"]
    )
    assert jiwer.wer(DEMO_FIRST_SENTENCE, normalize_words(" ".join(turn.text for turn in turns))) < 0.2
    for events in (zmq_events, viewer.get_events()):
        assert any(event.type == "partial" and event.text for event in events)
        assert sum(event.type == "footprint" for event in events) >= len(turns)
        assert events[-1].type == "session.end"
    assert max(status.level or -100 for status in viewer.get_events("status")) > -50
    assert [event.seq for event in daemon.get_events()] == list(range(1, len(daemon.get_events()) + 1))
    assert daemon.get_events()[0].source == "mic"
    assert daemon.read_output().startswith("moodprint: listening to mic; keeping a transcript\n")
    assert not [text for text in ("morning", "token") if text in daemon.read_output()]


def test_daemon_recovers_from_each_device_loss_with_correct_times(
    unstarted_sound_server, start_daemon, speech
):
    sound_server, daemon = unstarted_sound_server, start_daemon()
    assert daemon.get_status().state == "device_lost"
    sound_server.start()
    wait_for_state(daemon, "listening")

    sound_server.remove_microphone()  # the server makes a monitor its default source
    wait_for_state(daemon, "device_lost")
    wait_until(lambda: "no microphone" in daemon.get_status().message and sound_server.count_recorders() == 0)
    sound_server.add_microphone()
    wait_for_state(daemon, "listening")

    sound_server.stop()  # the sound server is restarted
    wait_until(lambda: "the sound server does not answer" in daemon.get_status().message)
    sound_server.start()
    wait_for_state(daemon, "listening")

    sound_server.process.send_signal(signal.SIGSTOP)  # the device stalls
    wait_for_state(daemon, "device_lost")
    sound_server.process.send_signal(signal.SIGCONT)
    wait_for_state(daemon, "listening")

    status_count = len(daemon.get_events("status"))
    suspended_processes = [
        psutil.Process(sound_server.process.pid),
        *psutil.Process(daemon.process.pid).children(),
    ]
    suspended_processes.append(psutil.Process(daemon.process.pid))
    sound_server.run_pactl("suspend-sink", "room", "1")  # the machine is suspended
    for process in suspended_processes:
        process.suspend()
    time.sleep(2.5)
    for process in suspended_processes:
        process.resume()
    sound_server.run_pactl("suspend-sink", "room", "0")
    wait_until(lambda: sum(status.dropped for status in daemon.get_events("status")[status_count:]) > 1)
    wait_for_state(daemon, "listening")

    before = time.time()
    sound_server.play_audio(speech)
    after = time.time()
    turn = wait_until(lambda: daemon.get_events("turn"))[0]
    assert before - 1 < daemon.get_events()[0].time + turn.start < after
    assert [status.state for status in daemon.get_events("status")].count("device_lost") >= 4


def test_named_device_is_awaited_and_no_other_is_opened(sound_server, start_daemon):
    daemon = start_daemon("--device", "MIC")
    sound_server.remove_microphone()
    wait_for_state(daemon, "device_lost")
    wait_until(lambda: sound_server.count_recorders() == 0)
    daemon.stop()
    daemon = start_daemon("--device", "MIC")  # a name that has worked is not an error
    assert daemon.get_status().state == "device_lost"
    sound_server.add_microphone()
    wait_for_state(daemon, "listening")
    daemon.stop(signal.SIGKILL)
    wait_until(lambda: sound_server.count_recorders() == 0)  # no capture process outlives its daemon
    assert len(list(paths.get_sessions_directory().iterdir())) == 1
    start_daemon().stop()
    assert not list(paths.get_sessions_directory().iterdir())  # all three sessions were silent


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_signal_closes_the_open_turn_despite_a_stalled_device(
    sound_server, start_daemon, speech, signal_number
):
    daemon = start_daemon()
    viewer = EventCollector(daemon.addresses.websocket)
    sound_server.play_audio(np.tile(speech, 5), wait=False)
    wait_until(
        lambda: any(
            partial.text and partial.end - partial.start > 0.8 for partial in viewer.get_events("partial")
        )
    )
    sound_server.process.send_signal(signal.SIGSTOP)
    assert daemon.stop(signal_number) == 0
    last_partial = [partial for partial in viewer.wait_until_closed().get_events("partial") if partial.text][
        -1
    ]
    assert daemon.get_events("turn")[-1].end > last_partial.start
    assert (daemon.get_events()[-1].type, daemon.get_events()[-1].reason) == ("session.end", "stopped")
    assert run_cli("status").returncode == 1


def test_log_has_every_published_turn_after_sigkill(demo_recording):
    script = [sys.executable, "-m", "tests.support.crash_recovery", demo_recording]
    process = subprocess.run(script, capture_output=True, text=True, cwd=Path(__file__).parents[3])
    assert process.returncode == 0, process.stderr
    assert int(process.stdout) >= KILL_COUNT


def test_full_disk_is_reported_and_the_log_catches_up(start_daemon, demo_recording):
    daemon = start_daemon("--input", demo_recording, "--stay")
    viewer = EventCollector(daemon.addresses.history + "&history=1&partials=0")
    [log] = paths.get_sessions_directory().iterdir()
    limit, unlimited = resource.RLIMIT_FSIZE, resource.RLIM_INFINITY
    resource.prlimit(daemon.process.pid, limit, (log.stat().st_size + 20, unlimited))  # in mid-line
    statuses = wait_until(
        lambda: [status for status in viewer.get_events("status") if "cannot be written" in status.message]
    )
    assert statuses[0].logging
    assert "held in memory and will be written later" in statuses[0].message
    assert len(viewer.get_events("turn")) > len(daemon.get_events("turn"))
    resource.prlimit(daemon.process.pid, limit, (unlimited, unlimited))
    wait_until(lambda: "cannot be written" not in daemon.get_status().message)
    daemon.stop()
    assert daemon.get_events() == [event for event in viewer.wait_until_closed().get_events() if event.logged]


def test_stop_on_a_full_disk_exits_with_an_error(start_daemon, demo_recording):
    daemon = start_daemon("--input", demo_recording, "--stay", stderr=subprocess.PIPE)
    viewer = EventCollector(daemon.addresses.history + "&history=1&partials=0")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (1, 1))
    wait_until(lambda: viewer.get_events("turn"))
    assert daemon.stop() == 1
    with daemon.process.stderr as stderr:
        assert b"the transcript is incomplete" in stderr.readlines()[-1]


def test_daemon_starts_without_a_writable_directory(start_daemon, demo_recording, tmp_path, monkeypatch):
    (tmp_path / "disk").touch()  # even root cannot create a directory in a file
    for name in ("XDG_DATA_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "disk" / name))
    daemon = start_daemon("--input", demo_recording, "--stay")
    assert "cannot be written" in daemon.get_status().message
    with pytest.raises(MoodprintError, match="will not persist across a restart"):
        command("pause")
    assert daemon.get_status().state == "paused"
    (tmp_path / "disk").unlink()
    wait_until(lambda: "cannot be written" not in daemon.get_status().message)
    assert daemon.get_events()[0].type == "session.start"


def test_pause_releases_the_microphone_and_persists_across_a_restart(sound_server, start_daemon):
    first = start_daemon("--no-log")
    assert sound_server.count_recorders() == 1
    assert run_cli("pause").returncode == 0
    wait_until(lambda: sound_server.count_recorders() == 0)
    first.stop()
    second = start_daemon("--no-log")
    assert (second.get_status().state, second.get_status().logging, sound_server.count_recorders()) == (
        "paused",
        False,
        0,
    )
    assert (second.addresses.overlay, second.addresses.dashboard) == (
        first.addresses.overlay,
        first.addresses.dashboard,
    )
    assert run_cli("resume").returncode == 0
    wait_for_state(second, "listening")
    assert sound_server.count_recorders() == 1
    assert not list(paths.get_sessions_directory().iterdir())


def test_pause_during_model_loading_is_applied(model_bundle, demo_recording):
    def stop_on_heartbeat(event, line):
        if not event.logged:
            states.append(event.state)
            service.stop()

    states = []
    with Service(
        Settings(port=0, caption_model="base"), FilePlaybackSource(demo_recording), model_bundle=model_bundle
    ) as service:
        assert "start paused" in run_cli("pause").stdout
        service.run(stop_on_heartbeat)
    assert states[0] == "paused"


def test_systemd_notifications_retention_commands_and_file_modes(start_daemon, demo_recording, monkeypatch):
    expired_log = paths.get_sessions_directory() / "old.jsonl"
    expired_log.touch()
    os.utime(expired_log, (0, 0))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"{os.environ['XDG_RUNTIME_DIR']}/notify")
        systemd.settimeout(120)
        environment = {
            "NOTIFY_SOCKET": systemd.getsockname(),
            "WATCHDOG_USEC": "4000000",
            "HF_HUB_OFFLINE": "1",
        }
        flags = ("--input", demo_recording, "--stay", "--keep-days", 30)
        daemon = start_daemon(*flags, wait=False, env=os.environ | environment, umask=0)
        assert systemd.recv(99) == b"READY=1"
        assert run_cli("status").returncode == 0
        assert [systemd.recv(99), systemd.recv(99)] == [b"WATCHDOG=1"] * 2
        assert not expired_log.exists()

        second = run_cli("run", "--port", 0, "--input", demo_recording)
        assert (second.returncode, second.stderr.count("\n")) == (1, 1)
        assert "already running" in second.stderr

        speaker = wait_until(lambda: daemon.get_events("turn"))[0].speaker
        command("name", speaker=speaker, name="Ann")
        assert (speaker, "Ann") in [(event.speaker, event.name) for event in daemon.get_events("speaker")]
        with pytest.raises(MoodprintError, match="nobody"):
            command("merge", speaker="nobody", into=speaker)

        created_paths = [
            path
            for directory in (
                paths.get_data_directory(),
                paths.get_state_directory(),
                paths.get_runtime_directory(),
            )
            for path in (directory, *directory.rglob("*"))
        ]
        assert len(created_paths) >= 9
        assert [path for path in created_paths if path.stat().st_mode & 0o077] == []
        ports = [
            connection.laddr.ip
            for connection in psutil.Process(daemon.process.pid).net_connections()
            if connection.status == "LISTEN"
        ]
        assert ports == ["127.0.0.1"]
        daemon.process.terminate()
        wait_until(lambda: systemd.recv(99) == b"STOPPING=1")


def test_call_has_the_microphone_on_channel_0_and_the_desktop_on_1(
    sound_server, start_daemon, demo_recording
):
    daemon = start_daemon("--call")
    audio = read_audio(demo_recording)
    sound_server.play_audio(audio[:48_000], "desktop")
    wait_until(lambda: daemon.get_events("turn"))
    sound_server.play_audio(audio[-64_000:], "room")
    wait_until(lambda: any(turn.channel == 0 for turn in daemon.get_events("turn")))
    channels = [turn.channel for turn in daemon.get_events("turn")]
    assert channels[0] == 1
    assert channels == sorted(channels, reverse=True)
