import pytest

from moodprint.events import Partial, Turn
from moodprint_training.asr import scoring


def test_wer_ignores_case_punctuation_and_the_grouping_of_digits():
    references = ["the code is seven zero zero two three", "thank you very much"]
    wer = scoring.compute_wer(references, ["The code is 700, 23.", "Thank you much"], ["en", "en"])
    assert wer == pytest.approx(100 / 12)


def test_words_are_labelled_except_numbers_and_fillers():
    assert scoring.label_words("it's in oregon", ["Um,", "it's", "on", "Oregon", "5"]) == [
        None,
        True,
        False,
        True,
        None,
    ]


def test_each_shown_word_counts_once():
    turn = Turn(0, 0, 2, "s1", "We plant trees.", "en", None, None)
    events = [Partial(0, 0, 1, "We planned"), Partial(0, 0, 2, "We plant"), turn]
    assert scoring.count_changed_words(events) == (1, 3)
