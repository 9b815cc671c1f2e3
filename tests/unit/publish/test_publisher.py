import pytest

from moodprint.errors import MoodprintError
from moodprint.events import SessionEnd, SessionStart, Speaker
from moodprint.publish.publisher import Publisher
from moodprint.sessions import session_log
from moodprint.sessions.session_log import get_log_path, read_log, read_log_lines
from moodprint.settings import Settings


def test_event_is_logged_before_any_sink_receives_it():
    def check_log(event, line):
        logged_flags.append(line in read_log_lines(get_log_path(event.session)))

    logged_flags = []
    publisher = Publisher(Settings(), [check_log])
    publisher.begin_session(SessionStart(source="mic"))
    publisher.publish_events([Speaker(speaker="s1", name="Ann")])
    publisher.end_session(SessionEnd(reason="stopped"))
    assert logged_flags == [True] * 3
    publisher.check_logs_complete()


def begin_session_on_full_disk(publisher):
    """Begin a session whose later writes fail with ENOSPC, and return the path of its log."""
    publisher.begin_session(start_event := SessionStart(source="mic"))
    log_path = get_log_path(start_event.session)
    log_path.unlink()
    log_path.symlink_to("/dev/full")
    publisher.publish_events([Speaker(speaker="s1", name="Ann")])
    return log_path


def test_buffered_events_of_ended_sessions_are_reported_and_written_later():
    publisher, log_paths = Publisher(Settings(), []), []
    for _ in range(12):
        log_paths.append(begin_session_on_full_disk(publisher))
        publisher.end_session(SessionEnd(reason="silence"))
    assert publisher.is_logging
    assert "(No space left on device): it is held in memory" in publisher.error_message
    with pytest.raises(MoodprintError, match=r"24 events were not written \(No space left on device\)"):
        publisher.check_logs_complete()
    for log_path in log_paths:
        log_path.unlink()
    publisher.check_logs_complete()
    assert not publisher.error_message
    assert [[event.seq for event in read_log(log_path)] for log_path in log_paths] == [[2, 3]] * 12


def test_buffer_overflow_is_reported_even_after_the_disk_recovers(monkeypatch):
    monkeypatch.setattr(session_log, "MAX_BUFFER_BYTES", 1)
    publisher = Publisher(Settings(), [])
    log_path = begin_session_on_full_disk(publisher)
    publisher.publish_events([Speaker(speaker="s2", name="Ben"), Speaker(speaker="s3", name="Cara")])
    assert "new words are being lost" in publisher.error_message
    log_path.unlink()
    publisher.flush_logs()
    publisher.end_session(SessionEnd(reason="stopped"))
    with pytest.raises(MoodprintError, match="2 events were not written"):
        publisher.check_logs_complete()
