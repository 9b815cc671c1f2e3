"""A session as flat rows, for pandas and the like."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from moodprint.events import Emotion, Event, Turn
from moodprint.sessions.session_reader import Session, TranscriptEntry
from moodprint.sessions.session_store import find_session

type Row = dict[str, Any]


@dataclass(frozen=True)
class SessionTables:
    """Each table is a list of dicts, which `pandas.DataFrame` accepts."""

    id: str
    source: str
    duration: float  # seconds of audio
    turns: list[Row]
    bursts: list[Row]
    speakers: list[Row]


def read_session(source: str | os.PathLike[str] | Iterable[Event] = "last") -> SessionTables:
    """Return the turns, bursts and speakers of a session, with every merge, name and revision applied.

    `source` is a session id, "last", the path of a log, or events as `moodprint.analyze` returns them.
    """
    session = Session(find_session(os.fspath(source)) if isinstance(source, str | os.PathLike) else source)
    turns: list[Row] = []
    bursts: list[Row] = []
    turn_durations = defaultdict(list)
    for entry in session.iter_entries():
        row = {"session": session.start.session} | _build_entry_row(entry)
        if isinstance(entry.event, Turn):
            turns.append(row)
            turn_durations[entry.event.speaker].append(entry.event.end - entry.event.start)
        else:
            bursts.append(row)
    footprints = session.footprints
    speakers = [
        {
            "session": session.start.session,
            "speaker_id": speaker,
            "speaker": session.speakers.get_name(speaker),
            "turn_count": len(durations),
            "speaking_seconds": round(sum(durations), 3),
            **_build_footprint_columns(footprints.get(speaker)),
        }
        for speaker, durations in turn_durations.items()
    ]
    return SessionTables(
        session.start.session, session.start.source, session.duration, turns, bursts, speakers
    )


def _build_entry_row(entry: TranscriptEntry) -> Row:
    event, emotion = entry.event, entry.event.emotion
    row: Row = {
        "seq": event.seq,
        "start": event.start,
        "end": event.end,
        "channel": event.channel,
        "speaker_id": event.speaker,
        "speaker": entry.name,
    }
    if isinstance(event, Turn):
        row |= {
            "text": event.text,
            "language": event.language,
            "voice": event.voice and event.voice.label,
            "words": event.words and event.words.label,
            "word_starts": event.word_starts,
            "word_confidences": event.word_confidences,
        }
        for name in ("loudness_db", "pitch_semitones", "words_per_minute"):
            row[name] = getattr(event.prosody, name, None)
    else:
        row["kind"] = event.kind
    return row | {
        "emotion": emotion.label,
        "intensity": emotion.intensity,
        "valence": emotion.valence,
        "arousal": emotion.arousal,
        **_build_footprint_columns(entry.footprint.emotion if entry.footprint else None),
        **{f"p_{label}": score for label, score in emotion.scores.items()},
        **{f"extra_{label}": score for label, score in emotion.extra.items()},
    }


def _build_footprint_columns(footprint: Emotion | None) -> Row:
    return {
        "footprint": footprint and footprint.label,
        "footprint_intensity": footprint and footprint.intensity,
    }
