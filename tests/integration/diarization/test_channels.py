"""Diarisation through the whole pipeline: one microphone, one channel per speaker, and calls."""

import numpy as np
import pytest
import soundfile

import moodprint
from moodprint.audio.constants import SAMPLE_RATE
from moodprint_training.data import augmentation
from moodprint_training.speaker_embedding.metrics import (
    count_speakers,
    get_final_turns,
    get_published_turns,
    score_diarization,
)
from tests.support.readers import assemble_three_readers


@pytest.fixture(scope="module")
def readers(data):
    return assemble_three_readers(data)


@pytest.fixture
def analyze_channels(model_bundle, tmp_path):
    def analyze_audio(*channels, **options):
        soundfile.write(tmp_path / "audio.wav", np.column_stack(channels), SAMPLE_RATE)
        return moodprint.analyze(tmp_path / "audio.wav", model_bundle=model_bundle, **options)

    return analyze_audio


def simulate_leakage(audio, delay_seconds, gain_db):
    rng = np.random.default_rng(1)
    reverberant = augmentation.reverberate(audio, augmentation.generate_impulse_response(rng))
    delayed = np.roll(reverberant, round(delay_seconds * SAMPLE_RATE))
    return delayed * 10 ** (gain_db / 20) + 5e-4 * rng.standard_normal(len(audio))


def test_three_speakers_on_one_microphone(readers, analyze_channels):
    scene, _ = readers
    scores = score_diarization([(scene.turns, get_published_turns(analyze_channels(scene.audio)))])
    assert scores.exact_count == 100
    assert scores.der < 5
    assert count_speakers(get_published_turns(analyze_channels(scene.audio, speakers=2))) == 2


def test_split_channels_are_speakers_and_crosstalk_is_no_turn(readers, analyze_channels):
    scene, (left, right, _) = readers
    channels = left + simulate_leakage(right, 0.004, -12), right + simulate_leakage(left, 0.004, -12)
    events = analyze_channels(*channels, channels="split")
    turns = [event for event in events if event.type == "turn"]
    assert {(turn.channel, turn.speaker) for turn in turns} == {(0, "s1"), (1, "s2")}
    assert [turn.start for turn in turns] == sorted(turn.start for turn in turns)
    reference = [turn for index, turn in enumerate(scene.turns) if index % 3 < 2]
    assert score_diarization([(reference, get_final_turns(events))]).der < 5


def test_call_removes_echo_and_separates_remote_speakers(readers, analyze_channels):
    scene, (first, second, local) = readers
    events = analyze_channels(local + simulate_leakage(first + second, 0.15, 0), first + second, call=True)
    assert count_speakers(get_final_turns(events)) == 3
    assert count_speakers(event for event in events if event.type == "turn" and event.channel == 0) == 1
    assert score_diarization([(scene.turns, get_final_turns(events))]).der < 5
