import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from moodprint.audio.constants import SAMPLE_RATE
from moodprint.emotion.prosody import ProsodyNormalizer, measure_prosody


def synthesize_vowel(pitch_hz=150.0, level_db=-26.0, seconds=1.0):
    times = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    audio = sum(np.sin(2 * np.pi * pitch_hz * k * times) / k for k in range(1, int(3400 / pitch_hz)))
    return (audio / audio.std() * 10 ** (level_db / 20)).astype(np.float32)


@pytest.mark.parametrize("pitch_hz", [65, 98, 150, 220, 370, 560])
@pytest.mark.parametrize("is_telephone", [False, True])
def test_pitch_is_measured_within_a_tenth_of_a_semitone(pitch_hz, is_telephone):
    audio = synthesize_vowel(pitch_hz) + np.random.default_rng(0).normal(0, 0.002, SAMPLE_RATE)
    if is_telephone:  # removes the fundamental of low voices
        audio = signal.sosfilt(signal.butter(4, [300, 3400], "bandpass", fs=SAMPLE_RATE, output="sos"), audio)
    assert 12 * np.log2(measure_prosody(audio, []).pitch_hz / pitch_hz) == pytest.approx(0, abs=0.1)


def test_level_ignores_pauses_and_dc_offset():
    audio = np.concatenate([synthesize_vowel(), np.zeros(2 * SAMPLE_RATE), synthesize_vowel()]) + 0.1
    assert measure_prosody(audio, []).level_db == pytest.approx(-26, abs=0.3)


def test_noise_has_no_pitch_and_no_words_have_no_rate():
    measurement = measure_prosody(np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE), [])
    assert (measurement.pitch_hz, measurement.words_per_minute, measurement.emphasis) == (None, None, [])


@pytest.mark.parametrize(
    ("pitch_hz", "level_db", "expected"), [(150, -26, []), (150, -16, [3]), (230, -26, [3]), (150, -23, [])]
)
def test_louder_or_higher_word_is_emphasized(pitch_hz, level_db, expected):
    words = [synthesize_vowel(seconds=0.4)] * 5
    words[3] = synthesize_vowel(pitch_hz, level_db, 0.4)
    measurement = measure_prosody(np.concatenate(words), [0, 0.4, 0.8, 1.2, 1.6])
    assert (measurement.emphasis, measurement.words_per_minute) == (expected, 150)


def test_short_word_is_not_emphasized():
    words = [synthesize_vowel(seconds=0.4), synthesize_vowel(level_db=-14, seconds=0.12), synthesize_vowel()]
    assert measure_prosody(np.concatenate(words), [0, 0.4, 0.52]).emphasis == []


def test_loudness_and_pitch_are_relative_to_each_speakers_baseline():
    normalizer = ProsodyNormalizer()

    def normalize_vowel(speaker, pitch_hz, level_db):
        measurement = measure_prosody(synthesize_vowel(pitch_hz, level_db), [])
        prosody = normalizer.normalize_measurement(speaker, measurement)
        return prosody.loudness_db, prosody.pitch_semitones

    for _ in range(3):
        assert normalize_vowel("low", 100, -40) == normalize_vowel("high", 240, -20) == (0, 0)
    assert normalize_vowel("low", 150, -30) == pytest.approx((10, 7), abs=0.2)
    normalizer.merge_speakers("high", "new")
    assert normalize_vowel("new", 120, -26) == pytest.approx((-6, -12), abs=0.2)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(0, 9000), st.sampled_from([0, 1e-9, 0.1, 1e5]), st.lists(st.floats(-1, 2), max_size=6))
def test_any_audio_gives_finite_values_and_valid_indices(sample_count, amplitude, word_starts):
    audio = (amplitude * np.random.default_rng(0).normal(size=sample_count)).astype(np.float32)
    prosody = ProsodyNormalizer().normalize_measurement("a", measure_prosody(audio, sorted(word_starts)))
    assert np.isfinite(
        [prosody.loudness_db, prosody.pitch_semitones or 0, prosody.words_per_minute or 0]
    ).all()
    assert set(prosody.emphasis) <= set(range(len(word_starts)))
