import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.echo_suppression import DELAY_SAMPLES, EchoFilter, create_echo_filter
from moodprint.settings import Settings
from moodprint_training.data import augmentation, corpora

NOISE_RMS = 1e-3


@pytest.fixture(scope="module")
def far_and_near(data):
    """15 s each: the far side talks in seconds 0.3 to 4.3, the near side in 5 to 9, and both from 10."""
    clips = [
        r.load_audio()[SAMPLE_RATE : 5 * SAMPLE_RATE]
        for r in corpora.load_corpus(data, "librispeech_voices", "test")[:4]
    ]
    far, near = np.zeros((2, 15 * SAMPLE_RATE), np.float32)
    for side, start, clip in zip((far, near, far, near), (0.3, 5, 10, 10.3), clips, strict=True):
        side[round(start * SAMPLE_RATE) :][: len(clip)] = 0.05 * clip / clip.std()
    return far, near


def simulate_echo(audio, delay, gain_db, seed=0):
    rng = np.random.default_rng(seed)
    reverberant = augmentation.reverberate(
        augmentation.apply_random_eq(audio, rng), augmentation.generate_impulse_response(rng)
    )
    return np.roll(reverberant * audio.std() / reverberant.std(), round(delay * SAMPLE_RATE)) * 10 ** (
        gain_db / 20
    )


def add_noise(audio, seed=0):
    return (audio + NOISE_RMS * np.random.default_rng(seed).standard_normal(len(audio))).astype(np.float32)


def compute_active_fraction(audio, start, end):
    """Return the fraction of frames that are at least 6 dB above the noise."""
    return np.mean(audio[start * SAMPLE_RATE : end * SAMPLE_RATE].reshape(-1, 800).std(1) > 2 * NOISE_RMS)


def compute_sdr(audio, original, start, end):
    """Return the signal-to-distortion ratio of `audio` against `original`, in dB."""
    span = slice(start * SAMPLE_RATE, round(end * SAMPLE_RATE))
    return 20 * np.log10(original[span].std() / (audio[span] - original[span]).std())


@pytest.mark.parametrize(("delay", "gain_db"), [(-0.02, 0), (0.05, 6), (0.2, -15), (0.4, 0)])
def test_echo_is_suppressed_and_near_end_speech_is_preserved(far_and_near, delay, gain_db):
    far, near = far_and_near
    microphone = add_noise(near + simulate_echo(np.tanh(10 * far) / 9, delay, gain_db))
    cleaned = EchoFilter()(np.column_stack([microphone, far]))
    near_output = cleaned[DELAY_SAMPLES:, 0]
    assert compute_active_fraction(microphone, 0, 5) > 0.25
    assert compute_active_fraction(near_output, 0, 5) < 0.05
    assert compute_sdr(near_output, near, 5, 9) > 20
    assert compute_sdr(near_output, near, 10, 13.5) > 1
    assert np.array_equal(cleaned[:, 1], far)


def test_double_talk_without_echo_is_unchanged(far_and_near):
    far, near = far_and_near
    cleaned = EchoFilter()(np.column_stack([add_noise(near), far]))[DELAY_SAMPLES:, 0]
    assert compute_sdr(cleaned, add_noise(near), 5, 13.5) > 60


@pytest.mark.parametrize(("crosstalk_db", "gain"), [(-10, 0), (-20, 0), (-18, -8)])
def test_crosstalk_is_suppressed_in_both_channels(far_and_near, crosstalk_db, gain):
    far, near = far_and_near
    first = add_noise(far + simulate_echo(near, 0.004, crosstalk_db))
    second = add_noise(near + simulate_echo(far, 0.004, crosstalk_db, seed=1), seed=1) * 10 ** (gain / 20)
    first, second = EchoFilter(2, call=False)(np.column_stack([first, second]))[DELAY_SAMPLES:].T
    second = second / 10 ** (gain / 20)
    assert compute_active_fraction(second, 0, 5) < 0.08
    assert compute_active_fraction(first, 5, 10) < 0.05
    assert compute_sdr(first, far, 0, 4) > 20
    assert compute_sdr(second, near, 5, 9) > 20


def test_quiet_channel_without_crosstalk_is_unchanged(far_and_near):
    far, near = add_noise(far_and_near[0]), 0.1 * add_noise(far_and_near[1], seed=1)
    cleaned = EchoFilter(2, call=False)(np.column_stack([far, near]))[DELAY_SAMPLES:, 1]
    assert compute_sdr(cleaned, near, 5, 13.5) > 40


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.lists(st.integers(0, SAMPLE_RATE), max_size=12), st.booleans())
def test_output_is_independent_of_block_size(split_points, call):
    source = (
        np.random.default_rng(0).standard_normal(SAMPLE_RATE) * (np.arange(SAMPLE_RATE) % 4000 < 2000) / 10
    )
    samples = np.column_stack([add_noise(np.roll(source, 500) / 4), source]).astype(np.float32)
    echo_filter = EchoFilter(2, call)
    chunks = np.concatenate([echo_filter(block) for block in np.split(samples, sorted(split_points))])
    assert chunks.dtype == np.float32
    assert np.array_equal(chunks, EchoFilter(2, call)(samples))


def test_silence_and_mono_input_are_unchanged():
    zeros = np.zeros((SAMPLE_RATE, 3), np.float32)
    assert not create_echo_filter(Settings(channels="split"), 3)(zeros).any()
    mono = add_noise(zeros[:, 0])[:, None]
    assert create_echo_filter(Settings(call=True), 1)(mono) is mono
