from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodprint.audio.constants import SAMPLE_RATE
from moodprint.diarization.change_detection import detect_speaker_changes
from moodprint.diarization.embedding import BLOCK_DIMS, load_embedding_extractor
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint_training.data import augmentation, corpora, scenes


@pytest.fixture(scope="module")
def extractor():
    return load_embedding_extractor()


@pytest.fixture(scope="module")
def voices(data):
    clips = [
        scenes.trim_silence(r.load_audio())
        for r in corpora.load_corpus(data, "librispeech_voices", "test")[:14]
    ]
    return [0.05 * clip / clip.std() for clip in clips if len(clip) > 9 * SAMPLE_RATE]


def embed_audio(extractor, audio):
    return extractor.extract_frames(EncodedAudio(audio)).pool(0, len(audio) / SAMPLE_RATE)


def slice_seconds(audio, start, end):
    return audio[start * SAMPLE_RATE : end * SAMPLE_RATE]


def detect_change_times(extractor, *clips, pause=None):
    """The candidates are a grid of 0.25 s, and `pause`."""
    audio = np.concatenate(clips)
    candidates = [(time, time) for time in np.arange(0.25, len(audio) / SAMPLE_RATE, 0.25)]
    if pause:
        candidates = sorted([pause, *(gap for gap in candidates if not pause[0] <= gap[0] <= pause[1])])
    indices = detect_speaker_changes(extractor.extract_frames(EncodedAudio(audio)), candidates)
    return [candidates[index][0] for index in indices]


def test_speaker_is_recognised_in_other_words_through_another_channel(extractor, voices):
    rng, augmenter = np.random.default_rng(0), augmentation.Augmenter()
    clean = [slice_seconds(voice, 0, 4) for voice in voices]
    degraded = [
        augmenter.add_noise(augmenter.add_reverberation(voice[4 * SAMPLE_RATE :], rng), 20, rng)
        for voice in voices
    ]
    enrolled, tested = (
        np.array([embed_audio(extractor, a).vector for a in side]) for side in (clean, degraded)
    )
    assert np.mean((enrolled @ tested.T).argmax(1) == np.arange(len(voices))) > 0.8


@pytest.mark.parametrize("gain", [1e-3, 1e4])
def test_embedding_is_gain_invariant(extractor, voices, gain):
    original, scaled = (embed_audio(extractor, voices[0] * np.float32(factor)) for factor in (1, gain))
    assert original.vector @ scaled.vector / len(BLOCK_DIMS) > 0.99


def test_duration_counts_only_speech(extractor, voices):
    audio = 0.002 * np.random.default_rng(0).standard_normal(8 * SAMPLE_RATE, np.float32)
    audio[3 * SAMPLE_RATE : 5 * SAMPLE_RATE] += slice_seconds(voices[0], 0, 2)
    assert 1 < embed_audio(extractor, audio).seconds < 2.5


def is_split_at_pause(extractor, first, second):
    silence = np.zeros(int(0.64 * SAMPLE_RATE), np.float32)
    return 3 in detect_change_times(extractor, slice_seconds(first, 0, 3), silence, second, pause=(3, 3.64))


def test_pause_between_two_speakers_is_a_change(extractor, voices):
    assert (
        np.mean([is_split_at_pause(extractor, a, slice_seconds(b, 0, 1)) for a, b in pairwise(voices)]) >= 0.8
    )


@pytest.mark.xfail(strict=True, reason="the fitted classifier splits at a long pause, whoever continues")
def test_pause_within_one_speaker_is_no_change(extractor, voices):
    assert (
        np.mean([is_split_at_pause(extractor, voice, slice_seconds(voice, 3, 6)) for voice in voices]) <= 0.2
    )


@pytest.mark.xfail(strict=True, reason="both changes, and no other, are found in only 40 % of the cases")
def test_changes_without_a_pause_are_detected(extractor, voices):
    detected_times = [
        detect_change_times(extractor, slice_seconds(a, 0, 4), slice_seconds(b, 0, 3), slice_seconds(a, 4, 7))
        for a, b in pairwise(voices)
    ]
    assert np.mean([times == pytest.approx([4, 7], abs=0.6) for times in detected_times]) >= 0.6
    assert sum(len(detect_change_times(extractor, voice)) for voice in voices) <= 1


@settings(derandomize=True, max_examples=20, deadline=None)
@given(
    st.sampled_from([0, 1, 640]) | st.integers(0, 4 * SAMPLE_RATE),
    st.sampled_from([0, 1e-30, 1, 1e6]),
    st.lists(st.floats(0, 5), min_size=2, max_size=6).map(sorted),
)
def test_any_audio_and_span_give_a_finite_embedding(extractor, sample_count, gain, times):
    seconds = np.arange(sample_count) / SAMPLE_RATE
    audio = np.sign(np.sin(2 * np.pi * np.where(seconds < 2, 110, 260) * seconds)) * np.sin(9 * seconds) ** 2
    frames = extractor.extract_frames(EncodedAudio((gain * audio).astype(np.float32)))
    assert all(np.isfinite(frames.pool(*span).vector).all() for span in pairwise(times))
    indices = detect_speaker_changes(frames, [(time, time) for time in times])
    assert indices == sorted(set(indices) & set(range(len(times))))
