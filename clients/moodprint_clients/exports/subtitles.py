"""SRT and WebVTT."""

import html
import re
from collections.abc import Iterator

from moodprint.io.sanitize import remove_control_characters
from moodprint.sessions.session_reader import Session
from moodprint_clients.exports.cues import MAX_CUE_SECONDS, Cue, build_cues

# SRT has no escapes, and players interpret <tags>, {\overrides}, \N and entities. Homoglyphs are only text.
SRT_HOMOGLYPHS = str.maketrans("<>{}\\", "‹›｛｝＼")
ENTITY_PATTERN = re.compile(r"&(?=#?\w+;)")


def format_srt(session: Session, is_plain: bool) -> Iterator[str]:
    for cue_number, cue in enumerate(build_cues(session, is_plain), 1):
        text = ENTITY_PATTERN.sub("＆", "\n".join(cue.lines).translate(SRT_HOMOGLYPHS))
        yield f"{cue_number}\n{_format_timing(cue, ',')}\n{text}\n\n"


def format_vtt(session: Session, is_plain: bool) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for cue in build_cues(session, is_plain):
        voice_tag = f"<v {html.escape(remove_control_characters(cue.name), quote=False)}>" if cue.name else ""
        text = html.escape("\n".join(cue.lines), quote=False)
        yield f"{_format_timing(cue, '.')}\n{voice_tag}{text}\n\n"


def _format_timing(cue: Cue, decimal_separator: str) -> str:
    start_ms = round(cue.start * 1000)
    end_ms = min(max(round(cue.end * 1000), start_ms + 1), start_ms + round(MAX_CUE_SECONDS * 1000))
    return " --> ".join(
        f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{decimal_separator}{ms % 1000:03}"
        for ms in (start_ms, end_ms)
    )
