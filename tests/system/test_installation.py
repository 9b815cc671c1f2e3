"""Installation into a clean virtual environment outside the checkout. It requires a package index."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.support.fixtures import wait_until

REPOSITORY_DIRECTORY = Path(__file__).parents[2]


def run_checked(*command, **options):
    process = subprocess.run(command, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def run_pip(*arguments):
    run_checked(sys.executable, "-m", "pip", *arguments)


def build_wheel(output_directory):
    run_pip("wheel", "--no-deps", "--wheel-dir", output_directory, REPOSITORY_DIRECTORY)
    return next(output_directory.glob("moodprint-*.whl"))


def get_git_url(output_directory):
    if not (REPOSITORY_DIRECTORY / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{REPOSITORY_DIRECTORY.as_uri()}"


@pytest.fixture(scope="module")
def environment_directory(tmp_path_factory):
    """A virtual environment that the cases share, so that the dependencies are installed once."""
    directory = tmp_path_factory.mktemp("environment")
    venv.create(directory, symlinks=True)
    return directory


@pytest.mark.timeout(900)
@pytest.mark.parametrize("get_requirement", [build_wheel, get_git_url])
def test_clean_install_analyzes_and_serves_without_torch(
    get_requirement, environment_directory, tmp_path, monkeypatch, start_daemon
):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)
    python, moodprint = (environment_directory / "bin" / name for name in ("python", "moodprint"))
    run_pip("--python", python, "uninstall", "--yes", "moodprint")
    run_pip("--python", python, "install", "--no-compile", get_requirement(tmp_path))
    [packages] = environment_directory.glob("lib/python*/site-packages")
    assert not [path for name in ("torch", "transformers", "librosa") for path in packages.glob(f"{name}*")]

    recording = packages / "moodprint_clients" / "demo.opus"
    events = [
        json.loads(line)
        for line in run_checked(moodprint, "analyze", "--save", "--format", "jsonl", recording).splitlines()
    ]
    transcript = " ".join(event["text"] for event in events if event["type"] == "turn")
    assert "the old apple tree has to come down" in transcript
    assert "footprint" in {event["type"] for event in events}

    # These formats import libraries that nothing above does.
    for format_name in ("html", "docx", "eaf", "textgrid"):
        run_checked(moodprint, "export", "last", "--format", format_name, "-o", f"output.{format_name}")

    daemon = start_daemon("--input", recording, "--stay", launcher=[moodprint])
    for page in (daemon.addresses.overlay, daemon.addresses.dashboard):
        with build_opener(ProxyHandler({})).open(page) as response:
            assert b"<script" in response.read()
    assert "morning" in wait_until(lambda: daemon.get_events("turn"))[0].text
    assert daemon.stop() == 0

    run_checked(moodprint, "service", "install", env=os.environ | {"PATH": ""})  # hides systemctl
    unit = Path(os.environ["XDG_CONFIG_HOME"], "systemd", "user", "moodprint.service")
    assert str(python.parent) in unit.read_text()
