"""Recognising a speaker label, such as `Ann:`, `**Ann** (0:12):` or `[SPEAKER_00]:`, in a line."""

import re
from collections import Counter
from typing import NamedTuple

from moodprint.io.csv_reader import normalize_keyword

TIME_PATTERN = r"\d{1,3}(?::\d\d){1,2}(?:[.,]\d+)?"
MAX_NAME_WORDS = 5
METADATA_KEYS = {  # these precede the turns in minutes, in the same form as a label
    *("attendees", "date", "duration", "kind", "language", "location", "meeting", "participants", "present"),
    *("recorded", "source", "speakers", "subject", "time", "title", "topic", "transcript"),
}

_LABEL_PATTERN = re.compile(
    rf"""
    (?P<bold>\*\*|__|) (?P<bracket>\[)? (?P<name>[^:：()\[\]!?"<>]{{1,60}}?) (?(bracket)\]) (?P=bold)? \s*
    (?:[\[(]?(?P<time>{TIME_PATTERN})[\])]?\s*)?
    (?:\([^()]{{0,40}}\)\s*)?                               # a stage direction or an emotion
    (?:(?P<colon>[:：])(?!//)(?!(?<=\d:)\d) | (?(time)$|(?!)))  # not the colon of a URL or a time
    (?P=bold)? \s* (?P<text>.*)
    """,
    re.VERBOSE,
)


class LabeledLine(NamedTuple):
    name: str
    time: str | None
    text: str


def match_speaker_labels(lines: list[str]) -> list[LabeledLine | None]:
    """Return the label of each line, if it has one. A name that recurs in `lines` is always accepted."""
    matches = [_LABEL_PATTERN.fullmatch(line) for line in lines]
    # Some tools write "Ann  0:05" above each turn. If most labels have a colon, such a line is text.
    if sum(1 if match["colon"] else -1 for match in matches if match) >= 0:
        matches = [match if match and match["colon"] else None for match in matches]
    name_counts = Counter(normalize_keyword(match["name"]) for match in matches if match)
    labels: list[LabeledLine | None] = []
    is_first = True
    for match in matches:
        if match and _is_name(match["name"], name_counts[normalize_keyword(match["name"])], is_first):
            labels.append(LabeledLine(match["name"], match["time"], match["text"]))
            is_first = False
        else:
            labels.append(None)
    return labels


def _is_name(candidate: str, occurrence_count: int, is_first: bool) -> bool:
    """Distinguish "Dr. Ann van Dyk:" from "Here is the thing:" and "Date:"."""
    words = candidate.split()
    is_metadata = is_first and occurrence_count == 1 and normalize_keyword(candidate) in METADATA_KEYS
    if not words or candidate.startswith("#") or is_metadata:
        return False
    return (
        occurrence_count > 1
        or len(words) == 1
        or (len(words) <= MAX_NAME_WORDS and not words[-1].islower())
        or (len(words) == 2 and candidate.islower())
    )
