"""Applies corrections to a finished session's log, and undoes them."""

import os
import stat
import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock
from msgspec import UNSET, structs

from moodprint import paths
from moodprint.errors import MoodprintError
from moodprint.events import (
    Burst,
    Edit,
    Emotion,
    Event,
    Footprint,
    Revision,
    SessionEnd,
    Speaker,
    Turn,
    encode,
)
from moodprint.io.atomic_write import open_atomic
from moodprint.sessions import session_store
from moodprint.sessions.corrections import Correction, NameSpeaker, Undo
from moodprint.sessions.revision_index import REVISABLE_FIELDS
from moodprint.sessions.session_log import read_event_header, read_log, read_log_lines
from moodprint.sessions.session_reader import Session, TranscriptEntry
from moodprint.settings import Settings

if TYPE_CHECKING:
    from moodprint.footprints.rescoring import SessionRescorer


class VersionConflictError(MoodprintError):
    """The log has changed since the caller read it."""


class SessionState:
    """The events of a session, and the session and entries that they resolve to."""

    def __init__(self, events: list[Event]) -> None:
        self.events = events
        self.session = Session(events)

    @cached_property
    def entries(self) -> dict[int, TranscriptEntry]:
        """By `seq`, in order of start time."""
        return {entry.event.seq: entry for entry in self.session.iter_entries()}

    @cached_property
    def entry_events(self) -> dict[int, Turn | Burst]:
        return {seq: entry.event for seq, entry in self.entries.items()}

    def find_last_edit(self) -> Edit | None:
        """Return the latest edit that can still be undone."""
        undone_seqs = set()
        for event in reversed(self.events):
            if isinstance(event, Edit) and event.undoes is not None:
                undone_seqs.add(event.undoes)
            elif isinstance(event, Edit) and event.seq not in undone_seqs:
                return event
        return None


class SessionEditor:
    """Keeps one log in memory, and reloads it when another process has changed the file.

    A correction, with everything that is recomputed from it, is inserted before `session.end` by one atomic
    replacement. After a kill the log therefore holds all of it or none of it.
    """

    def __init__(self, path: Path, settings: Settings) -> None:
        self.path = path
        self._settings = settings
        self.version = ""
        """Changes whenever the file does."""
        self.reload_if_changed()

    @cached_property
    def rescorer(self) -> SessionRescorer:
        from moodprint.footprints.rescoring import SessionRescorer  # imports onnxruntime

        return SessionRescorer(self._settings)

    def reload_if_changed(self) -> None:
        if (version := self._read_version()) != self.version:
            self.state, self.version = SessionState(list(read_log(self.path))), version
            self._body: tuple[bytes, int] | None = None

    def is_running(self) -> bool:
        return not self.state.session.end and session_store.is_running(self.path)

    def preload_models(self) -> None:
        """Load what the correction of a turn's text needs."""
        turns = (event for event in self.state.events if isinstance(event, Turn) and event.words)
        if turn := next(turns, None):
            self.rescorer.rescore_entries([turn])

    def apply_correction(self, correction: Correction, expected_version: str | None = None) -> Edit:
        """Log `correction`. Return its `edit` event or, for `Undo`, the one that was undone."""
        with FileLock(paths.get_runtime_directory() / "edit.lock"):
            self.reload_if_changed()
            if expected_version not in (None, self.version):
                raise VersionConflictError("the session was changed elsewhere")
            if self.is_running():
                raise MoodprintError(
                    "the session is still running; use `moodprint speakers` or the dashboard"
                )
            body, last_seq = self._body or self._read_body()
            transaction = _Transaction(self.state, last_seq)
            if isinstance(correction, Undo):
                if (edit := self.state.find_last_edit()) is None:
                    raise MoodprintError("the session has no correction to undo")
                self._add_undo_events(transaction, edit)
            else:
                edit = Edit(correction.action)
                events = correction.build_events(self.state.entry_events, self.state.session.speakers)
                transaction.add_events([edit, *events])
                if not isinstance(correction, NameSpeaker):
                    self._add_recomputed_events(transaction)
            self._commit(transaction, body)
        return edit

    def _add_recomputed_events(self, transaction: _Transaction) -> None:
        from moodprint.sessions.edit_rescoring import (
            group_by_speaker,
            recompute_footprints,
            rescore_changed_text,
        )

        old_events, corrected_state = self.state.entry_events, transaction.build_state()
        entries = transaction.entries = dict(corrected_state.entries)
        revisions = list(
            rescore_changed_text(
                self.rescorer,
                old_events,
                list(corrected_state.entry_events.values()),
                corrected_state.session.revisions,
            )
        )
        transaction.add_events(revisions)
        for revision in revisions:
            entry = entries[revision.target]
            emotion = revision.emotion or entry.event.emotion
            entries[revision.target] = entry._replace(
                event=structs.replace(entry.event, emotion=emotion, words=revision.words)
            )

        old_histories = group_by_speaker(old_events.values())
        histories = group_by_speaker(entry.event for entry in entries.values())
        unchanged_emotions = {
            speaker: emotion
            for speaker, emotion in self.state.session.footprints.items()
            if histories.get(speaker) == old_histories.get(speaker)
        }
        footprints = recompute_footprints(self.rescorer, old_histories, histories)
        for footprint in _build_footprint_events(corrected_state, footprints, unchanged_emotions):
            if footprint.target is not UNSET:
                old_entry = self.state.entries.get(footprint.target)
                if old_entry and isinstance(old_entry.event, Burst) and not old_entry.footprint:
                    continue  # no event removes a footprint, so giving this burst one could not be undone
                entries[footprint.target] = entries[footprint.target]._replace(footprint=footprint)
            transaction.add_events([footprint])

    def _add_undo_events(self, transaction: _Transaction, edit: Edit) -> None:
        """Add the events that restore the state before `edit`. No model is run."""
        restored = SessionState(self.state.events[: self.state.events.index(edit)])
        transaction.add_events(
            [
                Edit("undo", undoes=edit.seq),
                *_diff_speakers(self.state.session, restored.session),
                *_diff_entries(self.state, restored),
            ]
        )
        footprints = {seq: entry.footprint for seq, entry in restored.entries.items() if entry.footprint}
        transaction.add_events(
            _build_footprint_events(transaction.build_state(), footprints, restored.session.footprints)
        )

    def _read_version(self) -> str:
        try:
            status = self.path.stat()
        except OSError as error:
            raise MoodprintError(f"cannot read {self.path}: {error.strerror}") from error
        return f"{status.st_ino}-{status.st_size}-{status.st_ctime_ns}"

    def _read_body(self) -> tuple[bytes, int]:
        """Return the log's lines except `session.end`, unknown types included, and their last `seq`."""
        lines = [
            line
            for line in read_log_lines(self.path)
            if b"session.end" not in line or read_event_header(line).type != "session.end"
        ]
        return b"\n".join([*lines, b""]), read_event_header(lines[-1]).seq

    def _commit(self, transaction: _Transaction, body: bytes) -> None:
        body += b"".join(encode(event) + b"\n" for event in transaction.new_events)
        state, status = transaction.build_state(), self.path.stat()
        with open_atomic(self.path, overwrite=True, mode=stat.S_IMODE(status.st_mode)) as file:
            file.write(body)
            if state.session.end:
                file.write(encode(state.session.end) + b"\n")
        os.utime(self.path, ns=(status.st_atime_ns, status.st_mtime_ns))  # `keep_days` counts from mtime
        self.state, self.version, self._body = state, self._read_version(), (body, transaction.last_seq)


