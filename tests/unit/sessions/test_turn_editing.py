import random

import pytest
from msgspec import structs

from moodprint.events import Prosody, Turn
from moodprint.sessions.turn_editing import join_turns, replace_words, split_turn
from tests.support.logs import make_emotion

TURN = Turn(
    *(0, 1.0, 5.0, "s1", "we sell see shells", "en", make_emotion("neutral"), None),
    word_starts=[1.0, 2.0, 3.0, 4.0],
    word_confidences=[0.9, 0.8, 0.3, 0.4],
    prosody=Prosody(1.0, 2.0, 60.0, [3]),
)


@pytest.mark.parametrize(
    ("start_index", "end_index", "text", "expected_starts", "expected_confidences", "expected_emphasis"),
    [
        (2, 3, "sea", [1, 2, 3, 4], [0.9, 0.8, 1, 0.4], [3]),
        (2, 4, "seashells", [1, 2, 3], [0.9, 0.8, 1], []),
        (2, 2, "the", [1, 2, 2.5, 3, 4], [0.9, 0.8, 1, 0.3, 0.4], [4]),
        (0, 1, "", [2, 3, 4], [0.8, 0.3, 0.4], [2]),
        (0, 4, "sell see shells now", [2, 3, 4, 4.5], [1, 1, 1, 1], [2]),
    ],
)
def test_replacing_words_keeps_the_other_words_data(
    start_index, end_index, text, expected_starts, expected_confidences, expected_emphasis
):
    turn = structs.replace(TURN, **replace_words(TURN, start_index, end_index, text.split()))
    assert (turn.word_starts, turn.word_confidences) == (expected_starts, expected_confidences)
    assert turn.prosody == Prosody(1.0, 2.0, 15.0 * len(expected_starts), expected_emphasis)


@pytest.mark.parametrize("word_index", [1, 2, 3])
def test_joining_reverts_a_split(word_index):
    first, second = (structs.replace(TURN, **fields) for fields in split_turn(TURN, word_index))
    assert first.end == second.start == TURN.word_starts[word_index]
    assert structs.replace(first, **join_turns(first, second)) == TURN


def test_turn_without_word_times_is_split_in_proportion_and_gets_none():
    turn = structs.replace(TURN, word_starts=[], word_confidences=[], prosody=None)
    assert split_turn(turn, 1) == ({"text": "we", "end": 2.0}, {"text": "sell see shells", "start": 2.0})


def test_random_replacements_keep_word_starts_sorted_and_inside_the_turn():
    rng, turn = random.Random(0), TURN
    for _ in range(500):
        words = turn.text.split()
        start_index, end_index = sorted(rng.choices(range(len(words) + 1), k=2))
        new_words = rng.choices("abc", k=rng.randint(1, 4))
        turn = structs.replace(turn, **replace_words(turn, start_index, end_index, new_words))
        assert turn.text.split() == words[:start_index] + new_words + words[end_index:]
        assert len(turn.word_starts) == len(turn.word_confidences) == len(turn.text.split())
        assert [turn.start, *turn.word_starts, turn.end] == sorted([turn.start, *turn.word_starts, turn.end])
