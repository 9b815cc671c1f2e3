import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, signal

from moodprint.audio.constants import SAMPLE_RATE
from moodprint.emotion.classic import contours, smile

pytest.importorskip("opensmile")


def generate_vowel(frequency_hz=200, seconds=1.0):
    pulses = (np.arange(int(seconds * SAMPLE_RATE)) % (SAMPLE_RATE // frequency_hz) == 0).astype(float)
    filtered = signal.lfilter([1], [1, -1.8 * np.cos(2 * np.pi * 700 / SAMPLE_RATE), 0.81], pulses)
    return (0.03 * (filtered - filtered.mean())).astype(np.float32)


def extract_contours(audio):
    names = ("mel", "plp", "lpc", "energy", "pitch", "voicing", "perturbation")
    return dict(
        zip(
            names,
            np.split(smile.extract_features("contours", audio), contours.COLUMN_OFFSETS, axis=1),
            strict=True,
        )
    )


def test_feature_set_dimensions():
    assert smile.extract_is09(generate_vowel()).shape == (384,)
    assert smile.extract_emobase(generate_vowel()).shape == (988,)
    np.testing.assert_array_equal(
        contours.extract_sdcn_features(generate_vowel())[-384:], smile.extract_is09(generate_vowel())
    )


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.integers(0, 6000), st.sampled_from([0, 1e-9, 1e-4, 1, 50]), st.sampled_from([0, 0.5]), st.booleans()
)
def test_any_input_gives_finite_features(sample_count, level, offset, click):
    audio = (level * np.random.default_rng(0).standard_normal(sample_count) + offset).astype(np.float32)
    audio[sample_count // 2 :][:1] += click
    features = contours.extract_sdcn_features(audio)
    assert features.shape == (852,)
    assert np.isfinite(features).all()


@pytest.mark.parametrize(("gain", "seconds"), [(0.01, 0.2), (1, 2), (20, 0.5)])
def test_preprocessing_normalizes_level_and_trims_silence(gain, seconds):
    background = 1e-4 * np.random.default_rng(0).standard_normal(int(seconds * SAMPLE_RATE), dtype=np.float32)
    preprocessed = smile.preprocess_audio(gain * np.concatenate([background, generate_vowel(), background]))
    assert 1 < len(preprocessed) / SAMPLE_RATE < 1.2
    assert preprocessed[SAMPLE_RATE // 4 : -SAMPLE_RATE // 4].std() == pytest.approx(
        smile.TARGET_RMS, rel=0.05
    )


def test_loud_click_is_clipped_without_overflow():
    audio = generate_vowel()
    audio[8000] = 3
    assert 0.99 < smile.preprocess_audio(audio).max() < 1


@pytest.mark.parametrize("frequency_hz", [100, 200, 400])
def test_pitch_is_detected_throughout_a_long_clip(frequency_hz):
    pitch = extract_contours(generate_vowel(frequency_hz, seconds=3))["pitch"]
    assert len(pitch) > 290
    assert np.percentile(pitch, [5, 95]) == pytest.approx(frequency_hz, rel=0.03)


def test_lpc_has_the_sign_that_lpcc_expects():
    audio = generate_vowel() + 0.003 * np.random.default_rng(0).standard_normal(SAMPLE_RATE, dtype=np.float32)
    frame = signal.lfilter([1, -0.97], 1, audio[1600:2000]) * np.hamming(400)
    lags = np.correlate(frame, frame, "full")[399:416]
    np.testing.assert_allclose(
        extract_contours(audio)["lpc"][10], -linalg.solve_toeplitz(lags[:-1], lags[1:]), atol=0.02
    )


def test_lpcc_of_one_pole():
    n = np.arange(1, 13)
    np.testing.assert_allclose(contours.compute_lpcc(np.array([[-0.8]]))[0], 0.8**n / n, atol=1e-4)


@pytest.mark.parametrize("frequency_hz", [150, 1000, 3000])
def test_zcpa_assigns_a_tone_to_its_frequency_bin(frequency_hz):
    tone = (0.1 * np.sin(2 * np.pi * frequency_hz * np.arange(SAMPLE_RATE) / SAMPLE_RATE)).astype(np.float32)
    peak_bin = contours.compute_zcpa(tone).sum(axis=0).argmax()
    assert contours.ZCPA_BIN_EDGES_HZ[peak_bin] < frequency_hz < contours.ZCPA_BIN_EDGES_HZ[peak_bin + 1]


def test_hu_moment_equals_variance_about_centroid():
    block = np.random.default_rng(0).random((5, 5))
    covariance = np.cov(np.indices((5, 5)).reshape(2, -1), aweights=block.ravel(), bias=True)
    for image in (block, 7 * block, np.rot90(block)):
        assert contours.compute_hu_moment(image)[2, 2] == pytest.approx(np.trace(covariance))
