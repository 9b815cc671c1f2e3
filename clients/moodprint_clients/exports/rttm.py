"""RTTM, the format of diarisation scoring tools."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from moodprint.events import SessionStart, Turn
from moodprint.io.sanitize import remove_control_characters
from moodprint.sessions.session_reader import Session
from moodprint_clients.exports.naming import build_relative_names, build_speaker_labels


class RecordingIds:
    """Allocates a distinct id to each session of one run, given the `sources` of all of them.

    The id is the file's stem, as scoring tools expect. Equal stems get their directories as a prefix, and a
    repeated source gets the session id as a suffix.
    """

    def __init__(self, sources: Iterable[str]) -> None:
        relative_names = build_relative_names(sources)
        stem_counts = Counter(_format_token(PurePath(source).stem) for source in relative_names)
        self._qualified_ids = {
            source: _format_token("_".join(name.parts))
            for source, name in relative_names.items()
            if stem_counts[_format_token(PurePath(source).stem)] > 1
        }
        self._allocated_ids: set[str] = set()

    def allocate_id(self, start: SessionStart) -> str:
        recording_id = self._qualified_ids.get(start.source) or _format_token(PurePath(start.source).stem)
        if recording_id in self._allocated_ids:
            recording_id = _format_token(f"{recording_id} {start.session}")
        self._allocated_ids.add(recording_id)
        return recording_id


def format_rttm(session: Session, recording_ids: RecordingIds) -> Iterator[str]:
    recording_id = recording_ids.allocate_id(session.start)
    labels = build_speaker_labels(session, _format_token)
    for event, _, _ in session.iter_entries():
        if isinstance(event, Turn):
            times = f"{event.start:.3f} {event.end - event.start:.3f}"
            yield f"SPEAKER {recording_id} 1 {times} <NA> <NA> {labels[event.speaker]} <NA> <NA>\n"


def _format_token(text: str) -> str:
    return "_".join(remove_control_characters(text).split()) or "_"
