from itertools import combinations_with_replacement

import numpy as np
import pytest

from moodprint.asr.protocol import Word, find_untranscribed_speech
from moodprint.asr.whisper import align_monotonic, apply_spellings, is_repetition_loop


def make_words(text):
    return [Word(word, index, index + 1, 0.9) for index, word in enumerate(text.split())]


@pytest.mark.parametrize("seed", range(10))
def test_alignment_is_the_best_monotonic_path(seed):
    attention = np.random.default_rng(seed).random((4, 7), np.float32)
    expected = max(
        combinations_with_replacement(range(7), 4), key=lambda path: attention[range(4), path].sum()
    )
    assert align_monotonic(attention) == list(expected)


def test_repetition_is_a_loop_only_if_attention_does_not_advance():
    tokens = [9, 1, 2, 3, 4, 1, 2, 3, 4]
    assert is_repetition_loop(tokens, [0, 10, 20, 30, 40, 10, 20, 30, 40])
    assert not is_repetition_loop(tokens, [0, 10, 20, 30, 40, 50, 60, 70, 80])
    assert not is_repetition_loop([9, 1, 2, 3, 4, 5, 6, 7, 8], [40] * 9)


@pytest.mark.parametrize(
    ("prompted", "expected"),
    [
        ("ask Siobhan about the new server today", "ask Siobhan about the new server today"),
        ("ask Siobhan about", "ask Siobhan about the new server today"),
        ("ask Siobhan", "ask she von about the new server today"),
        ("ask she von about a new serve today", "ask she von about the new server today"),
        ("Siobhan ask she von about the new server today", "ask she von about the new server today"),
    ],
)
def test_prompted_spellings_replace_words_and_never_remove_or_add_speech(prompted, expected):
    words = apply_spellings(
        make_words("ask she von about the new server today"), make_words(prompted), ["Siobhan"]
    )
    assert " ".join(word.text for word in words) == expected


def test_untranscribed_speech_excludes_silence_and_the_margins_of_words():
    probabilities = np.r_[np.ones(25), np.zeros(5)].astype(np.float32)
    assert np.flatnonzero(find_untranscribed_speech([(0.0, 0.8)], probabilities)).tolist() == list(
        range(14, 25)
    )
