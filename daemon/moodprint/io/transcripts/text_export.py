"""Parsing the `text` export, without its emotion labels and footprints."""

import re

from moodprint.io.csv_reader import Row
from moodprint.io.transcripts.types import Transcript, TranscriptTurn

NO_SPEECH_NOTICE = "No speech was heard."
FOOTPRINT_HEADING = "Footprints (estimates of how each speaker came across, not of what they feel)"
FOOTPRINT_CHANGE_PREFIX = "> footprint on "

_TIME = r"\d+:\d\d(?::\d\d)?"
_HEADER_PATTERN = re.compile(
    rf"^(?P<source>\S.*) \({_TIME}\)\n\s*\n(?= *{_TIME}  \S|{re.escape(NO_SPEECH_NOTICE)})", re.MULTILINE
)
_ENTRY_PATTERN = re.compile(rf"(?P<start>{_TIME})\s+(?:(?P<name>.+?)(?: \([a-z]+\))?:(?: |$))?(?P<text>.*)")


def parse_text_export(text: str, source: str) -> list[Transcript] | None:
    """Return one transcript for each session, or None if `text` is not a `text` export."""
    if FOOTPRINT_HEADING not in text and FOOTPRINT_CHANGE_PREFIX not in text and NO_SPEECH_NOTICE not in text:
        return None
    preamble, *sections = _HEADER_PATTERN.split(text)
    transcripts = []
    for session_source, body in zip([source, *sections[::2]], [preamble, *sections[1::2]], strict=True):
        turns: list[TranscriptTurn] = []
        for line in map(str.strip, body.partition(FOOTPRINT_HEADING)[0].split("\n")):
            if entry := _ENTRY_PATTERN.fullmatch(line):
                if entry["name"]:  # otherwise a burst without a speaker
                    start = Row(source, 0, {"start": entry["start"]}).parse_seconds("start")
                    turns.append(TranscriptTurn(entry["name"], entry["text"], start))
            elif turns and not line.startswith((FOOTPRINT_CHANGE_PREFIX, NO_SPEECH_NOTICE)):
                turns[-1].text += f" {line}"
        transcripts.append(Transcript(session_source, turns))
    return transcripts
