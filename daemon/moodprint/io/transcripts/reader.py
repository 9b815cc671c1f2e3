"""Detecting the format of a transcript file, and normalising its turns."""

import os
import re
from pathlib import Path

from moodprint.errors import MoodprintError
from moodprint.io.csv_reader import normalize_keyword, read_text
from moodprint.io.sanitize import decode_path, normalize_text, remove_control_characters
from moodprint.io.transcripts.script import parse_script
from moodprint.io.transcripts.subtitles import detect_subtitle_format, parse_subtitles
from moodprint.io.transcripts.table import parse_transcript_table
from moodprint.io.transcripts.text_export import parse_text_export
from moodprint.io.transcripts.types import Transcript, TranscriptTurn

MAX_FILE_BYTES = 50 << 20  # so that a recording passed by mistake is rejected before it is read
SECONDS_PER_DAY = 86_400

# The name of each format that would be misread as a script, with its suffixes and its signature.
UNSUPPORTED_FORMATS = {
    "CHAT": (".cha", r"@(?:UTF8|Begin)\b|\*[A-Z0-9]+:\t"),
    "Praat TextGrid": (".textgrid", r'File type = "ooTextFile'),
    "SubStation Alpha": (".ass .ssa", r"\[Script Info\]"),
    "RTF": (".rtf", r"\{\\rtf"),
    "JSON": (".json .jsonl", r'\[?\s*\{\s*"'),
    "HTML": (".html .htm", r"(?i:<!doctype html|<html)"),
    "ELAN": (".eaf", r"<\?xml[^>]*>\s*<ANNOTATION_DOCUMENT"),
    "XML": (".xml .ttml .dfxp .trs .exb", r"<\?xml|<tt\b"),
    "NIST RTTM, STM or CTM": (".rttm .stm .ctm", r"SPEAKER \S+ \d+ [\d.]+ [\d.]+ <NA>"),
    "PDF": (".pdf", r"%PDF-"),
    "a word processor format": (".doc .docx .odt .pages", ""),
    "a spreadsheet format": (".xls .xlsx .ods .numbers", ""),
}
_ANNOTATION_PATTERN = re.compile(r"\[[^\[\]]*\]")  # a turn such as "[laughs]" or "[Music]" is not speech


def read_transcripts(path: str | os.PathLike[str]) -> list[Transcript]:
    """Return the conversations in a file ("-" is standard input), each with its turns in file order.

    Raises `MoodprintError` if there is none, or if the format is unsupported or ambiguous.
    """
    source = os.fspath(path)
    suffix = Path(source).suffix.lower()
    _check_format(source, suffix, "")
    if Path(path).is_file() and Path(path).stat().st_size > MAX_FILE_BYTES:
        raise MoodprintError(f"{source}: too large for a transcript; the limit is {MAX_FILE_BYTES >> 20} MB")
    lines = read_text(path).replace("\N{NO-BREAK SPACE}", " ").split("\n")
    text = "\n".join("\t".join(map(remove_control_characters, line.split("\t"))) for line in lines)
    if not text.strip():
        raise MoodprintError(f"{source}: the file is empty")
    _check_format(source, "", text.lstrip())
    transcripts = _parse_text(text, source, suffix)
    for transcript in transcripts:
        transcript.turns = _normalize_turns(transcript.turns)
    transcripts = [transcript for transcript in transcripts if transcript.turns]
    if not transcripts:
        raise MoodprintError(
            f"{source}: no turns found; write `Name: words`, or CSV with speaker and text columns"
        )
    if len(transcripts) == 1:
        transcripts[0].source = source
    return [Transcript(decode_path(transcript.source), transcript.turns) for transcript in transcripts]


def _check_format(source: str, suffix: str, text: str) -> None:
    for name, (suffixes, signature) in UNSUPPORTED_FORMATS.items():
        if suffix in suffixes.split() or (signature and re.match(signature, text)):
            raise MoodprintError(
                f"{source}: {name} is not a supported transcript; convert it to CSV, SRT, WebVTT or text"
            )


def _parse_text(text: str, source: str, suffix: str) -> list[Transcript]:
    if (transcripts := parse_transcript_table(text, source)) is not None:
        return transcripts
    if suffix in (".csv", ".tsv"):
        raise MoodprintError(f"{source}: no header row names the columns speaker and text")
    if format_name := detect_subtitle_format(text):
        return [Transcript(source, parse_subtitles(text, source, format_name))]
    return parse_text_export(text, source) or [Transcript(source, parse_script(text, source))]


def _normalize_turns(turns: list[TranscriptTurn]) -> list[TranscriptTurn]:
    """Drop turns without speech, use one spelling for each name, and continue times past midnight."""
    spellings: dict[str, str] = {}
    normalized_turns = []
    previous_start = day_offset = 0.0
    for turn in turns:
        speaker = spellings.setdefault(normalize_keyword(turn.speaker), normalize_text(turn.speaker))
        text = normalize_text(turn.text)
        if turn.start is not None:
            day_offset += SECONDS_PER_DAY * (
                SECONDS_PER_DAY / 2 < previous_start - turn.start < SECONDS_PER_DAY
            )
            previous_start = turn.start
        if text and not _ANNOTATION_PATTERN.fullmatch(text):
            start, end = (None if time is None else time + day_offset for time in (turn.start, turn.end))
            normalized_turns.append(TranscriptTurn(speaker, text, start, end))
    return normalized_turns
