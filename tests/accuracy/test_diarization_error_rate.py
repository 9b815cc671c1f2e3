from pathlib import Path

import numpy as np
import pytest

import moodprint
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.file_reader import read_audio
from moodprint.diarization.enrollment import get_enrollment_path
from moodprint.io.atomic_write import write_atomic
from moodprint.sessions.speaker_registry import SpeakerRegistry
from moodprint_training.data import corpora, scenes
from moodprint_training.evaluation.pipeline import run_pipeline
from moodprint_training.speaker_embedding.evaluation import analyze_file
from moodprint_training.speaker_embedding.metrics import (
    count_speakers,
    get_final_turns,
    get_published_turns,
    score_diarization,
)


def test_real_calls_mixed_to_mono(data, model_bundle):
    rows = corpora.load_corpus(data, "conversations", "test")
    calls = [scenes.load_recorded_scene(row) for row in rows if row.columns["source"] == "harper_valley"]
    scores = score_diarization(
        [(call.turns, get_published_turns(analyze_file(call, model_bundle))) for call in calls]
    )
    assert scores.der < 12
    assert scores.exact_count == 100


def test_live_call_ends_with_two_speakers_in_the_reference_proportion(data, model_bundle):
    audio = read_audio(data / "conversations/call_0002f70f.opus")
    turns = get_final_turns(run_pipeline(audio, model_bundle, live=True))
    assert count_speakers(turns) == 2
    is_first_speaker = [turn.speaker == turns[0].speaker for turn in turns]
    assert np.average(is_first_speaker, weights=[t.end - t.start for t in turns]) == pytest.approx(
        0.6, abs=0.1
    )


@pytest.mark.parametrize("name", ["faint-phone-side", "two-voices-three-labels"])
def test_two_speaker_regressions_without_applying_revisions(data, model_bundle, name):
    events = moodprint.analyze(data.parent / f"regressions/{name}.opus", model_bundle=model_bundle)
    assert [event.name for event in events if event.type == "speaker"] == ["Speaker 1", "Speaker 2"]
    if name == "faint-phone-side":
        assert [turn.speaker for turn in get_published_turns(events)] == ["s1", "s2"] * 3


def test_voiceprint_stored_by_release_0_1_0_is_named(demo_recording, model_bundle):
    stored_path = Path(__file__).parents[1] / "contract/release_0_1_0/data/voices.json"
    write_atomic(get_enrollment_path(), stored_path.read_bytes())
    events = analyze_file(scenes.Scene(read_audio(demo_recording)[: 12 * SAMPLE_RATE], []), model_bundle)
    assert SpeakerRegistry(events).names == {"s1": "Ann", "s2": "Speaker 2"}
