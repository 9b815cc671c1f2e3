"""Parsing a script: `Name: words` lines with optional times."""

import re

from moodprint.io.csv_reader import CODE_FENCE, Row
from moodprint.io.transcripts.speaker_label import TIME_PATTERN, match_speaker_labels
from moodprint.io.transcripts.table import parse_span
from moodprint.io.transcripts.types import TranscriptTurn

_SPAN = rf"(?P<start>{TIME_PATTERN})(?:\s*(?:-->|->|[-–])\s*(?P<end>{TIME_PATTERN}))?"
_LINE_PREFIX_PATTERN = re.compile(rf"(?:[-*•>]\s+|\d+[.)]\s+)?(?:[\[(]?{_SPAN}[\])]?(?:[\s:–-]+|$))?")
_TEXT_PREFIX_PATTERN = re.compile(
    rf"(?:(?P<bracket>[\[(])|(?=\d+:\d\d:\d\d)){_SPAN}(?(bracket)[\])])(?:\s+|$)"
)


def parse_script(text: str, source: str) -> list[TranscriptTurn]:
    """A line without a label continues the previous turn. Before the first turn, it is a title."""
    lines = [line.strip() for line in text.split("\n")]
    prefixes = [_LINE_PREFIX_PATTERN.match(line) for line in lines]
    bodies = [line[prefix.end() :] if prefix else line for line, prefix in zip(lines, prefixes, strict=True)]
    turns: list[TranscriptTurn] = []
    turn_lines: list[list[str]] = []
    times: dict[str, str] = {}  # for the next turn
    for index, (prefix, body, label) in enumerate(
        zip(prefixes, bodies, match_speaker_labels(bodies), strict=True)
    ):
        if prefix and prefix["start"]:
            times = prefix.groupdict("")
        if body.isdigit() and "-->" in "".join(lines[index + 1 : index + 2]):
            continue  # a cue number
        if label:
            speaker, words = label.name, label.text
            if label.time:
                times = {"start": label.time}
            elif not times and (text_prefix := _TEXT_PREFIX_PATTERN.match(words)):
                times, words = text_prefix.groupdict(""), words[text_prefix.end() :]
        elif not turns or not body or body.startswith(CODE_FENCE):
            continue
        elif not times:
            turn_lines[-1].append(body)
            continue
        else:
            speaker, words = turns[-1].speaker, body
        turns.append(TranscriptTurn(speaker, "", *parse_span(Row(source, index + 1, times))))
        turn_lines.append([words])
        times = {}
    for turn, parts in zip(turns, turn_lines, strict=True):
        turn.text = " ".join(parts)
    return turns
