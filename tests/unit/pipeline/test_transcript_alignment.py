import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodprint.io.transcripts.types import TranscriptTurn
from moodprint.pipeline.transcript_alignment import RecognizedWord, align_turns

TOKENS = ["we", "got", "the", "grand", "when", "do", "we", "start"]
STARTS = [1.0, 1.5, 2.0, 2.5, 6.0, 6.5, 7.0, 7.5]
WORDS = [RecognizedWord(start, start + 0.5, token) for start, token in zip(STARTS, TOKENS, strict=True)]
FIRST_TEXT, SECOND_TEXT = "We got the grant!", "When do we start?"


@pytest.mark.parametrize(
    ("first_times", "second_times"),
    [((), ()), ((1,), (6,)), ((1, 3), (6, 8))],
    ids=["none", "starts", "both"],
)
def test_missing_times_come_from_recognized_words(first_times, second_times):
    turns = [
        TranscriptTurn("Ann", FIRST_TEXT, *first_times),
        TranscriptTurn("Ben", SECOND_TEXT, *second_times),
    ]
    assert [(turn.start, turn.end, turn.word_starts) for turn in align_turns(turns, WORDS)] == [
        (1, 3, STARTS[:4]),
        (6, 8, STARTS[4:]),
    ]


def test_unrecognized_turn_is_placed_between_its_neighbors():
    turns = [
        TranscriptTurn("Ann", FIRST_TEXT),
        TranscriptTurn("Ben", "Oh"),
        TranscriptTurn("Ann", SECOND_TEXT),
    ]
    _, turn, _ = align_turns(turns, WORDS)
    assert (turn.text, turn.word_starts) == ("Oh", [turn.start]) and 3 <= turn.start < turn.end <= 6


def test_unrelated_text_without_times_is_rejected():
    assert align_turns([TranscriptTurn("Ann", "Something else entirely")], WORDS) is None


@settings(derandomize=True)
@given(
    st.lists(
        st.tuples(
            st.lists(st.sampled_from([*TOKENS, "x"]), min_size=1, max_size=6), st.none() | st.floats(0, 10)
        ),
        min_size=1,
        max_size=5,
    )
)
def test_aligned_turns_are_ordered_and_contain_their_words(items):
    turns = [TranscriptTurn("Ann", " ".join(tokens), start) for tokens, start in items]
    if (aligned_turns := align_turns(turns, WORDS)) is None:
        assert any(turn.start is None for turn in turns)
        return
    assert sorted(turn.text for turn in aligned_turns) == sorted(turn.text for turn in turns)
    assert aligned_turns == sorted(aligned_turns, key=lambda turn: turn.start)
    for turn in aligned_turns:
        times = [turn.start, *turn.word_starts, turn.end]
        assert turn.start < turn.end and times == sorted(times)
        assert len(turn.word_starts) in (0, len(turn.text.split()))
