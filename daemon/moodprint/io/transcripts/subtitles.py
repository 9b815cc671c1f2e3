"""Converting SRT, WebVTT and SBV cues to turns."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import webvtt

from moodprint.errors import MoodprintError
from moodprint.io.csv_reader import CODE_FENCE, build_line_error
from moodprint.io.transcripts.speaker_label import LabeledLine, match_speaker_labels
from moodprint.io.transcripts.types import UNNAMED_SPEAKER, TranscriptTurn

MAX_JOINED_SECONDS = 30.0  # of a turn that is joined from a labelled cue and the unlabelled cues after it
FORMAT_SIGNATURES = {
    "vtt": re.compile(r"^WEBVTT\b", re.MULTILINE),
    "srt": re.compile(r"^(?: *\d+ *\n *\d+:\d\d?:\d\d?[,.]|\d\d:\d\d:\d\d,)\d+ *-->", re.MULTILINE),
    "sbv": re.compile(r"\A\d+:\d\d:\d\d\.\d+,\d+:\d\d:\d\d\.\d+\n"),
}
_DIALOGUE_PREFIX_PATTERN = re.compile(r"^(?:[-–]|>>)\s+")
_EMPTY_CUE_PATTERN = re.compile(r"[\d\s]+|.*-->.*")
_BRACKETED_NAME_PATTERN = re.compile(r"^(\[[^\[\]]+\]) +")  # an annotation, unless every cue has one
_UNNUMBERED_CUE_PATTERN = re.compile(r"[\d:,]+ *-->")
_VOICE_SPAN_PATTERN = re.compile(r"(?=<v[ .\t])")


class CueLine(NamedTuple):
    start: float
    end: float
    voice: str | None
    text: str
    is_first: bool  # in its cue or voice span


def detect_subtitle_format(text: str) -> str | None:
    """A title may precede the signature, but a timing line in another notation may not."""
    for name, pattern in FORMAT_SIGNATURES.items():
        if (signature := pattern.search(text)) and "-->" not in text[: signature.start()]:
            return name
    return None


def parse_subtitles(text: str, source: str, format_name: str) -> list[TranscriptTurn]:
    """The speaker is a cue's voice tag or label, or else the previous speaker."""
    lines = list(_iter_cue_lines(text, source, format_name))
    texts = [line.text for line in lines]
    if all(_BRACKETED_NAME_PATTERN.match(line.text) for line in lines if line.is_first):
        texts = [_BRACKETED_NAME_PATTERN.sub(r"\1: ", text) for text in texts]
    labels = match_speaker_labels(texts)
    first_index = next((index for index, line in enumerate(lines) if not line.text.startswith("[")), 0)
    has_labels = any(labels[: first_index + 1]) or 2 * sum(map(bool, labels)) > sum(
        line.is_first for line in lines
    )
    turns: list[TranscriptTurn] = []
    open_turns: dict[str, TranscriptTurn] = {}  # by speaker: the turn that their latest label began
    for line, label in zip(lines, labels, strict=True):
        if label and not (_repeats_voice(label, line.voice) if line.voice else has_labels and not label.time):
            label = None
        speaker = line.voice or (label.name if label else turns[-1].speaker if turns else UNNAMED_SPEAKER)
        open_turn = open_turns.get(speaker)
        if label:
            turns.append(TranscriptTurn(speaker, label.text, line.start, line.end))
            open_turns[speaker] = turns[-1]
        elif open_turn and (line.voice or line.end - (open_turn.start or 0) <= MAX_JOINED_SECONDS):
            open_turn.text, open_turn.end = f"{open_turn.text} {line.text}", line.end
        elif not line.is_first and turns[-1].speaker == speaker:
            turns[-1].text += f" {line.text}"
        else:
            turns.append(TranscriptTurn(speaker, line.text, line.start, line.end))
    return turns


def _repeats_voice(label: LabeledLine, voice: str) -> bool:
    """The `vtt` export begins each turn with the name, which may be abbreviated."""
    return voice.startswith(label.name.removesuffix("…"))


def _iter_cue_lines(text: str, source: str, format_name: str) -> Iterator[CueLine]:
    signature = FORMAT_SIGNATURES[format_name].search(text)
    offset = signature.start() if signature else 0  # after any title
    cue_number = "1\n" if _UNNUMBERED_CUE_PATTERN.match(text, offset) else ""  # the parser requires the first
    try:
        cues = webvtt.from_string(cue_number + text[offset:], format=format_name)
    except webvtt.WebVTTError as error:
        raise MoodprintError(f"{source}: not valid {format_name.upper()}: {error}") from None
    for issue in cues.parse_issues:
        if any(line.strip(" `") and not _EMPTY_CUE_PATTERN.fullmatch(line) for line in issue.lines):
            line_number = text.count("\n", 0, offset) + issue.line - bool(cue_number)
            raise build_line_error(source, line_number, f"not a valid {format_name.upper()} cue")
    for cue in cues.captions:
        start, end = cue.start_in_milliseconds / 1000, cue.end_in_milliseconds / 1000
        if end < start:
            raise MoodprintError(f"{source}: the cue at {cue.start} ends before it starts")
        for span_text in filter(str.strip, _VOICE_SPAN_PATTERN.split(cue.raw_text)):
            span = webvtt.Caption(text=span_text)
            span_lines = [line.strip() for line in span.text.split("\n")]
            for index, line in enumerate(
                line for line in span_lines if line and not line.startswith(CODE_FENCE)
            ):
                yield CueLine(start, end, span.voice, _DIALOGUE_PREFIX_PATTERN.sub("", line), index == 0)
