"""The start and end of each word. The log has only starts, so a word ends where the next one begins."""

from itertools import accumulate, pairwise

from moodprint.audio.constants import Span
from moodprint.events import Burst, Turn

MIN_WORD_SECONDS = 0.05
MAX_FIRST_WORD_DELAY_SECONDS = 1.0  # a turn begins with a word, so a longer delay means a failed alignment


def get_word_spans(turn: Turn) -> list[Span] | None:
    """Return increasing spans within the turn, or None if it has no valid word times."""
    starts = turn.word_starts
    max_delay = min(MAX_FIRST_WORD_DELAY_SECONDS, (turn.end - turn.start) / 2)
    if not starts or len(starts) != len(turn.text.split()) or starts[0] - turn.start >= max_delay:
        return None
    return _build_spans(turn, starts)


def estimate_word_spans(event: Turn | Burst, words: list[str]) -> list[Span]:
    """Divide the event's duration among `words` in proportion to their lengths."""
    *offsets, total = accumulate((len(word) + 1 for word in words), initial=0)
    return _build_spans(
        event, [event.start + (event.end - event.start) * offset / total for offset in offsets]
    )


def _build_spans(event: Turn | Burst, starts: list[float]) -> list[Span]:
    """Give every word a positive duration within the event, even if several have the same start."""
    min_duration = min(MIN_WORD_SECONDS, (event.end - event.start) / len(starts))
    max_start = event.end - min_duration * len(starts)
    shifted_starts = (
        min(max(start - min_duration * index, event.start), max_start)
        for index, start in enumerate([*starts, event.end])
    )
    return list(
        pairwise(start + min_duration * index for index, start in enumerate(accumulate(shifted_starts, max)))
    )
