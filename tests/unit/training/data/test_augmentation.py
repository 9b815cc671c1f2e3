import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodprint.audio import file_reader
from moodprint_training.data import augmentation, corpora

NOISE = 0.1 * np.random.default_rng(0).standard_normal(32_000, dtype=np.float32)


def compute_band_power(audio, low, high):
    frequencies_hz = np.fft.rfftfreq(len(audio), 1 / 16_000)
    return np.mean(np.abs(np.fft.rfft(audio))[(frequencies_hz > low) & (frequencies_hz < high)] ** 2)


def test_paper_snrs_are_amplitude_ratios_of_two_and_three():
    for snr, ratio in zip(augmentation.PAPER_SNRS, (2, 3), strict=True):
        added = augmentation.mix_noise(NOISE, NOISE[::-1], snr) - NOISE
        assert augmentation.compute_rms(NOISE) / augmentation.compute_rms(added) == pytest.approx(
            ratio, rel=1e-3
        )


def test_telephone_simulation_removes_out_of_band_power():
    output = augmentation.simulate_telephone(NOISE)
    in_band_power = compute_band_power(output, 400, 3000)
    assert (
        compute_band_power(output, 4200, 8000) < in_band_power / 1e3
        and compute_band_power(output, 0, 100) < in_band_power / 100
    )


@pytest.mark.parametrize("codec", augmentation.CODECS)
def test_codec_is_lossy_and_preserves_timing(codec, monkeypatch, demo_recording):
    monkeypatch.setattr(augmentation, "CODECS", (codec,))
    speech = file_reader.read_audio(demo_recording)[16_000:48_000]
    coded = augmentation.apply_codec(speech, np.random.default_rng(0))
    assert 0.8 < np.corrcoef(speech, coded)[0, 1] < 0.9999


def test_training_backgrounds_exclude_the_test_split(data):
    test_backgrounds = {
        recording.load_audio().tobytes() for recording in corpora.load_corpus(data, "backgrounds", "test")
    }
    assert not test_backgrounds & {audio.tobytes() for _, audio in augmentation.Augmenter(data).backgrounds}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(400, 20_000), st.integers(0, 1000), st.sampled_from([0, 1]))
def test_augmenter_preserves_length_and_is_deterministic(sample_count, seed, level):
    first, second = (
        augmentation.Augmenter()(level * NOISE[:sample_count], np.random.default_rng(seed)) for _ in "12"
    )
    assert first.shape == (sample_count,) and first.dtype == np.float32 and np.isfinite(first).all()
    assert np.array_equal(first, second)
