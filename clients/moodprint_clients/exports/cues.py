"""Segmenting turns into subtitle cues that are timed to their words."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from moodprint.events import Burst, Turn
from moodprint.io.sanitize import normalize_text
from moodprint.sessions.session_reader import Session
from moodprint_clients.exports.line_breaking import (
    CLAUSE_ENDINGS,
    MAX_LINE_CHARACTERS,
    SENTENCE_ENDINGS,
    break_lines,
    split_word,
)
from moodprint_clients.exports.word_timing import MIN_WORD_SECONDS, estimate_word_spans, get_word_spans
from moodprint_clients.looks import evident
from moodprint_clients.text import format_caption

MAX_CUE_SECONDS = 7.0
MIN_CUE_SECONDS = 1.0  # a shorter cue is extended to this, or until the next cue
MIN_BURST_CUE_SECONDS = 0.3
MAX_NAME_CHARACTERS = 20
MAX_EMOTION_CHARACTERS = 16
HOLD_SECONDS = 1.5  # before a pause, a cue ends this long after its last word begins
HOLD_SECONDS_PER_CHARACTER = 0.1
SENTENCE_BREAK_COST, CLAUSE_BREAK_COST, WORD_BREAK_COST = 0.0, 0.4, 1.0
PAUSE_BREAK_COST = -1.0  # without a break, the later words would appear long before they are spoken


class TimedText(NamedTuple):
    text: str  # a word with its leading space, or a later part of a word
    start: float
    end: float


@dataclass
class Cue:
    start: float
    end: float
    lines: list[str]
    name: str | None


def build_cues(session: Session, is_plain: bool = False) -> list[Cue]:
    """Return cues in order of start. Only simultaneous speech overlaps. `is_plain` keeps only the words."""
    speech_cues: list[Cue] = []
    burst_cues: list[Cue] = []
    for event, name, _ in session.iter_entries():
        if not is_plain:
            cues = speech_cues if isinstance(event, Turn) else burst_cues
            cues += _segment_event(event, name, _format_label(event, name))
        elif isinstance(event, Turn) and event.text:
            speech_cues += _segment_event(event, None, "")
    speech_cues.sort(key=lambda cue: cue.start)
    cues = sorted([*speech_cues, *_fit_between(burst_cues, speech_cues)], key=lambda cue: cue.start)
    for cue, next_start in zip(cues, [*(cue.start for cue in cues[1:]), session.duration], strict=False):
        cue.end = max(cue.end, min(cue.start + MIN_CUE_SECONDS, next_start))
    return cues


def _fit_between(burst_cues: list[Cue], speech_cues: list[Cue]) -> Iterator[Cue]:
    """Trim each burst cue to the longest pause in the speech that it overlaps. Drop it if too short."""
    pause_starts = list(accumulate((cue.end for cue in speech_cues), max, initial=0.0))
    pause_ends = [*(cue.start for cue in speech_cues), math.inf]
    for cue in burst_cues:
        pause_indices = range(bisect_right(pause_ends, cue.start), bisect_right(pause_ends, cue.end) + 1)
        spans = (
            (max(cue.start, pause_starts[index]), min(cue.end, pause_ends[index])) for index in pause_indices
        )
        start, end = max(spans, key=lambda span: span[1] - span[0])
        if end - start >= min(MIN_BURST_CUE_SECONDS, cue.end - cue.start):
            yield Cue(start, end, cue.lines, cue.name)


def _segment_event(event: Turn | Burst, name: str | None, label: str) -> Iterator[Cue]:
    parts = _split_caption(event)
    for first_index, end_index in pairwise(_find_cue_boundaries(parts, len(label))):
        texts = [part.text for part in parts[first_index:end_index]]
        lines = break_lines([label, *texts] if label and not first_index else texts)
        yield Cue(parts[first_index].start, parts[end_index - 1].end, lines, name)


def _find_cue_boundaries(parts: list[TimedText], label_length: int) -> list[int]:
    """Return indices into `parts`, by dynamic programming: few, balanced cues that end at clauses."""
    # For each prefix of `parts`: its minimum cost, and the index at which its last cue begins.
    best = [(0.0, 0)] + [(math.inf, 0)] * len(parts)
    break_costs = [*map(_compute_break_cost, parts, parts[1:], strict=False), SENTENCE_BREAK_COST]
    for first_index in range(len(parts)):
        closed_length, open_length = 0, 0 if first_index else label_length  # of the cue's two lines
        for last_index in range(first_index, len(parts)):
            text = parts[last_index].text
            if open_length and open_length + len(text) > MAX_LINE_CHARACTERS:
                if closed_length:
                    break
                closed_length, open_length = open_length, 0
            open_length += len(text) if open_length else len(text.lstrip())
            if (
                last_index > first_index
                and parts[last_index].end - parts[first_index].start > MAX_CUE_SECONDS
            ):
                break
            unused_fraction = 1 - (closed_length + open_length) / (2 * MAX_LINE_CHARACTERS)
            cost = best[first_index][0] + 1 + unused_fraction**2 + break_costs[last_index]
            best[last_index + 1] = min(best[last_index + 1], (cost, first_index))
    boundaries = [len(parts)]
    while boundaries[-1]:
        boundaries.append(best[boundaries[-1]][1])
    return boundaries[::-1]


def _compute_break_cost(part: TimedText, next_part: TimedText) -> float:
    if part.text.endswith(SENTENCE_ENDINGS):
        return SENTENCE_BREAK_COST
    if next_part.start > part.end + MIN_WORD_SECONDS:
        return PAUSE_BREAK_COST
    return CLAUSE_BREAK_COST if part.text.endswith(CLAUSE_ENDINGS) else WORD_BREAK_COST


def _format_label(event: Turn | Burst, name: str | None) -> str:
    """Return the prefix of the event's first cue, such as "Ann (happy):"."""
    name = normalize_text(name or "")
    if len(name) > MAX_NAME_CHARACTERS:
        name = name[: MAX_NAME_CHARACTERS - 1] + "…"
    emotion = evident(event.emotion)
    label = " ".join(
        filter(None, [name, emotion and f"({normalize_text(emotion)[:MAX_EMOTION_CHARACTERS]})"])
    )
    return f"{label}:" if name else label


def _split_caption(event: Turn | Burst) -> list[TimedText]:
    words = format_caption(event).split() or ["[speaks]"]
    measured_spans = get_word_spans(event) if isinstance(event, Turn) else None
    spans = (
        measured_spans
        if measured_spans and len(measured_spans) == len(words)
        else estimate_word_spans(event, words)
    )
    parts = []
    for word, (word_start, word_end) in zip(words, spans, strict=True):
        start = word_start
        for index, text in enumerate(split_word(word)):
            duration = (word_end - word_start) * len(text) / len(word)
            hold_seconds = (
                HOLD_SECONDS + HOLD_SECONDS_PER_CHARACTER * len(text) if spans is measured_spans else math.inf
            )
            parts.append(
                TimedText(
                    text if index else f" {text}", start, start + min(duration, hold_seconds, MAX_CUE_SECONDS)
                )
            )
            start += duration
    return parts