class _Transaction:
    """The stamped events of one correction."""

    def __init__(self, state: SessionState, last_seq: int) -> None:
        self._state = state
        self.last_seq = last_seq
        self.new_events: list[Event] = []
        self.entries: dict[int, TranscriptEntry] | None = None
        """The resulting entries if they are known, which saves a pass over the session."""

    def add_events(self, events: Iterable[Event]) -> None:
        for event in events:
            self.last_seq += 1
            event.session, event.seq = self._state.session.start.session, self.last_seq
            event.time = round(time.time(), 3)
            self.new_events.append(event)

    def build_state(self) -> SessionState:
        events = [
            event for event in self._state.events if not isinstance(event, SessionEnd)
        ] + self.new_events
        if end := self._state.session.end:
            events.append(structs.replace(end, seq=self.last_seq + 1))
        state = SessionState(events)
        if self.entries is not None:
            state.entries = self.entries
        return state


def _build_footprint_events(
    state: SessionState, footprints: dict[int, Footprint], final_emotions: dict[str, Emotion]
) -> Iterator[Footprint]:
    """Yield those of `footprints` that differ from `state`, then every speaker's final footprint.

    The final footprint is the one after the speaker's last entry, unless `final_emotions` gives another.
    """
    last_footprints = {}
    for seq, entry in state.entries.items():
        old, new = entry.footprint, footprints.get(seq, entry.footprint)
        if new:
            last_footprints[new.speaker] = new
            if not old or (old.emotion, old.influence) != (new.emotion, new.influence):
                yield Footprint(new.speaker, new.emotion, new.influence, target=seq)
    for speaker, footprint in last_footprints.items():
        yield Footprint(speaker, final_emotions.get(speaker, footprint.emotion), footprint.influence)


def _diff_speakers(current: Session, restored: Session) -> Iterator[Speaker]:
    """Yield the `speaker` events that turn `current` into `restored`."""
    for speaker, event in current.speakers.latest_events.items():
        if old := restored.speakers.latest_events.get(speaker):
            if (old.name, old.merged_into) != (event.name, event.merged_into):
                yield Speaker(speaker, old.name, old.merged_into)
        elif not event.merged_into and restored.speakers.names:  # only a merge removes a speaker
            yield Speaker(speaker, event.name, merged_into=next(iter(restored.speakers.names)))


def _diff_entries(current: SessionState, restored: SessionState) -> Iterator[Revision]:
    """Yield the revisions that turn `current` into `restored`. Speaker ids are compared before merges."""
    for event in restored.events:
        if not isinstance(event, Turn | Burst):
            continue
        parts = {part.seq: part for part in current.session.revisions.revise_event(event)}
        for old in restored.session.revisions.revise_event(event):
            if (part := parts.pop(old.seq, None)) is None:
                yield Revision(old.seq, "user", removed=False)
            elif part != old:
                names = (name for name in REVISABLE_FIELDS if getattr(part, name, 0) != getattr(old, name, 0))
                yield Revision(old.seq, "user", **{name: getattr(old, name) for name in names})
        yield from (Revision(seq, "user", removed=True) for seq in parts)
