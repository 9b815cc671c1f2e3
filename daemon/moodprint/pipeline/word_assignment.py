"""Joining words, frame classes and speaker changes by time."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from moodprint.asr.protocol import Word
from moodprint.audio.constants import (
    BURST,
    CLASSIFIER_FRAME_SECONDS,
    SPEECH,
    VAD_FRAME_SECONDS,
    Float32Array,
    Span,
)
from moodprint.audio.segment import OFFSET_THRESHOLD, TURN_PAUSE_FRAMES, Segment

CONFIDENT_WORD_THRESHOLD = 0.4
MIN_BURST_SECONDS = 0.3  # of what remains of a burst beside a word
PLACEHOLDER_FRAMES = 6
MAX_WORD_MARGIN_SECONDS = 0.5  # between a turn's ends and its first and last word
MAX_WORD_DELAY_SECONDS = 0.16  # of a word's start time; a sound that ends earlier is a breath or noise
TURN_MARGIN_SECONDS = 0.08
# How recognisers spell laughs, sighs and cheers. For these, the frame classifier decides.
NON_LEXICAL_PATTERN = re.compile(
    r"(h+[aeiou]+h*)+|[aeiou]+h+(huh|oh)?|h*m+(h+m+)?|u+[gm]+h*|[aeo]+w+|o{2,}|a{2,}|[a-z]"
    r"|ph?ew|whew|yeah|yay|hey|wow|whoa|wh?oo+(hoo+)?"
)


class TurnSpan(NamedTuple):
    """Times are seconds into the segment."""

    words: Sequence[Word]
    speech: Span  # the published times
    features: Span  # with the margins that the heads were trained on


def is_confident_word(word: Word) -> bool:
    letters = "".join(filter(str.isalnum, word.text)).lower()
    return word.confidence >= CONFIDENT_WORD_THRESHOLD and not NON_LEXICAL_PATTERN.fullmatch(letters)


def separate_words_and_bursts(
    words: Sequence[Word], bursts: Sequence[Span], frame_probabilities: Float32Array
) -> tuple[list[Word], list[Span]]:
    """A confident word is never part of a burst. Any other word within a burst is a spelling of the burst."""

    def is_burst_spelling(word: Word) -> bool:
        first_frame = min(int(word.start / CLASSIFIER_FRAME_SECONDS), len(frame_probabilities) - 1)
        totals = frame_probabilities[first_frame : int(word.end / CLASSIFIER_FRAME_SECONDS) + 1].sum(0)
        is_near_burst = any(
            start - MAX_WORD_MARGIN_SECONDS < word.end and word.start < end + MAX_WORD_MARGIN_SECONDS
            for start, end in bursts
        )
        return is_near_burst and totals[BURST] >= totals[SPEECH]

    spoken_words = [word for word in words if is_confident_word(word) or not is_burst_spelling(word)]
    remaining_bursts = []
    for start, end in bursts:
        # Of a burst that overlaps confident words, keep the longest part without any.
        inside = [word for word in words if is_confident_word(word) and start < word.end and word.start < end]
        gaps = zip(
            [start, *(word.end for word in inside)], [*(word.start for word in inside), end], strict=True
        )
        gap = max(gaps, key=lambda span: span[1] - span[0])
        burst_frames = frame_probabilities[
            round(gap[0] / CLASSIFIER_FRAME_SECONDS) : round(gap[1] / CLASSIFIER_FRAME_SECONDS)
        ]
        if not inside or burst_frames[:, BURST].sum() * CLASSIFIER_FRAME_SECONDS >= 2 * MIN_BURST_SECONDS:
            remaining_bursts.append(gap)
    return spoken_words, remaining_bursts


def create_placeholder_words(segment: Segment, speech: Span) -> list[Word]:
    """Return empty words over the voiced frames of `speech`, so that speech without text is divided alike."""
    frames = np.flatnonzero(segment.voice_probabilities > OFFSET_THRESHOLD)
    frames = frames[(frames * VAD_FRAME_SECONDS >= speech[0]) & (frames * VAD_FRAME_SECONDS < speech[1])]
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1)
    groups = [
        run[index : index + PLACEHOLDER_FRAMES]
        for run in runs
        for index in range(0, len(run), PLACEHOLDER_FRAMES)
    ]
    return [
        Word("", int(group[0]) * VAD_FRAME_SECONDS, int(group[-1] + 1) * VAD_FRAME_SECONDS, 0.0)
        for group in groups
    ]


def assign_words_to_turns(
    segment: Segment, words: Sequence[Word], detect_changes: Callable[[Sequence[Span]], list[int]]
) -> list[TurnSpan]:
    """Divide `words` at long pauses, and at the gaps whose indices `detect_changes` returns."""
    gaps = [(min(before.end, after.start), after.start) for before, after in pairwise(words)]
    boundaries = set()
    for start_frame, end_frame in segment.find_pauses():
        # The VAD locates a pause better than word times do, so it replaces the gap that it falls in.
        pause = start_frame * VAD_FRAME_SECONDS, end_frame * VAD_FRAME_SECONDS
        index = int(np.searchsorted([word.start for word in words], pause[0] + (pause[1] - pause[0]) / 4)) - 1
        if 0 <= index < len(gaps) and gaps[index][1] - pause[1] < MAX_WORD_MARGIN_SECONDS:
            gaps[index] = pause[0], min(pause[1], gaps[index][1])
            if end_frame - start_frame >= TURN_PAUSE_FRAMES:
                boundaries.add(index)
    indices = sorted(boundaries.union(detect_changes(gaps)))
    times = [0.0, *(sum(gaps[index]) / 2 for index in indices), segment.end - segment.start]
    word_ranges = pairwise([0, *(index + 1 for index in indices), len(words)])
    return [
        _build_turn_span(segment, words[first:end], limits)
        for (first, end), limits in zip(word_ranges, pairwise(times), strict=True)
    ]


def _build_turn_span(segment: Segment, words: Sequence[Word], limits: Span) -> TurnSpan:
    start = max(limits[0], words[0].start - MAX_WORD_MARGIN_SECONDS)
    end = min(limits[1], words[-1].end + MAX_WORD_MARGIN_SECONDS)
    part = segment.slice_without_pauses(round(start / VAD_FRAME_SECONDS), round(end / VAD_FRAME_SECONDS))
    speech_start, speech_end = _find_speech_span(segment, words, part.end - segment.start)
    speech_start = max(start, speech_start)
    speech_end = max(min(end, speech_end), speech_start + VAD_FRAME_SECONDS)
    features = min(part.start - segment.start, speech_start), max(part.end - segment.start, speech_end)
    return TurnSpan(words, (speech_start, speech_end), features)


def _find_speech_span(segment: Segment, words: Sequence[Word], latest_end: float) -> Span:
    """Word times are imprecise, so the VAD's speech frames give the ends. A part of each word is inside."""
    is_speech = segment.vad_probabilities[: round(latest_end / VAD_FRAME_SECONDS), SPEECH] > 0.5
    runs = np.flatnonzero(np.diff(np.pad(is_speech, 1))).reshape(-1, 2) * VAD_FRAME_SECONDS
    if not len(runs := runs[runs[:, 1] > words[0].start - MAX_WORD_DELAY_SECONDS]):
        return words[0].start, words[-1].end
    return (
        min(float(runs[0, 0]) - TURN_MARGIN_SECONDS, words[0].end - VAD_FRAME_SECONDS),
        max(float(runs[-1, 1]) + TURN_MARGIN_SECONDS, words[-1].start + CLASSIFIER_FRAME_SECONDS),
    )
