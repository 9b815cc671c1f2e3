"""The HTTP side of `moodprint review`."""

import io
import json
import shutil
import wave
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest

from moodprint.audio.file_reader import read_audio
from moodprint.sessions import session_store
from tests.support.fixtures import run_cli
from tests.support.logs import SessionBuilder
from tests.support.media import write_media
from tests.support.review_server import run_review_server


def send_request(page_url, endpoint, body=None, **headers):
    request = Request(page_url.replace("/review?", f"/{endpoint}?"), body, headers)
    try:
        with build_opener(ProxyHandler({})).open(request) as response:
            return response.status, response.read()
    except HTTPError as error:
        with error:
            return error.code, error.read()


def test_audio_ranges_of_an_mp3_match_the_analysis_timeline(tmp_path, demo_recording):
    write_media(recording := tmp_path / "talk.mp3", read_audio(demo_recording), "libmp3lame", 44_100)
    expected = read_audio(recording)
    SessionBuilder("Desk microphone").add_turn("s1", "Hello.", seconds=9, start=0).end_session().save_log()
    with run_review_server("--recording", recording) as url:
        status, content = send_request(url, "audio")
        with wave.open(io.BytesIO(content)) as wav:
            assert (status, wav.getframerate(), wav.getnframes()) == (200, 16_000, 160_000)
        assert send_request(url, "audio", Range="bytes=3-50") == (206, content[3:51])
        status, part = send_request(url, "audio", Range=f"bytes={44 + 2 * 80_000 - 1}-")
        assert (status, len(part)) == (206, 160_001)
        assert np.corrcoef(np.frombuffer(part[1:], "<i2"), expected[80_000:160_000])[0, 1] > 0.8
        assert send_request(url, "audio", Range="bytes=999999-")[0] == 416


def test_invalid_requests_name_the_cause_and_a_source_that_is_not_audio_is_not_served():
    SessionBuilder(__file__).add_turn("s1", "Hello.").end_session().save_log()
    with run_review_server() as url:
        for endpoint, body, cause in [
            ("corrections", b'{"action": "explode"}', "the correction is invalid"),
            ("corrections", b'{"action": "remove", "target": 99}', "no entry 99"),
            ("export", None, "format must be one of"),
            ("audio", None, "not a recording"),
        ]:
            status, content = send_request(url, endpoint, body)
            assert status == 400 and cause in json.loads(content)["error"]


def test_recording_is_analysed_once_and_reopened_with_its_corrections(tmp_path, demo_recording, monkeypatch):
    shutil.copy(demo_recording, tmp_path / "talk.opus")
    monkeypatch.chdir(tmp_path)
    with run_review_server("talk.opus", "--caption-model", "base") as url:
        assert (
            send_request(url, "corrections", b'{"action": "name", "speaker": "1", "name": "Ann"}')[0] == 200
        )
    with run_review_server("talk.opus") as url:
        state = json.loads(send_request(url, "state")[1])
    assert (state["speakers"][0]["name"], state["hasRecording"]) == ("Ann", True)
    assert len(session_store.list_sessions()) == 1


@pytest.mark.parametrize(
    ("reference", "cause"), [("last", "no sessions yet"), ("missing.jsonl", "cannot read")]
)
def test_command_names_a_missing_session(reference, cause):
    process = run_cli("review", reference, "--no-open")
    assert process.returncode == 1 and cause in process.stderr
