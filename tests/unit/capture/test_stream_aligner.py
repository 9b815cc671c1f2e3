import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodprint.capture.ring_buffer import Block
from moodprint.capture.stream_aligner import StreamAligner


def generate_blocks(
    start, end, *, sample_rate=16_000, speed=1.0, delay=lambda time: 0.0, signal=lambda time: time
):
    """By default, the value of each sample is its true capture time."""
    block_size = sample_rate // 50
    for index in range(round((end - start) * 50 * speed)):
        times = start + (index * block_size + np.arange(1, block_size + 1)) / sample_rate / speed
        yield Block(times[-1] + delay(times[-1]), sample_rate, signal(times).astype(np.float32).tobytes())


def align_inputs(inputs, end_time, read_interval=0.1, stall_timeout=2.0):
    """Return the aligned samples from time 1 to `end_time`, with NaN for dropped time."""
    aligner, queues = StreamAligner(len(inputs)), [list(blocks)[::-1] for blocks in inputs]
    arrival_times, chunks = dict.fromkeys(aligner.buffers, 1), []
    for now in np.arange(1 + read_interval, end_time, read_interval):
        for buffer, queue in zip(aligner.buffers, queues, strict=True):
            while queue and queue[-1].arrival_time <= now:
                buffer.blocks.append(queue.pop())
                arrival_times[buffer] = now
        chunk = aligner.read_chunk(now, [now - time < stall_timeout for time in arrival_times.values()])
        chunks += [np.full((round(chunk.dropped_seconds * 16_000), len(inputs)), np.nan), chunk.samples]
    return np.concatenate(chunks)


def get_max_time_error(samples):
    return np.abs(samples - 1 - np.arange(len(samples))[:, None] / 16_000)[samples > 0].max()


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(0.01, 0.9), st.floats(0, 0.3))
def test_jitter_and_read_interval_change_no_sample(read_interval, batch_seconds):
    blocks = generate_blocks(1, 4, delay=lambda time: -time % batch_seconds if batch_seconds > 0.01 else 0)
    expected = np.frombuffer(b"".join(block.data for block in generate_blocks(1, 4)), np.float32)
    np.testing.assert_array_equal(align_inputs([blocks], 5.8, read_interval)[:48_000, 0], expected)


@pytest.mark.parametrize("gap_seconds", [0.6, 1.9, 2.1, 30])
def test_gap_is_reported_and_later_times_are_correct(gap_seconds):
    blocks = [*generate_blocks(1, 3), *generate_blocks(3 + gap_seconds, 6 + gap_seconds)]
    samples = align_inputs([blocks], 6 + gap_seconds)
    assert np.isnan(samples).sum() / 16_000 == pytest.approx(gap_seconds, abs=0.03)
    assert get_max_time_error(samples) < 0.03


def test_delayed_audio_is_not_a_gap():
    blocks = generate_blocks(1, 6, delay=lambda time: max(0, 3.5 + (time - 2) / 5 - time) if time > 2 else 0)
    samples = align_inputs([blocks], 6)
    assert not np.isnan(samples).any()
    assert get_max_time_error(samples) < 0.001


@pytest.mark.parametrize(("loss_seconds", "max_error_seconds"), [(0.1, 0.25), (0.3, 0.15)])
def test_short_losses_do_not_accumulate(loss_seconds, max_error_seconds):
    """A loss below MAX_SUSTAINED_DELAY_SECONDS is detected together with the next one."""
    blocks = [
        block for start in range(1, 50, 5) for block in generate_blocks(start, start + 5 - loss_seconds)
    ]
    samples = align_inputs([blocks], 50)
    assert samples[-1, 0] == pytest.approx(1 + len(samples) / 16_000, abs=max_error_seconds)


def test_alsa_sample_rate_is_converted():
    def compute_tone(times):
        return np.sin(2 * np.pi * 440 * (times - 1 - 1 / 48_000))

    samples = align_inputs([generate_blocks(1, 3, sample_rate=48_000, signal=compute_tone)], 3.5)[:, 0]
    expected = np.sin(2 * np.pi * 440 * np.arange(len(samples)) / 16_000)
    assert len(samples) > 28_000
    np.testing.assert_allclose(samples[800:], expected[800:], atol=0.01)


def test_sample_rate_may_change_after_a_gap():
    samples = align_inputs([[*generate_blocks(1, 3), *generate_blocks(6, 9, sample_rate=48_000)]], 9)
    assert samples[-1, 0] == pytest.approx(1 + len(samples) / 16_000, abs=0.05)


@pytest.mark.parametrize("speed", [0.999, 1.001])
def test_inputs_stay_aligned_under_clock_drift(speed):
    samples = align_inputs([generate_blocks(1, 200), generate_blocks(1.2, 200, speed=speed)], 200)
    has_both_inputs = (samples > 0).all(axis=1)
    assert not np.isnan(samples).any()
    assert has_both_inputs.mean() > 0.99
    assert np.abs(np.diff(samples[has_both_inputs])).max() < 0.035


def test_one_input_continues_while_the_other_is_lost():
    samples = align_inputs([[*generate_blocks(1, 3), *generate_blocks(7, 10)], generate_blocks(1, 10)], 10)
    assert (samples[:, 1] > 0).all()
    assert (samples[:, 0] == 0).sum() / 16_000 == pytest.approx(4, abs=0.05)
    assert get_max_time_error(samples) < 0.035
