"""Finds, lists, searches and deletes the user's stored sessions."""

import mmap
import os
import re
import time
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec

from moodprint import paths
from moodprint.errors import MoodprintError
from moodprint.events import Burst, Event, SessionEnd, SessionStart, Speaker, Turn, decode
from moodprint.sessions.session_log import MAX_LINE_BYTES, get_log_path
from moodprint.sessions.session_reader import Session
from moodprint.sessions.speaker_registry import SpeakerRegistry

MIN_PARTIAL_ID_CHARACTERS = 4  # so that a mistyped digit cannot select a session for deletion

_TYPE_PATTERN = re.compile(rb'"type":"(turn|speaker|burst|session\.end|edit)"')
_SEARCHABLE_FIELD_PATTERN = re.compile(rb'"(?:text|name)": ?("[^"\\]*(?:\\.[^"\\]*)*")')
_QUERY_TERM_PATTERN = re.compile(r'["“”„]([^"“”„]+)["“”„]?|([^\s"“”„]+)')
_COMBINING_MARK_PATTERN = re.compile(r"[\u0300-\u036f]")

type StoredSession = tuple[SessionStart, Path]


class SessionSummary(msgspec.Struct):
    """The field names are those of `moodprint sessions --json`."""

    id: str
    time: float  # of the start, in Unix seconds
    duration: float  # seconds of audio
    source: str
    turns: int
    speakers: list[str]  # names
    ended: bool  # false while the session runs, and after a crash


def get_stored_path(session_id: str) -> Path:
    """Return the log of the session with exactly this id."""
    if not (path := get_log_path(session_id)).is_file():
        raise MoodprintError(f"there is no session {session_id}; `moodprint sessions` lists them")
    return path


def find_session(reference: str) -> Path:
    """Return the path for `reference`: "last", an id, the prefix or the random suffix of an id, or a path."""
    if reference.lower() == "last":
        if not (sessions := list_session_starts()):
            raise MoodprintError("there are no sessions yet; `moodprint run` and `analyze --save` keep them")
        return sessions[0][1]
    if not re.fullmatch(r"[\w-]{1,64}", reference) or os.path.isfile(reference):  # noqa: PTH113
        return Path(reference)
    if get_log_path(reference).is_file():
        return get_log_path(reference)
    directory = paths.get_sessions_directory()
    matches = {*directory.glob(f"{reference}*.jsonl"), *directory.glob(f"*-{reference}*.jsonl")}
    if len(reference) < MIN_PARTIAL_ID_CHARACTERS or not matches:
        return get_stored_path(reference)
    if len(matches) > 1:
        raise MoodprintError(f"{len(matches)} sessions match {reference}; give more of the id")
    return matches.pop()


def find_latest_with_turns() -> Path:
    """The daemon starts a new session after a long silence, so the very last one is often empty."""
    for summary in summarize_sessions(list_session_starts()):
        if summary.turns:
            return get_stored_path(summary.id)
    return find_session("last")


def is_session_log(path: Path) -> bool:
    """Tell a log from a recording. An unreadable file counts as a log, whose reader reports the cause."""
    try:
        with path.open("rb") as file:
            return path.suffix.lower() == ".jsonl" or file.read(64).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"{"
    except OSError:
        return str(path) != "-"


def list_session_starts() -> list[StoredSession]:
    """Return every stored session, newest first. Only the first line of each log is read."""
    sessions = []
    for path in paths.get_sessions_directory().glob("*.jsonl"):
        with suppress(OSError), path.open("rb", buffering=1024) as file:
            if isinstance(start := _try_decode(file.readline(MAX_LINE_BYTES)), SessionStart):
                sessions.append((start, path))
    return sorted(sessions, key=lambda session: session[0].time, reverse=True)


def list_sessions(limit: int | None = None, query: str = "") -> list[SessionSummary]:
    """Return the summaries of up to `limit` sessions that match `query`, newest first."""
    return list(islice(summarize_sessions(search_sessions(list_session_starts(), query)), limit))


