"""Files that release 0.1.0 stored are read in full, and its programs can still use the daemon."""

import json
import os
import shutil
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import jsonschema
import pytest
import soundfile
from playwright.sync_api import expect
from websockets.sync.client import connect

import moodprint
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.file_reader import read_audio
from moodprint.events import Footprint, Speaker, Turn, encode
from moodprint.settings import load_settings
from moodprint.written import stream_text
from tests.support.fixtures import find_free_port, run_cli

RELEASE_DIRECTORY = Path(__file__).with_name("release_0_1_0")
[LOG_PATH] = RELEASE_DIRECTORY.glob("data/sessions/*.jsonl")
PROFILES = ["parakeet", "base"]


def install_released_files(kind):
    return shutil.copytree(
        RELEASE_DIRECTORY / kind, Path(os.environ[f"XDG_{kind.upper()}_HOME"], "moodprint")
    )


def select_events(events, event_type):
    return [event for event in events if isinstance(event, event_type)]


@pytest.fixture(scope="module")
def two_turn_recording(demo_recording, tmp_path_factory):
    """The demo's first two turns: the voice enrolled as Ann, then the voice labelled `excited`."""
    path = tmp_path_factory.mktemp("audio") / "two-turns.wav"
    soundfile.write(path, read_audio(demo_recording)[: 11 * SAMPLE_RATE], SAMPLE_RATE)
    return path


def test_settings_file():
    install_released_files("config")
    settings = load_settings()
    assert (settings.caption_model, settings.vocabulary) == ("base", ("Zoë", "Kubernetes"))
    assert (settings.labels, settings.mask) == ({"bored": "weary and uninterested"}, ("heck",))


def test_session_log_is_listed_and_exported_in_every_format(tmp_path):
    install_released_files("data")
    logged = [json.loads(line) for line in LOG_PATH.read_text().splitlines()]
    texts = [event["text"] for event in logged if event["type"] == "turn"]
    session = moodprint.read_session(LOG_PATH.stem)
    assert [turn["text"] for turn in session.turns] == texts
    assert [speaker["speaker"] for speaker in session.speakers] == ["Speaker 1", "Ben"]
    assert LOG_PATH.stem in run_cli("sessions", "--json", check=True).stdout
    for format_name in ("text", "jsonl", "srt", "vtt", "csv", "rttm", "html"):
        output = run_cli("export", "last", "--format", format_name, check=True).stdout
        assert "Ben" in output, format_name
        assert format_name == "rttm" or "Congratulations" in output, format_name


@pytest.mark.parametrize("caption_model", PROFILES)
def test_voiceprint_and_adapted_model_work_and_events_match_the_released_schema(
    caption_model, two_turn_recording
):
    install_released_files("data")
    speech_model = str(RELEASE_DIRECTORY / "adapted.onnx")
    events = moodprint.analyze(two_turn_recording, caption_model=caption_model, speech_model=speech_model)

    names = {event.speaker: event.name for event in select_events(events, Speaker)}
    first_turn, *_, last_turn = select_events(events, Turn)
    assert names[first_turn.speaker] == "Ann"
    assert names[last_turn.speaker] != "Ann"
    assert first_turn.voice.extra["excited"] < 0.5 < last_turn.voice.extra["excited"]

    schema = json.loads((RELEASE_DIRECTORY / "events.schema.json").read_text())
    for event in events:
        if event.type != "revision":  # a new type, which the released programs skip
            jsonschema.validate(json.loads(encode(event)), schema)


def test_footprint_model_keeps_what_it_learned(tmp_path):
    transcript_path = tmp_path / "order.txt"
    transcript_path.write_text(
        "Customer: Is order 300 ready?\nShop: The part has not come yet.\nCustomer: That makes 5 weeks.\n"
    )
    settings = moodprint.Settings(footprint_model=str(RELEASE_DIRECTORY / "footprint-model"))
    events = list(stream_text(transcript_path, settings))
    labels = {event.speaker: event.emotion.label for event in select_events(events, Footprint)}
    assert list(labels.values()) == ["angry", "neutral"]


def test_stored_tokens_and_saved_overlay_page_work_with_the_daemon(
    start_daemon, two_turn_recording, open_page, tmp_path
):
    tokens = json.loads((install_released_files("state") / "access.json").read_text())
    port = find_free_port()
    host = f"127.0.0.1:{port}"
    page_path = tmp_path / "captions.html"
    page_path.write_text((RELEASE_DIRECTORY / "captions.html").read_text().replace("127.0.0.1:7470", host))
    page = open_page(page_path.as_uri())
    start_daemon("--input", two_turn_recording, "--stay", "--port", port, "--caption-model", "base")
    expect(page.locator("body")).to_contain_text("we got the grant")

    def send_request(path, token, body=None):
        headers = {"Authorization": f"Bearer {token}"}
        request = Request(
            f"http://{host}{path}", None if body is None else json.dumps(body).encode(), headers
        )
        with build_opener(ProxyHandler({})).open(request) as response:
            return response.read()

    assert b"<script" in send_request("/overlay", tokens["viewer"])
    assert b"<script" in send_request("/dashboard", tokens["owner"])
    with connect(f"ws://{host}/events?token={tokens['owner']}&history=1&partials=0", proxy=None) as socket:
        turn = next(event for event in map(json.loads, socket) if event["type"] == "turn")
    for path, body in [
        ("/api/status", None),
        ("/api/name", {"speaker": turn["speaker"], "name": "Ann"}),
        ("/api/pause", {}),
        ("/api/resume", {}),
    ]:
        assert json.loads(send_request(path, tokens["owner"], body))["type"] == "status"
    status = json.loads(run_cli("status", "--json", check=True).stdout)
    assert status.keys() >= {"zmq", "websocket", "history", "overlay", "dashboard"}
