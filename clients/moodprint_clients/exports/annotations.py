"""Interval tiers for Praat (TextGrid) and ELAN (EAF)."""

import mimetypes
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from praatio.utilities import constants, textgrid_io
from pympi import Elan

from moodprint.events import Turn
from moodprint.io.sanitize import normalize_text
from moodprint.sessions.session_reader import Session
from moodprint_clients.exports.naming import build_speaker_labels
from moodprint_clients.exports.word_timing import get_word_spans
from moodprint_clients.text import format_caption

UNKNOWN_SPEAKER = "Unknown speaker"
TIER_SUFFIXES = TURNS, WORDS, EMOTION, FOOTPRINT, BURSTS = (
    "",
    " - words",
    " - emotion",
    " - footprint",
    " - bursts",
)


class Interval(NamedTuple):
    start_ms: int
    end_ms: int
    label: str


class Tier(NamedTuple):
    name: str
    speaker: str
    intervals: list[Interval]


def build_tiers(session: Session) -> list[Tier]:
    """Return the non-empty tiers of each speaker. The intervals of one tier do not overlap."""
    speaker_labels = build_speaker_labels(session)
    intervals: dict[tuple[str, str], list[Interval]] = defaultdict(list)
    for event, _, footprint in session.iter_entries():
        if isinstance(event, Turn):
            items = [(TURNS, event.start, event.end, format_caption(event))]
            items += [(EMOTION, event.start, event.end, event.emotion.label)]
            items += [
                (WORDS, *span, word)
                for span, word in zip(get_word_spans(event) or [], event.text.split(), strict=False)
            ]
        else:
            items = [(BURSTS, event.start, event.end, event.kind)]
        if footprint:
            items.append((FOOTPRINT, event.start, event.end, footprint.emotion.label))
        speaker = speaker_labels.get(event.speaker or "", UNKNOWN_SPEAKER)
        for suffix, start, end, label in items:
            intervals[speaker, suffix].append(
                Interval(round(1000 * start), round(1000 * end), normalize_text(label))
            )
    return [
        Tier(speaker + suffix, speaker, _remove_overlaps(intervals[speaker, suffix]))
        for speaker in dict.fromkeys(speaker for speaker, _ in intervals)
        for suffix in TIER_SUFFIXES
        if (speaker, suffix) in intervals
    ]


def _remove_overlaps(intervals: list[Interval]) -> list[Interval]:
    """End each interval where the next begins. Every interval is kept, with a duration of at least 1 ms."""
    result: list[Interval] = []
    for start_ms, end_ms, label in sorted(intervals, key=lambda interval: interval.start_ms):
        start_ms = max(start_ms, result[-1].start_ms + 1 if result else 0)
        if result and result[-1].end_ms > start_ms:
            result[-1] = result[-1]._replace(end_ms=start_ms)
        result.append(Interval(start_ms, max(end_ms, start_ms + 1), label))
    return result


def format_textgrid(session: Session) -> str:
    tiers = build_tiers(session) or [Tier(UNKNOWN_SPEAKER, "", [])]  # Praat requires a tier
    duration = max(
        [session.duration, 0.001, *(tier.intervals[-1].end_ms / 1000 for tier in tiers if tier.intervals)]
    )
    tier_dictionaries = [
        {
            "class": constants.INTERVAL_TIER,
            "name": tier.name,
            "xmin": 0.0,
            "xmax": duration,
            "entries": [
                constants.Interval(start / 1000, end / 1000, label) for start, end, label in tier.intervals
            ],
        }
        for tier in tiers
    ]
    textgrid = {"xmin": 0.0, "xmax": duration, "tiers": tier_dictionaries}
    return textgrid_io.getTextgridAsStr(textgrid, "long_textgrid", includeBlankSpaces=True)


def format_eaf(session: Session) -> str:
    """The document links to the recording, if the session's source is one."""
    document = Elan.Eaf(author="moodprint")
    document.remove_tier("default")
    source_path = Path(session.start.source)
    media_type = mimetypes.guess_file_type(source_path)[0] or ""
    if source_path.is_absolute() and media_type.startswith(("audio/", "video/")):
        document.add_linked_file(source_path.as_uri(), f"./{normalize_text(source_path.name)}", media_type)
    for tier in build_tiers(session):
        document.add_tier(tier.name, part=tier.speaker)
        for interval in tier.intervals:
            document.add_annotation(tier.name, *interval)
    return ElementTree.tostring(Elan.to_adocument(document), "UTF-8", xml_declaration=True).decode()
