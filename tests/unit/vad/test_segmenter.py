import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodprint.audio.constants import BURST, OTHER, SPEECH, VAD_FRAME_SAMPLES, VAD_FRAME_SECONDS
from moodprint.audio.segment import MIN_VOICED_FRAMES, POST_ROLL_FRAMES, PRE_ROLL_FRAMES, Segment
from moodprint.vad.segmenter import MAX_SEGMENT_FRAMES, Segmenter


def find_segments(runs, amplitudes=None, offline=False):
    """`runs` are (class, frame count). The samples of a frame are its index, or its amplitude."""
    classes = [frame_class for frame_class, frame_count in runs for _ in range(frame_count)]
    segmenter, values = Segmenter(offline=offline), range(len(classes)) if amplitudes is None else amplitudes
    segments = [
        segmenter.add_frame(
            np.full(VAD_FRAME_SAMPLES, value, np.float32), np.eye(3, dtype=np.float32)[frame_class]
        )
        for frame_class, value in zip(classes, values, strict=True)
    ]
    return [segment for segment in [*segments, segmenter.close()] if segment]


def get_frame_range(segment):
    return round(segment.start / VAD_FRAME_SECONDS), round(segment.end / VAD_FRAME_SECONDS)


def test_segment_has_its_pre_roll_and_post_roll():
    (segment,) = find_segments([(OTHER, 50), (SPEECH, 40), (OTHER, 50)])
    assert get_frame_range(segment) == (50 - PRE_ROLL_FRAMES, 90 + POST_ROLL_FRAMES)


@pytest.mark.parametrize(
    ("frame_class", "length", "pause", "count"),
    [(SPEECH, 50, 5, 1), (SPEECH, 50, 11, 2), (SPEECH, 8, 11, 1), (BURST, 50, 11, 1), (BURST, 50, 25, 2)],
)
def test_pause_length_that_closes_a_segment(frame_class, length, pause, count):
    assert len(find_segments([(frame_class, length), (OTHER, pause), (frame_class, length)])) == count


def test_offline_segment_keeps_its_phrases_and_can_be_split_between_them():
    (segment,) = find_segments([(SPEECH, 50), (OTHER, 15), (SPEECH, 50)], offline=True)
    assert segment.find_pauses() == [(50, 65)]
    parts = segment.slice_without_pauses(0, 57), segment.slice_without_pauses(57, 115)
    assert [*map(get_frame_range, parts)] == [(0, 50 + POST_ROLL_FRAMES), (65 - PRE_ROLL_FRAMES, 115)]


def test_click_is_no_segment():
    assert not find_segments([(OTHER, 20), (SPEECH, MIN_VOICED_FRAMES - 1), (OTHER, 30)])


def test_continuous_speech_is_cut_at_its_quietest_point():
    amplitudes = np.ones(MAX_SEGMENT_FRAMES + 100)
    amplitudes[MAX_SEGMENT_FRAMES - 82 : MAX_SEGMENT_FRAMES - 78] = 0.01
    first, second = find_segments([(SPEECH, len(amplitudes))], amplitudes)
    assert (get_frame_range(first), get_frame_range(second)) == (
        (0, MAX_SEGMENT_FRAMES - 80),
        (MAX_SEGMENT_FRAMES - 80, len(amplitudes)),
    )


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from([OTHER, SPEECH, BURST]), st.integers(MIN_VOICED_FRAMES, 600)), max_size=6
    )
)
def test_each_voiced_frame_is_in_exactly_one_segment_at_its_own_time(runs):
    segments = find_segments(runs)
    frame_indices = [int(value) for segment in segments for value in segment.audio[::VAD_FRAME_SAMPLES]]
    classes = [frame_class for frame_class, frame_count in runs for _ in range(frame_count)]
    assert (
        frame_indices
        == sorted(set(frame_indices))
        == [frame for segment in segments for frame in range(*get_frame_range(segment))]
    )
    assert {frame for frame, frame_class in enumerate(classes) if frame_class != OTHER} <= set(frame_indices)
    assert all(len(segment.vad_probabilities) <= MAX_SEGMENT_FRAMES for segment in segments)


def test_faint_phrase_gets_the_level_of_a_loud_one():
    is_voiced = np.repeat([1, 0, 1], 10)
    probabilities = np.eye(3, dtype=np.float32)[np.where(is_voiced, SPEECH, OTHER)]
    audio = np.repeat(np.float32([0.5, 0, 0.001]), 10 * VAD_FRAME_SAMPLES)
    expected = np.repeat(is_voiced, VAD_FRAME_SAMPLES)
    np.testing.assert_allclose(Segment(0.0, audio, probabilities).equalize_phrases(), expected)
