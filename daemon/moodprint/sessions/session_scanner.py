"""Reads only the turns' main fields and the final footprints of a log, for passes over thousands of logs.

It agrees with `Session`, and is faster because most scores are never decoded.
"""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from moodprint.errors import MoodprintError
from moodprint.events import VERSION, Edit, Emotion, Revision, Speaker, encode
from moodprint.sessions.revision_index import RevisionIndex
from moodprint.sessions.session_log import read_log
from moodprint.sessions.session_reader import select_final_footprints
from moodprint.sessions.speaker_registry import SpeakerRegistry


class _ScannedEvent(msgspec.Struct, tag_field="type", gc=False):
    seq: int


class ScannedEmotion(msgspec.Struct, gc=False):
    label: str
    encoded_scores: msgspec.Raw = msgspec.field(name="scores")

    @property
    def scores(self) -> dict[str, float]:
        return msgspec.json.decode(self.encoded_scores, type=dict[str, float])


class ScannedProsody(msgspec.Struct, gc=False):
    loudness_db: float
    pitch_semitones: float | None


class ScannedTurn(_ScannedEvent, tag="turn"):
    start: float
    end: float
    speaker: str
    text: str
    emotion: ScannedEmotion
    prosody: ScannedProsody | None = None


class _ScannedFootprint(_ScannedEvent, tag="footprint"):
    speaker: str
    emotion: msgspec.Raw


class _ScannedStart(_ScannedEvent, tag="session.start"):
    v: Annotated[int, msgspec.Meta(le=VERSION)]


class _SkippedBurst(_ScannedEvent, tag="burst"): ...


class _SkippedStatus(_ScannedEvent, tag="status"): ...


class _SkippedEnd(_ScannedEvent, tag="session.end"): ...


_decode_lines = msgspec.json.Decoder(
    ScannedTurn
    | _ScannedFootprint
    | Speaker
    | Revision
    | Edit
    | _ScannedStart
    | _SkippedBurst
    | _SkippedStatus
    | _SkippedEnd
).decode_lines
_decode_emotion = msgspec.json.Decoder(Emotion).decode


class SessionScan(NamedTuple):
    speakers: SpeakerRegistry
    turns: dict[str, list[ScannedTurn]]  # revised, by resolved speaker id
    footprints: dict[str, Emotion]  # final, by resolved speaker id


def scan_session(path: Path) -> SessionScan:
    """Raise `MoodprintError` if the log is unreadable or damaged."""
    try:
        events = _decode_lines(path.read_bytes())
    except OSError, msgspec.DecodeError, UnicodeError:
        # `read_log` skips a torn last line and unknown event types, and names any other cause.
        events = _decode_lines(b"\n".join(encode(event) for event in read_log(path) if event.logged))
    turns = [event for event in events if type(event) is ScannedTurn]
    last_footprints = {event.speaker: event for event in events if type(event) is _ScannedFootprint}
    speakers = SpeakerRegistry([event for event in events if type(event) is Speaker])
    revised_turns: list[Any] = turns
    if revision_events := [event for event in events if type(event) in (Revision, Edit)]:
        revisions = RevisionIndex()
        for event in revision_events:
            revisions.apply_event(event)
        revised_turns = [part for turn in revised_turns for part in revisions.revise_event(turn)]
    turns_by_logged_id = defaultdict(list)
    turns_by_speaker: dict[str, list[ScannedTurn]] = defaultdict(list)
    for turn in revised_turns:
        turns_by_logged_id[turn.speaker].append(turn)
    for speaker, speaker_turns in turns_by_logged_id.items():
        turns_by_speaker[speakers.resolve_id(speaker)] += speaker_turns
    final_footprints = select_final_footprints(
        last_footprints.values(), speakers, Counter([turn.speaker for turn in turns])
    )
    try:
        footprints = {speaker: _decode_emotion(event.emotion) for speaker, event in final_footprints.items()}
    except msgspec.DecodeError as error:
        raise MoodprintError(f"{path} has a damaged footprint: {error}") from error
    return SessionScan(speakers, turns_by_speaker, footprints)
