from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodprint.asr.protocol import Word
from moodprint.audio.constants import BURST, OTHER, SPEECH, VAD_FRAME_SAMPLES, VAD_FRAME_SECONDS
from moodprint.audio.segment import Segment
from moodprint.pipeline.word_assignment import (
    assign_words_to_turns,
    create_placeholder_words,
    separate_words_and_bursts,
)


def make_probabilities(*runs):
    return np.eye(3, dtype=np.float32)[[frame_class for frame_class, count in runs for _ in range(count)]]


def make_segment(*runs):
    probabilities = make_probabilities(*runs)
    return Segment(100.0, np.zeros(len(probabilities) * VAD_FRAME_SAMPLES, np.float32), probabilities)


@pytest.mark.parametrize(
    ("text", "confidence", "is_word"),
    [
        ("Street.", 0.9, True),
        ("two", 0.6, True),
        ("Street.", 0.2, False),
        ("Haha!", 0.99, False),
        ("Oh.", 0.99, False),
        ("Yeah.", 0.9, False),
    ],
)
def test_confident_word_is_never_a_burst(text, confidence, is_word):
    word = Word(text, 0.2, 0.7, confidence)
    result = separate_words_and_bursts([word], [(0.0, 0.96)], make_probabilities((BURST, 12)))
    assert result == (([word], []) if is_word else ([], [(0.0, 0.96)]))


def test_long_burst_is_trimmed_to_exclude_a_word():
    word = Word("Great", 0.0, 0.4, 0.9)
    assert separate_words_and_bursts([word], [(0.0, 2.0)], make_probabilities((BURST, 25))) == (
        [word],
        [(0.4, 2.0)],
    )


def test_long_pause_ends_a_turn_and_belongs_to_neither():
    segment = make_segment((SPEECH, 25), (OTHER, 25), (SPEECH, 25))
    words = [Word("one", 0.0, 0.9, 0.9), Word("two", 2.0, 2.9, 0.9)]
    first, second = assign_words_to_turns(segment, words, lambda gaps: [])
    assert (first.words, second.words) == (words[:1], words[1:])
    assert (*first.speech, *second.speech) == pytest.approx((0, 1, 2, 3), abs=0.15)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    runs=st.lists(st.tuples(st.integers(3, 40), st.integers(0, 25)), min_size=1, max_size=8), data=st.data()
)
def test_turns_partition_the_words_and_never_cut_one(runs, data):
    segment = make_segment(*(run for speech, pause in runs for run in ((SPEECH, speech), (OTHER, pause))))
    words = create_placeholder_words(segment, (0.0, np.inf))
    changes = data.draw(st.sets(st.integers(0, len(words)))) & set(range(len(words) - 1))
    turns = assign_words_to_turns(segment, words, lambda gaps: sorted(changes))
    assert [word for turn in turns for word in turn.words] == words
    assert {words[index] for index in changes} <= {turn.words[-1] for turn in turns}
    for turn in turns:
        assert turn.speech[0] <= turn.words[0].start + 1e-6
        assert turn.speech[1] >= turn.words[-1].end - VAD_FRAME_SECONDS
    assert all(before.speech[1] <= after.speech[0] + VAD_FRAME_SECONDS for before, after in pairwise(turns))


def test_turn_starts_with_its_first_word_and_not_with_an_earlier_noise():
    segment = make_segment((SPEECH, 2), (OTHER, 8), (SPEECH, 30))
    (turn,) = assign_words_to_turns(segment, [Word("late", 0.48, 1.6, 0.9)], lambda gaps: [])
    assert turn.speech[0] == pytest.approx(0.32)
    (turn,) = assign_words_to_turns(segment, [Word("later", 0.8, 1.6, 0.9)], lambda gaps: [])
    assert turn.speech[0] == pytest.approx(0.32)
