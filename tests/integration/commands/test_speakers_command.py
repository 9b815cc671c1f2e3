import json
import stat

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import moodprint
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.diarization.embedding import load_embedding_extractor
from moodprint.diarization.enrollment import (
    EnrolledSpeaker,
    EnrollmentSample,
    edit_enrolled_speakers,
    get_enrollment_path,
)
from moodprint.errors import MoodprintError
from moodprint.sessions.speaker_registry import SpeakerRegistry
from moodprint_clients.cli import app
from moodprint_training.data import corpora, scenes
from tests.support.fixtures import wait_until


def run_speakers_command(*arguments):
    result = CliRunner().invoke(app, ["speakers", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def list_names(section="enrolled"):
    return [entry["name"] for entry in json.loads(run_speakers_command("--json"))[section]]


def analyze_names(path, model_bundle):
    registry = SpeakerRegistry()
    for event in moodprint.analyze(path, model_bundle=model_bundle):
        if event.type == "speaker":
            registry.apply_event(event)
    return list(registry.names.values())


def store_speakers(*names, model=None):
    with edit_enrolled_speakers() as stored:
        stored += [
            EnrolledSpeaker(
                name, [EnrollmentSample(model or load_embedding_extractor().version, 5, (0.1,) * 128)]
            )
            for name in names
        ]


@pytest.fixture(scope="module")
def readers(data):
    """Each reader's clips of five to ten seconds."""
    clips = [
        r for r in corpora.load_corpus(data, "librispeech_text") if 5 < len(r.load_audio()) / SAMPLE_RATE < 10
    ]
    return [clips for clips in scenes.group_by_speaker(clips).values() if len(clips) > 1]


def test_enrolled_speaker_is_named_in_other_recordings_until_forgotten(readers, model_bundle, tmp_path):
    (ann, ann_later, *_), (stranger, *_) = readers[:2]
    conversation = scenes.assemble_scene([stranger, ann_later], np.random.default_rng(0)).save(
        tmp_path / "conversation.wav"
    )
    assert analyze_names(conversation, model_bundle) == ["Speaker 1", "Speaker 2"]
    assert not get_enrollment_path().exists()

    assert "Ann is enrolled" in run_speakers_command("enrol", "Ann", ann.path)
    assert stat.S_IMODE(get_enrollment_path().stat().st_mode) == 0o600
    assert json.loads(get_enrollment_path().read_text())["version"] == 1
    assert analyze_names(conversation, model_bundle) == ["Speaker 1", "Ann"]

    run_speakers_command("forget", "ANN")
    assert not get_enrollment_path().exists()
    assert analyze_names(conversation, model_bundle) == ["Speaker 1", "Speaker 2"]


def test_enrolment_rejects_several_speakers_silence_and_missing_files(readers, data, tmp_path):
    mixture = scenes.assemble_scene([clips[0] for clips in readers[:3]], np.random.default_rng(0)).save(
        tmp_path / "three.wav"
    )
    soundfile.write(tmp_path / "silence.wav", np.zeros(5 * SAMPLE_RATE), SAMPLE_RATE)
    for path, cause in (
        (mixture, "speakers"),
        (tmp_path / "silence.wav", "0.0 s of speech"),
        (tmp_path / "no.wav", "no.wav"),
    ):
        with pytest.raises(MoodprintError, match=cause):
            run_speakers_command("enrol", "Ann", readers[0][0].path, path)
    assert list_names() == []


def test_enrolling_from_the_microphone(readers, sound_server):
    sound_server.play_audio(np.tile(readers[0][0].load_audio(), 10), wait=False)
    assert "Zoë is enrolled" in run_speakers_command("enroll", "Zoë", "--seconds", 7)


def test_enrolled_speakers_are_renamed_merged_and_forgotten():
    assert "Nobody" in run_speakers_command()
    store_speakers("Ann", "Bo", "Cy")
    store_speakers("Di", model="an earlier one")
    assert "Di  (made by another model: enrol again)" in run_speakers_command("list")
    run_speakers_command("name", "ann", "[red]Ann")
    run_speakers_command("merge", "Cy", "bo")
    assert list_names() == ["[red]Ann", "Bo", "Di"]
    assert "Bo  (10 s of speech)" in run_speakers_command()
    invalid_commands = {
        ("name", "Bo", "di"): "enrolled already",
        ("name", "Bo", ""): "1 to 80",
        ("name", "Ed", "Flo"): "called Ed",
        ("merge", "Bo", "BO"): "both are",
        ("merge", "Bo", "Ed"): "called Ed",
        ("forget", "Ed"): "not enrolled",
        ("forget",): "--all",
    }
    for arguments, cause in invalid_commands.items():
        with pytest.raises(MoodprintError, match=cause):
            run_speakers_command(*arguments)
    assert list_names() == ["[red]Ann", "Bo", "Di"]


@pytest.mark.parametrize(("content", "cause"), [('{"version": 2}', "version 2"), ("\0", "corrupt")])
def test_unreadable_file_is_not_overwritten(content, cause):
    store_speakers("Ann")
    get_enrollment_path().write_text(content)
    with pytest.raises(MoodprintError, match=cause):
        run_speakers_command("forget", "Ann")
    assert get_enrollment_path().read_text() == content
    run_speakers_command("forget", "--all")
    assert list_names() == []


def test_format_version_1_is_read():
    store_speakers("Ann")
    sample = '{"model": "0123456789ab", "seconds": 4.5, "voice": [0.6, 0.8]}'
    get_enrollment_path().write_text(f'{{"version": 1, "people": [{{"name": "Bo", "samples": [{sample}]}}]}}')
    assert list_names() == ["Bo"]


def test_running_session_speakers_are_named_and_merged(demo_recording, start_daemon):
    daemon = start_daemon("--input", demo_recording, "--stay")
    wait_until(lambda: len(daemon.get_events("speaker")) > 1)
    run_speakers_command("name", "2", "Ann")
    assert list_names("session") == ["Speaker 1", "Ann"]
    run_speakers_command("merge", "speaker 1", "ann")
    assert list_names("session") == ["Ann"]
    assert daemon.get_events("speaker")[-1].merged_into == "s2"
    assert not get_enrollment_path().exists()