def search_sessions(sessions: Iterable[StoredSession], query: str) -> Iterator[StoredSession]:
    """Yield the sessions that have every term of `query` in their id, date, source, names or current text.

    A term is a word or a phrase in quotes. Case and accents are ignored.
    """
    terms = [
        " ".join((phrase or word).split()) for phrase, word in _QUERY_TERM_PATTERN.findall(_fold_text(query))
    ]
    for start, path in sessions:
        date = time.strftime("%Y-%m-%d", time.localtime(start.time))
        header = _fold_text(f"{path.stem}\n{date}\n{start.source}")
        with suppress(OSError, MoodprintError, msgspec.DecodeError, UnicodeError):  # deleted or damaged
            if _contains_terms(path, [term for term in terms if term not in header]):
                yield start, path


def _contains_terms(path: Path, terms: list[str]) -> bool:
    """Filter on the raw fields first, which include superseded text, and decode only the logs that pass."""
    if not terms:
        return True
    raw_fields = b",".join(_SEARCHABLE_FIELD_PATTERN.findall(path.read_bytes()))
    text = _fold_text(" ".join(msgspec.json.decode(b"[%s]" % raw_fields)))
    if not all(word in text for term in terms for word in term.split()):
        return False
    session = Session(path)
    texts = [entry.event.text for entry in session.iter_entries() if isinstance(entry.event, Turn)]
    text = _fold_text("\n".join([" ".join(texts), *session.speakers.names.values()]))
    return all(term in text for term in terms)


def _fold_text(text: str) -> str:
    return _COMBINING_MARK_PATTERN.sub("", unicodedata.normalize("NFD", text.casefold())).replace("’", "'")


def summarize_sessions(sessions: Iterable[StoredSession]) -> Iterator[SessionSummary]:
    for start, path in sessions:
        with suppress(OSError, ValueError):  # the log was deleted meanwhile
            yield _summarize_session(start, path)


def _summarize_session(start: SessionStart, path: Path) -> SessionSummary:
    """Scan the bytes and decode a few lines. There is no index, since it would outlive deleted logs."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:

        def decode_line_at(offset: int) -> Event | None:
            end = content.find(b"\n", offset)
            return _try_decode(content[content.rfind(b"\n", 0, offset) + 1 : end if end >= 0 else None])

        marks = [(match[1], match.start()) for match in _TYPE_PATTERN.finditer(content)]
        speaker_events = (decode_line_at(offset) for tag, offset in marks if tag == b"speaker")
        names = SpeakerRegistry(event for event in speaker_events if isinstance(event, Speaker)).names
        events = (decode_line_at(offset) for _, offset in reversed(marks))
        last_event = next((event for event in events if isinstance(event, Turn | Burst | SessionEnd)), None)
    tags = [tag for tag, _ in marks]
    turn_count = tags.count(b"turn")
    if b"edit" in tags:  # turns may have been split, joined or removed
        with suppress(MoodprintError):
            turn_count = sum(isinstance(entry.event, Turn) for entry in Session(path).iter_entries())
    ended = isinstance(last_event, SessionEnd)
    duration = getattr(last_event, "duration" if ended else "end", 0.0)
    return SessionSummary(
        path.stem, start.time, duration, start.source, turn_count, list(names.values()), ended
    )


def _try_decode(line: bytes) -> Event | None:
    try:
        return decode(line)
    except msgspec.DecodeError, UnicodeError:
        return None


def is_running(path: Path) -> bool:
    """Whether the daemon is writing the log at `path`."""
    from moodprint.publish.remote import NotRunning, command

    try:
        return get_log_path(command("status").session).resolve() == path.resolve()
    except NotRunning:
        return False


def delete_session(path: Path) -> None:
    if path.parent.resolve() != paths.get_sessions_directory().resolve():
        raise MoodprintError(f"{path} is not one of the kept sessions")
    if is_running(path):
        raise MoodprintError(f"session {path.stem} is still running; stop the daemon first")
    try:
        path.unlink()
    except OSError as error:
        raise MoodprintError(f"cannot delete {path}: {error.strerror}") from error
