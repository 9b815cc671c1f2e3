"""Timing a user's transcript by aligning its words with the recognised words."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from moodprint.events import Turn
from moodprint.io.transcripts.types import SECONDS_PER_WORD, TranscriptTurn

TIME_TOLERANCE_SECONDS = 1.0  # transcripts often give whole seconds
MIN_MATCH_RATE = 0.3  # of the words; a lower rate means that the text or its times do not fit the audio
MIN_TURN_SECONDS = 0.2


class RecognizedWord(NamedTuple):
    start: float
    end: float
    token: str


class AlignedTurn(NamedTuple):
    speaker: str
    text: str
    start: float
    end: float
    word_starts: list[float]  # empty if too few words match
    match_count: int


def extract_words(turns: Sequence[Turn]) -> list[RecognizedWord]:
    """Return the timed words of `turns`, in order of start."""
    return sorted(
        RecognizedWord(start, end, _normalize_word(word))
        for turn in turns
        for word, (start, end) in zip(
            turn.text.split(), pairwise([*turn.word_starts, turn.end]), strict=False
        )
    )


def align_turns(turns: list[TranscriptTurn], words: list[RecognizedWord]) -> list[AlignedTurn] | None:
    """Return `turns` in order of start, with missing times filled in. Given times are kept.

    Return None if a start is missing and the words match too little to estimate it.
    """
    if any(turn.start is None for turn in turns):
        indices, match_count = _align_words([turn.text for turn in turns], words)
        if match_count < MIN_MATCH_RATE * len(indices):
            return None
        turns = list(_estimate_spans(turns, _fill_gaps(indices, len(words)), words))
    turns = sorted(turns, key=lambda turn: turn.start or 0.0)
    turn_starts = [turn.start or 0.0 for turn in turns]
    word_starts = [word.start for word in words]
    aligned_turns = []
    for turn, start in zip(turns, turn_starts, strict=True):
        next_index = bisect_left(turn_starts, start + MIN_TURN_SECONDS)
        next_start = turn_starts[next_index] if next_index < len(turns) else math.inf
        search_end = (turn.end or next_start) + TIME_TOLERANCE_SECONDS
        first_index = bisect_left(word_starts, start - TIME_TOLERANCE_SECONDS)
        aligned_turns.append(
            _align_turn(turn, next_start, words[first_index : bisect_left(word_starts, search_end)])
        )
    return aligned_turns


def _align_turn(turn: TranscriptTurn, next_start: float, words: list[RecognizedWord]) -> AlignedTurn:
    start, tokens = turn.start or 0.0, turn.text.split()
    indices, match_count = _align_words([turn.text], words)
    anchors = {position: words[index] for position, index in enumerate(indices) if index is not None}
    if match_count < MIN_MATCH_RATE * len(tokens):
        anchors = {}
    last_position = max(anchors, default=-1)
    estimated_end = (anchors[last_position].end if anchors else start) + SECONDS_PER_WORD * (
        len(tokens) - 1 - last_position
    )
    end = turn.end or min(estimated_end, next_start + TIME_TOLERANCE_SECONDS * bool(anchors))
    end = end if end > start else start + MIN_TURN_SECONDS
    times = {-1: start} | {position: word.start for position, word in anchors.items()} | {len(tokens): end}
    word_starts = np.interp(range(len(tokens)), list(times), np.clip(list(times.values()), start, end))
    return AlignedTurn(
        turn.speaker,
        turn.text,
        start,
        end,
        word_starts.tolist() if anchors else [start] * (len(tokens) == 1),
        match_count,
    )


def _estimate_spans(
    turns: list[TranscriptTurn], indices: list[int | None], words: list[RecognizedWord]
) -> Iterator[TranscriptTurn]:
    """Give each turn without a start the span of its aligned words, or else an interpolated one."""
    anchors = {position: words[index] for position, index in enumerate(indices) if index is not None}
    interpolated_starts = np.interp(
        range(len(indices)), list(anchors), [word.start for word in anchors.values()]
    )
    offsets = accumulate((len(turn.text.split()) for turn in turns), initial=0)
    for turn, positions in zip(turns, (range(*pair) for pair in pairwise(offsets)), strict=True):
        turn_words = [anchors[position] for position in positions if position in anchors]
        if turn.start is not None:
            yield turn
        elif turn_words:
            yield TranscriptTurn(turn.speaker, turn.text, turn_words[0].start, turn_words[-1].end)
        else:
            yield TranscriptTurn(turn.speaker, turn.text, float(interpolated_starts[positions[0]]))


def _fill_gaps(indices: list[int | None], word_count: int) -> list[int | None]:
    """Give the words that are still unaligned the free indices between their aligned neighbours, in order."""
    filled_indices = list(indices)
    anchors = [(position, index) for position, index in enumerate(indices) if index is not None]
    first_position, first_index = anchors[0]
    anchors = [(-1, max(0, first_index - first_position) - 1), *anchors, (len(indices), word_count)]
    for (position, index), (next_position, next_index) in pairwise(anchors):
        count = min(next_position - position, next_index - index) - 1
        filled_indices[position + 1 : position + 1 + count] = range(index + 1, index + 1 + count)
    return filled_indices


def _align_words(texts: list[str], words: list[RecognizedWord]) -> tuple[list[int | None], int]:
    """Return the index in `words` (or None) of each word of `texts`, and the number of exact matches.

    A word without a match takes the free index beside that of its neighbour in the same text.
    """
    tokens = [_normalize_word(word) for text in texts for word in text.split()]
    text_indices = [index for index, text in enumerate(texts) for _ in text.split()]
    indices: list[int | None] = [None] * len(tokens)
    for block in Levenshtein.opcodes(tokens, [word.token for word in words]).as_matching_blocks():
        indices[block.a : block.a + block.size] = range(block.b, block.b + block.size)
    used_indices = {index for index in indices if index is not None}
    match_count = len(used_indices)
    for step in (1, -1):
        for neighbor, position in pairwise(range(len(tokens))[::step]):
            neighbor_index = indices[neighbor]
            if (
                indices[position] is not None
                or neighbor_index is None
                or text_indices[neighbor] != text_indices[position]
            ):
                continue
            if 0 <= (index := neighbor_index + step) < len(words) and index not in used_indices:
                earlier, later = sorted([words[neighbor_index], words[index]])
                if later.start - earlier.end < TIME_TOLERANCE_SECONDS:
                    indices[position] = index
                    used_indices.add(index)
    return indices, match_count


def _normalize_word(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))
