import os
import subprocess
import sys
from itertools import islice
from pathlib import Path
from select import select

import pytest
from playwright.sync_api import expect

from moodprint_clients.looks import EMOTION_COLOURS
from tests.support.fake_daemon import MARKUP

EXAMPLES_DIRECTORY = Path(__file__).parents[3] / "examples"


@pytest.fixture
def start_example():
    """Start an example, and return its standard output."""
    processes = []

    def start_example(name, *arguments):
        environment = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        command = [sys.executable, EXAMPLES_DIRECTORY / name, *arguments]
        processes.append(
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment)
        )
        return processes[-1].stdout

    yield start_example
    for process in processes:
        process.kill()
        process.communicate()


def test_transcript_example_prints_turns(fake_daemon, start_example):
    output = start_example("transcript.py")
    fake_daemon.wait_for_subscribers()
    fake_daemon.publish_turn("Good news", label="happy")
    assert output.readline().strip() == "Speaker 1 sounds happy: Good news"


def test_zmq_example_prints_turns(fake_daemon, start_example):
    output = start_example("zmq_subscriber.py")
    while not select([output], [], [], 0.1)[0]:  # ZeroMQ does not buffer for a future subscriber
        fake_daemon.publish_turn("Good news", label="happy")
    assert output.readline().strip() == "s1 happy 'Good news'"


def test_mood_light_fades_to_neutral(fake_daemon, start_example):
    output = start_example("mood_light.py", "0.2")
    assert output.readline().strip() == "#ffffff"
    fake_daemon.wait_for_subscribers()
    fake_daemon.publish_turn("Perhaps", label="angry", probability=0.3)
    fake_daemon.publish_turn("Good news", label="happy")
    colours = [line.strip() for line in islice(iter(output.readline, "#ffffff\n"), 100)]
    assert colours[0] == EMOTION_COLOURS["happy"].on_dark
    assert len(colours) > 10
    assert colours == sorted(set(colours))


def test_websocket_example_shows_markup_as_text(fake_daemon, open_page):
    page = open_page(f"{(EXAMPLES_DIRECTORY / 'websocket.html').as_uri()}#{fake_daemon.addresses.websocket}")
    fake_daemon.wait_for_subscribers()
    fake_daemon.publish_turn(MARKUP, label="sad")
    fake_daemon.publish_partial("And then")
    expect(page.locator("li, p")).to_have_text([f"{MARKUP} (sad)", "And then"])
