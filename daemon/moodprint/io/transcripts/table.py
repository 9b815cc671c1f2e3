"""Parsing a transcript in a CSV table, including the `csv` export."""

import re
import statistics
from itertools import pairwise

from moodprint.errors import MoodprintError
from moodprint.io.csv_reader import Row, parse_table
from moodprint.io.sanitize import unescape_cell
from moodprint.io.transcripts.speaker_label import TIME_PATTERN
from moodprint.io.transcripts.types import Transcript, TranscriptTurn

MAX_TIME_SECONDS = 7 * 86_400  # a larger value is a date
MAX_SECONDS_PER_WORD = 20  # in the median turn; a larger value means that the unit is not seconds

REQUIRED_COLUMNS = {
    "speaker": [
        "speaker name",
        "name",
        "who",
        "person",
        "participant",
        "character",
        "author",
        "speaker id",
        "role",
    ],
    "text": [
        "words",
        "utterance",
        "transcript",
        "message",
        "content",
        "sentence",
        "dialogue",
        "speech",
        "line",
    ],
}
OPTIONAL_COLUMNS = {
    "start": ["start time", "starttime", "begin", "start (s)", "start s", "start seconds"],
    "end": ["end time", "endtime", "stop", "end (s)", "end s", "end seconds"],
    "start_ms": ["start (ms)", "start [ms]", "start time (ms)", "begin (ms)"],
    "end_ms": ["end (ms)", "end [ms]", "end time (ms)"],
    "time": ["timestamp", "timecode"],
    "session": ["session id", "dialogue id", "conversation id"],
    "source": [],
}


def parse_transcript_table(text: str, source: str) -> list[Transcript] | None:
    """Return one transcript for each value of the `session` column, or None if `text` has no header row."""
    rows = parse_table(text, source, REQUIRED_COLUMNS, OPTIONAL_COLUMNS, free_text_column="text")
    if rows is None:
        return None
    transcripts: dict[str, Transcript] = {}
    session_id = ""
    for row in rows:
        session_id = row["session"] or session_id  # a merged cell has its value in the first row only
        if not row["text"]:
            continue
        session_source = unescape_cell(row["source"]) or f"{source}#{session_id}"
        turns = transcripts.setdefault(session_id, Transcript(session_source)).turns
        if not row["speaker"] and not turns:
            raise row.build_error("the first turn has no speaker")
        speaker = unescape_cell(row["speaker"]) or turns[-1].speaker
        turns.append(TranscriptTurn(speaker, unescape_cell(row["text"]), *parse_span(row)))
    if all(row["start"].isdigit() and ":" not in row["end"] for row in rows if row["text"]):
        for transcript in transcripts.values():
            _check_time_unit(transcript.turns, source)
    return list(transcripts.values())


def parse_span(row: Row) -> tuple[float | None, float | None]:
    """Return the start and the end that `row` gives, in seconds."""
    start, end = _parse_time(row, "start"), _parse_time(row, "end")
    if start is None and re.fullmatch(TIME_PATTERN, row["time"]):  # this column may hold dates or durations
        start = row.parse_seconds("time")
    if max(start or 0, end or 0) > MAX_TIME_SECONDS:
        raise row.build_error(
            "a time is more than a week; give seconds since the start or h:mm:ss, or name the columns "
            "start_ms and end_ms"
        )
    if start is not None and end is not None and end < start:
        raise row.build_error(f"end ({end:g}) is before start ({start:g})")
    return start, end


def _parse_time(row: Row, column: str) -> float | None:
    milliseconds = row.parse_seconds(f"{column}_ms")
    return row.parse_seconds(column) if milliseconds is None else milliseconds / 1000


def _check_time_unit(turns: list[TranscriptTurn], source: str) -> None:
    """Reject integer times that are implausible as seconds. They may be milliseconds, frames or samples."""
    seconds_per_word = [
        (end - turn.start) / len(turn.text.split())
        for turn, next_turn in pairwise([*turns, TranscriptTurn("", "")])
        if turn.start is not None and (end := turn.end or next_turn.start) is not None
    ]
    if seconds_per_word and (median := statistics.median(seconds_per_word)) > MAX_SECONDS_PER_WORD:
        raise MoodprintError(
            f"{source}: read as seconds, the times give {median:.0f} s per word; for milliseconds, name the "
            "columns start_ms and end_ms, and otherwise write the times as h:mm:ss"
        )
