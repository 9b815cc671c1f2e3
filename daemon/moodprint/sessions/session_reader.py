"""The final state of one session, with every merge, name and revision applied."""

import heapq
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec import UNSET, structs

from moodprint.errors import MoodprintError
from moodprint.events import (
    Burst,
    Edit,
    Emotion,
    Event,
    Footprint,
    Revision,
    SessionEnd,
    SessionStart,
    Speaker,
    Turn,
)
from moodprint.sessions.revision_index import RevisionIndex
from moodprint.sessions.session_log import read_log
from moodprint.sessions.speaker_registry import SpeakerRegistry

# A turn is logged when it ends, so on two channels a long turn follows turns that started after it.
REORDER_BUFFER_ENTRIES = 256


class TranscriptEntry(NamedTuple):
    """A turn or a burst, and its speaker's footprint after it."""

    event: Turn | Burst
    name: str | None  # None for a burst without a speaker
    footprint: Footprint | None


class _SpeakerEvent(Protocol):
    seq: int
    speaker: str


def select_final_footprints[T: _SpeakerEvent](
    last_footprints: Iterable[T], speakers: SpeakerRegistry, turn_counts: Mapping[str, int]
) -> dict[str, T]:
    """Given the last footprint of each logged id, return the final one of each resolved id.

    If none was logged after a merge, as in logs of release 0.1, that of the id with the most turns is used.
    """
    merges = [event for event in speakers.latest_events.values() if event.merged_into]
    merges.sort(key=lambda event: event.seq)
    merge_seqs = {speakers.resolve_id(event.speaker): event.seq for event in merges}

    def get_priority(footprint: T) -> tuple[bool, int, int]:
        follows_merge = footprint.seq > merge_seqs.get(speakers.resolve_id(footprint.speaker), 0)
        return follows_merge, turn_counts.get(footprint.speaker, 0), footprint.seq

    return {speakers.resolve_id(item.speaker): item for item in sorted(last_footprints, key=get_priority)}


class Session:
    """A session's speakers, final footprints and transcript entries.

    `source` is the path of a log, or stamped events, which are never modified. A log is read once here and
    once by each `iter_entries`, so memory depends on the number of revisions, not on the session's length.
    """

    def __init__(self, source: Path | Iterable[Event]) -> None:
        description = str(source) if isinstance(source, Path) else "the session log"
        if not isinstance(source, Path):
            source = list(source)
        elif not os.path.isfile(source):  # noqa: PTH113 (a pipe can be read only once)
            source = list(read_log(source))
        self._source: Path | list[Event] = source
        self.speakers = SpeakerRegistry()
        self.revisions = RevisionIndex()
        self.duration = 0.0
        self.end: SessionEnd | None = None
        self._last_seq = 0
        self._turn_counts: Counter[str] = Counter()
        self._footprints_by_target: dict[int, Footprint] = {}
        self._footprints_by_speaker: dict[str, Footprint] = {}
        events = self._read_events()
        if not isinstance(start := next(events, None), SessionStart):
            raise MoodprintError(f"{description} {'has no session.start event' if start else 'is empty'}")
        self.start = start
        for event in events:
            if isinstance(event, SessionStart):
                raise MoodprintError(
                    f"{description} holds several sessions; give `analyze -o` a directory to get one log each"
                )
            self._index_event(event)

    @property
    def footprints(self) -> dict[str, Emotion]:
        """Each speaker's final footprint, by resolved id."""
        footprints = select_final_footprints(
            self._footprints_by_speaker.values(), self.speakers, self._turn_counts
        )
        return {speaker: footprint.emotion for speaker, footprint in footprints.items()}

    def iter_entries(self) -> Iterator[TranscriptEntry]:
        """Yield the revised turns and bursts in order of start time, with resolved speaker ids."""
        heap: list[tuple[float, int, TranscriptEntry]] = []
        for index, entry in enumerate(self._iter_entries_in_log_order()):
            heapq.heappush(heap, (entry.event.start, index, entry))
            if len(heap) > REORDER_BUFFER_ENTRIES:
                yield heapq.heappop(heap)[-1]
        yield from (entry for *_, entry in sorted(heap))

    def _read_events(self) -> Iterator[Event]:
        return read_log(self._source) if isinstance(self._source, Path) else iter(self._source)

    def _index_event(self, event: Event) -> None:
        self._last_seq = max(self._last_seq, event.seq)
        match event:
            case Turn() | Burst():
                self.duration = max(self.duration, event.end)
                if isinstance(event, Turn):
                    self._turn_counts[event.speaker] += 1
            case Footprint():
                self._footprints_by_speaker[event.speaker] = event
                if event.target is not UNSET:
                    self._footprints_by_target[event.target] = event
            case Speaker():
                self.speakers.apply_event(event)
            case Revision() | Edit():
                self.revisions.apply_event(event)
            case SessionEnd():
                self.end, self.duration = event, max(self.duration, event.duration)

    def _iter_entries_in_log_order(self) -> Iterator[TranscriptEntry]:
        for logged_event, logged_footprint in self._pair_footprints():
            for event in self.revisions.revise_event(logged_event):
                if event.speaker is None:
                    yield TranscriptEntry(event, None, None)
                    continue
                speaker = self.speakers.resolve_id(event.speaker)
                footprint = self._footprints_by_target.get(event.seq, logged_footprint)
                if footprint and footprint.speaker != speaker:
                    is_merged = self.speakers.resolve_id(footprint.speaker) == speaker
                    footprint = structs.replace(footprint, speaker=speaker) if is_merged else None
                if event.speaker != speaker:
                    event = structs.replace(event, speaker=speaker)
                yield TranscriptEntry(event, self.speakers.get_name(speaker), footprint)

    def _pair_footprints(self) -> Iterator[tuple[Turn | Burst, Footprint | None]]:
        """Yield each logged turn or burst with the footprint that was logged after it."""
        pending: Turn | Burst | None = None
        for event in self._read_events():
            if event.seq > self._last_seq and not isinstance(event, SessionStart):
                break  # appended by a running daemon after the log was indexed
            if isinstance(event, Footprint):
                if pending and event.target is UNSET and event.speaker == pending.speaker:
                    yield pending, event
                    pending = None
            elif isinstance(event, Turn | Burst | Edit):
                if pending:
                    yield pending, None
                pending = None if isinstance(event, Edit) else event
        if pending:
            yield pending, None
