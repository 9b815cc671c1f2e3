import json

import pytest

from moodprint.audio import file_reader
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.emotion.labels import EMOTIONS
from tests.support import media
from tests.support.fixtures import run_cli, wait_until

pytest.importorskip("opensmile")
FLAGS = ("--speech-model", "sdcn", "--burst-model", "woa-bpnn", "--no-captions")


@pytest.fixture(autouse=True)
def hide_hub_models(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def test_analyze_needs_no_hub_model(demo_recording):
    result = run_cli("analyze", "--format", "jsonl", *FLAGS, demo_recording)
    assert result.returncode == 0, result.stderr
    events = [json.loads(line) for line in result.stdout.splitlines()]
    turns = [event for event in events if event["type"] == "turn"]
    assert len({turn["speaker"] for turn in turns}) == 2
    assert all(tuple(turn["voice"]["scores"]) == EMOTIONS and not turn["text"] for turn in turns)
    assert sum(event["type"] == "footprint" for event in events) >= len(turns)


def test_daemon_needs_no_hub_model(start_daemon, demo_recording, tmp_path):
    media.write_media(
        tmp_path / "short.wav",
        file_reader.read_audio(demo_recording)[: 2 * SAMPLE_RATE],
        "pcm_s16le",
        SAMPLE_RATE,
    )
    daemon = start_daemon("--input", tmp_path / "short.wav", "--stay", *FLAGS)
    wait_until(lambda: daemon.get_events("footprint"))
    assert tuple(daemon.get_events("turn")[0].voice.scores) == EMOTIONS
