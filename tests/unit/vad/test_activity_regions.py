import numpy as np
import pytest

from moodprint.vad.frame_classifier import (
    CLASSIFIER_FRAME_SECONDS,
    MARGIN_SECONDS,
    ActivityRegions,
    decode_activity_regions,
)

FRAME_PROBABILITIES = {".": [1, 0, 0], "s": [0, 1, 0], "b": [0, 0, 1], "?": [0.4, 0.6, 0], "~": [0, 0.4, 0.6]}


def decode_pattern(pattern):
    return decode_activity_regions(
        np.array([FRAME_PROBABILITIES[symbol] for symbol in pattern], np.float32),
        len(pattern) * CLASSIFIER_FRAME_SECONDS,
    )


def get_expected_span(start, end):
    return pytest.approx(
        (start * CLASSIFIER_FRAME_SECONDS - MARGIN_SECONDS, end * CLASSIFIER_FRAME_SECONDS + MARGIN_SECONDS)
    )


@pytest.mark.parametrize("pattern", ["........", "..????.."])
def test_no_regions_without_a_confident_voice_frame(pattern):
    assert decode_pattern(pattern) == ActivityRegions(None, [])


@pytest.mark.parametrize("pattern", ["ssssssbbssssss", "ssss~~~~~~ssss"])
def test_short_or_uncertain_burst_is_merged_into_speech(pattern):
    assert decode_pattern(pattern) == ActivityRegions((0, 14 * CLASSIFIER_FRAME_SECONDS), [])


def test_burst_inside_speech_leaves_the_speech_whole():
    assert decode_pattern("....ssssssbbbbbbssssss....") == ActivityRegions(
        get_expected_span(4, 22), [get_expected_span(10, 16)]
    )


def test_burst_at_the_edge_is_cut_from_the_speech():
    assert decode_pattern("....bbbbbb..ssssss....") == ActivityRegions(
        get_expected_span(12, 18), [get_expected_span(4, 10)]
    )


def test_bursts_without_speech_form_one_region():
    assert decode_pattern("....bbb..........bbsbb....") == ActivityRegions(None, [get_expected_span(4, 22)])
