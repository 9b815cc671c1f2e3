"""The daemon's commands: their output, their error messages and their side effects."""

import os
import pty
import select
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from moodprint import paths
from moodprint.audio.file_reader import read_audio
from moodprint.publish.remote import find_daemon
from moodprint_clients.cli import COMMANDS
from moodprint_clients.commands import service
from moodprint_models import cache
from tests.support.fixtures import MOODPRINT, run_cli, wait_until


def assert_error_line(process, cause):
    assert (process.returncode, process.stdout, process.stderr.count("\n")) == (1, "", 1), process.stderr
    assert cause in process.stderr


def test_importing_a_command_loads_no_model_or_server():
    imports = "; ".join(f"import moodprint_clients.commands.{name}" for name in COMMANDS)
    code = f"import sys, moodprint_clients.cli; {imports}; print(*sys.modules)"
    module_names = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    assert not {"numpy", "onnxruntime", "uvicorn", "miniaudio", "torch"} & set(module_names.split())


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "no such file"), (b"", "empty"), (b"hello", "not an audio")]
)
def test_invalid_input_file_is_reported(tmp_path, content, cause):
    path = tmp_path / "a\x1b[2J\n.wav"
    if content is not None:
        path.write_bytes(content)
    process = run_cli("run", "--input", path)
    assert_error_line(process, cause)
    assert "\x1b" not in process.stderr


def test_port_in_use_is_reported(demo_recording):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert_error_line(run_cli("run", "--port", port, "--input", demo_recording), f"port {port} is in use")


def test_unknown_or_ambiguous_device_is_reported(sound_server):
    assert "* mic" in run_cli("devices").stdout
    assert_error_line(
        run_cli("run", "--port", 0, "--device", "theremin"), "'theremin' is not an input device"
    )
    assert_error_line(run_cli("run", "--port", 0, "--device", ".monitor"), "matches several devices")
    assert not list(paths.get_sessions_directory().iterdir())


def test_invalid_setting_and_missing_daemon_are_reported():
    assert_error_line(run_cli("run", "--speakers", "many"), "--speakers cannot be 'many'")
    assert_error_line(run_cli("status", "--json"), "not running")


