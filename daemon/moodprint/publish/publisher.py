"""Event publication. Each event is appended to the session log before it is sent to any sink."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from moodprint.errors import MoodprintError
from moodprint.events import Event, SessionEnd, SessionStart, encode
from moodprint.sessions.session_log import SessionLog, delete_expired_sessions
from moodprint.settings import Settings
from moodprint.stamp import Stamper

type EventSink = Callable[[Event, bytes], None]  # receives an event and its JSON; must not block


class Publisher:
    def __init__(self, settings: Settings, sinks: Sequence[EventSink]) -> None:
        self._settings, self._sinks = settings, sinks
        self._stamper = Stamper()
        self._log: SessionLog | None = None
        self._open_logs: list[SessionLog] = []  # `_log`, and ended sessions with buffered events
        self._discarded_count = 0  # events that closed logs have lost

    @property
    def is_logging(self) -> bool:
        """Whether words may reach the disk. A write error does not change it, because writes are retried."""
        return self._settings.log

    @property
    def error_message(self) -> str:
        """The state of the logs that cannot be written, or an empty string."""
        for log in self._open_logs:
            if log.error_message:
                consequence = (
                    "its memory buffer is full, so new words are being lost"
                    if log.is_buffer_full
                    else "it is held in memory and will be written later, or lost if the daemon stops first"
                )
                return f"the transcript cannot be written ({log.error_message}): {consequence}"
        return ""

    def begin_session(self, event: SessionStart) -> None:
        self._stamper = Stamper()
        if self._settings.keep_days:
            with suppress(MoodprintError):
                delete_expired_sessions(self._settings.keep_days)
        if self._settings.log:
            self._log = SessionLog(self._stamper.session)
            self._open_logs.append(self._log)
        self.publish_events([event])

    def publish_events(self, events: Iterable[Event]) -> None:
        for event in events:
            line = encode(self._stamper(event))
            if self._log and event.logged:
                self._log.append_line(line)
            for sink in self._sinks:
                sink(event, line)

    def end_session(self, event: SessionEnd, *, keep_log: bool = True) -> None:
        self.publish_events([event])
        log, self._log = self._log, None
        if log and not keep_log:
            self._open_logs.remove(log)
            log.delete_file()
        self.flush_logs()

    def flush_logs(self) -> None:
        """Retry the buffered writes, and close the logs of ended sessions that are complete."""
        for log in list(self._open_logs):
            log.flush()
            if log is not self._log and not log.error_message:
                log.sync_file()
                self._discarded_count += log.unwritten_count
                self._open_logs.remove(log)

    def check_logs_complete(self) -> None:
        """Raise `MoodprintError` if any event was not written. Call it after the last session has ended."""
        self.flush_logs()
        if lost_count := self._discarded_count + sum(log.unwritten_count for log in self._open_logs):
            cause = next((log.error_message for log in self._open_logs), "the memory buffer was full")
            raise MoodprintError(
                f"the transcript is incomplete: {lost_count} events were not written ({cause})"
            )
