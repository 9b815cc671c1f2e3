"""The session log: one JSON event per line. It contains words and scores, never audio."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import get_args

import msgspec

from moodprint import paths
from moodprint.errors import MoodprintError
from moodprint.events import VERSION, Event, decode, encode
from moodprint.io.atomic_write import open_atomic

MAX_LINE_BYTES = 1 << 20  # so that a recording given by mistake is rejected without reading it all
MAX_BUFFER_BYTES = 8 << 20  # per session, while writes fail: several hours of speech
KNOWN_EVENT_TYPES = {event_class.__struct_config__.tag for event_class in get_args(Event)}


class EventHeader(msgspec.Struct):
    """The fields that every event has in every format version."""

    v: int
    type: str
    seq: int


read_event_header = msgspec.json.Decoder(EventHeader).decode


def get_log_path(session: str) -> Path:
    if not re.fullmatch(r"[\w-]{1,64}", session):
        raise MoodprintError(f"{session!r} is not a session id")
    return paths.get_sessions_directory() / f"{session}.jsonl"


class SessionLog:
    """Appends to the log of a session. Lines that cannot be written are buffered and retried by `flush`."""

    def __init__(self, session: str) -> None:
        self.session = session
        self.error_message = ""  # the cause of the last write failure, until a write succeeds
        self._buffer = bytearray()
        self._discarded_count = 0

    @property
    def is_buffer_full(self) -> bool:
        return len(self._buffer) >= MAX_BUFFER_BYTES

    @property
    def unwritten_count(self) -> int:
        """The number of events that are buffered, or were discarded because the buffer was full."""
        return self._buffer.count(b"\n") + self._discarded_count

    def append_line(self, line: bytes) -> None:
        if self.is_buffer_full:
            self._discarded_count += 1
        else:
            self._buffer += line + b"\n"
        self.flush()

    def flush(self) -> None:
        if not self._buffer:
            return
        try:
            # Reopened for each write: a descriptor would still refer to the old file after a remount.
            with open(get_log_path(self.session), "ab", buffering=0, opener=paths.open_private) as file:
                while self._buffer:
                    del self._buffer[: file.write(self._buffer)]
            self.error_message = ""
        except OSError as error:
            self.error_message = error.strerror or str(error)
        except MoodprintError as error:
            self.error_message = str(error)

    def sync_file(self) -> None:
        with suppress(OSError, MoodprintError), get_log_path(self.session).open("rb") as file:
            os.fsync(file.fileno())

    def delete_file(self) -> None:
        with suppress(OSError, MoodprintError):
            get_log_path(self.session).unlink()


def save_log(events: Iterable[Event]) -> Path:
    """Write stamped `events` to the sessions directory. If the iterator raises, no file is created."""
    remaining_events = iter(events)
    first_event = next(remaining_events)
    path = get_log_path(first_event.session)
    with open_atomic(path, overwrite=True) as file:
        file.writelines(
            encode(event) + b"\n" for event in chain([first_event], remaining_events) if event.logged
        )
    return path


def read_log_lines(path: Path) -> Iterator[bytes]:
    """Yield the JSON of each event, unchanged."""
    return (line for _, _, line in _read_entries(path))


def read_log(path: Path) -> Iterator[Event]:
    """Yield the events of a log, skipping a truncated last line and unknown event types."""
    for line_number, header, line in _read_entries(path):
        if header.type in KNOWN_EVENT_TYPES:
            try:
                yield decode(line)
            except (msgspec.DecodeError, UnicodeError) as error:
                raise MoodprintError(f"{path}: line {line_number} is damaged: {error}") from error


def _read_entries(path: Path) -> Iterator[tuple[int, EventHeader, bytes]]:
    invalid_line_number = event_count = 0
    for line_number, line in _read_lines(path):
        if invalid_line_number:
            raise MoodprintError(f"{path}: line {invalid_line_number} is damaged")
        try:
            header = read_event_header(line)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            if not event_count and not b'{"type":"session.start"'.startswith(line[:23]):
                raise MoodprintError(f"{path} is not a session log (UTF-8, one JSON event a line)") from error
            invalid_line_number = line_number
            continue
        if header.v > VERSION:
            raise MoodprintError(f"{path} has format {header.v}, which needs a later release of moodprint")
        event_count += 1
        yield line_number, header, line


def _read_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    try:
        with Path(path).open("rb") as file:
            for line_number, raw_line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
                # An editor may add a BOM, and a power failure can leave trailing zeros.
                if line := raw_line.removeprefix(b"\xef\xbb\xbf").strip().rstrip(b"\0"):
                    yield line_number, line
    except OSError as error:
        raise MoodprintError(f"cannot read {path}: {error.strerror}") from error


def delete_expired_sessions(days: float) -> None:
    """Delete the sessions that were last written more than `days` ago."""
    cutoff_time = time.time() - days * 86_400
    for path in paths.get_sessions_directory().glob("*.jsonl"):
        with suppress(OSError):
            if path.stat().st_mtime < cutoff_time:
                path.unlink()


def delete_interrupted_silent_session() -> None:
    """Delete the newest log if it has only start and status events, as after SIGKILL in a silent session."""
    with suppress(OSError, MoodprintError):
        if path := max(paths.get_sessions_directory().glob("*.jsonl"), default=None):
            event_types = (header.type for _, header, _ in _read_entries(path))
            if all(event_type in ("session.start", "status") for event_type in event_types):
                path.unlink()