def test_models_directory_works_offline(tmp_path, monkeypatch, start_daemon, demo_recording):
    model_directories = cache.prepare_models("base")
    for name in ("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    process = run_cli("run", "--port", 0, "--caption-model", "base", "--input", demo_recording)
    assert process.returncode == 1
    assert "whisper-base" in process.stderr.splitlines()[-1]
    assert "Traceback" not in process.stderr
    for directory in model_directories:
        shutil.copytree(directory, tmp_path / "stick" / directory.name)
    assert (
        start_daemon("--models", tmp_path / "stick", "--input", demo_recording).get_status().state
        == "listening"
    )


def test_onnx_runtime_stores_no_telemetry(tmp_path, monkeypatch, start_daemon, demo_recording):
    models = cache.prepare_models("base")[0].parent
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    start_daemon("--models", models, "--input", demo_recording).stop()
    assert not (tmp_path / "cache" / "Microsoft").exists()  # its telemetry queue


def test_demo_shows_a_transcript_and_is_isolated_from_the_daemon(start_daemon, demo_recording):
    run_cli("pause")
    daemon = start_daemon("--input", demo_recording)
    with subprocess.Popen(
        [*MOODPRINT, "demo", "--caption-model", "base"], stdout=subprocess.PIPE, text=True
    ) as demo:
        output_lines = []
        wait_until(
            lambda: (
                output_lines.append(demo.stdout.readline())
                or "Speaker 1" in output_lines[-1]
                or not output_lines[-1]
            ),
            interval_seconds=0,
        )
        demo.send_signal(signal.SIGINT)
        demo.communicate()
    assert demo.returncode == 0
    assert "/overlay?token=" in "".join(output_lines)
    assert "Speaker 1" in output_lines[-1]
    assert find_daemon() == daemon.addresses
    assert daemon.get_status().state == "paused"
    assert len(list(paths.get_sessions_directory().iterdir())) == 1


def test_run_shows_the_transcript_in_a_terminal(start_daemon, demo_recording, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    controller_fd, terminal_fd = pty.openpty()
    daemon = start_daemon("--input", demo_recording, "--stay", stdout=terminal_fd)
    screen = bytearray()

    def has_turn_on_screen():
        while select.select([controller_fd], [], [], 0)[0]:
            screen.extend(os.read(controller_fd, 65536))
        return any(
            turn.text and turn.text.split()[-1].encode() in screen for turn in daemon.get_events("turn")
        )

    wait_until(lambda: has_turn_on_screen() and b"Speaker 1" in screen)
    assert daemon.addresses.overlay.encode() in screen
    assert daemon.stop(signal.SIGINT) == 0
    os.close(controller_fd)
    os.close(terminal_fd)


def test_doctor_reports_each_check(sound_server, start_daemon, demo_recording, tmp_path):
    def run_doctor(*flags):
        process = run_cli("doctor", "--port", 0, "--caption-model", "base", *flags)
        return process.returncode, {line.split()[1]: line for line in process.stdout.splitlines()}

    code, lines = run_doctor("--models", tmp_path)
    assert code == 1
    assert "unmute the microphone" in lines["level"]
    assert "moodprint run" in lines["models"]
    sound_server.play_audio(np.tile(read_audio(demo_recording), 3) * 0.5, wait=False)
    start_daemon()
    _, lines = run_doctor()
    assert "the daemon answers: listening to mic" in lines["sockets"]
    assert "a second of speech takes" in lines.pop("speed")  # its verdict depends on the machine's load
    assert [line.split()[0] for line in lines.values()] == ["ok"] * 6


@pytest.fixture
def read_systemctl_calls(tmp_path, monkeypatch):
    """A fake that records its arguments, so that the user's systemd is never contacted."""
    (tmp_path / "systemctl").write_text(f'#!/bin/sh\necho "$@" >> "{tmp_path}/calls"\n')
    (tmp_path / "systemctl").chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return (tmp_path / "calls").read_text


def test_install_writes_no_unit_if_the_download_fails(read_systemctl_calls, tmp_path, monkeypatch):
    for name in ("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    process = run_cli("service", "install")
    assert process.returncode == 1
    assert "Traceback" not in process.stderr
    assert not list(Path(os.environ["XDG_CONFIG_HOME"]).rglob("*.service"))


def test_service_is_enabled_only_on_request(read_systemctl_calls):
    paths.get_settings_path().parent.mkdir(parents=True)
    paths.get_settings_path().write_text('caption_model = "base"')
    unit = Path(os.environ["XDG_CONFIG_HOME"], "systemd", "user", "moodprint.service")
    output = run_cli("service", "install").stdout
    assert "listens to the microphone and keeps transcripts" in output
    assert sys.executable in unit.read_text()
    assert read_systemctl_calls() == "--user daemon-reload\n"
    run_cli("service", "install", "--at-login")
    assert "--user enable moodprint.service" in read_systemctl_calls()
    assert run_cli("service", "uninstall").returncode == 0
    assert "--user disable --now moodprint.service" in read_systemctl_calls()
    assert not unit.exists()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_unit_passes_verification_with_any_python_path(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", '/opt/my "100%" $tools/python')
    assert r'"/opt/my \"100%%\" $$tools/python"' in service.build_unit_text()
    (tmp_path / "moodprint.service").write_text(service.build_unit_text())
    for directory in (tmp_path, Path(__file__).parents[3] / "systemd"):
        arguments = ["systemd-analyze", "--user", "verify", directory / "moodprint.service"]
        process = subprocess.run(arguments, capture_output=True, text=True)
        assert process.returncode == 0
        assert "moodprint.service" not in process.stderr
