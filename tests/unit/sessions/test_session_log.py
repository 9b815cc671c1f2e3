import os
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moodprint import paths
from moodprint.errors import MoodprintError
from moodprint.events import Partial, SessionStart, Speaker, Status, encode
from moodprint.sessions.session_log import (
    SessionLog,
    delete_expired_sessions,
    delete_interrupted_silent_session,
    get_log_path,
    read_log,
    read_log_lines,
    save_log,
)

FORMAT_1_PATH = Path(__file__).with_name("format1.jsonl")  # never edit it: every later release must open it
property_settings = settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def make_events(names):
    speakers = [Speaker(speaker="s1", name=name, session="a", seq=seq) for seq, name in enumerate(names, 2)]
    return [SessionStart(source="mic", session="a", seq=1), *speakers]


def test_format_1_log_opens():
    events = list(read_log(FORMAT_1_PATH))
    assert [event.seq for event in events] == list(range(1, 13))
    assert {event.type for event in events} == {
        *("session.start", "status", "speaker", "turn", "footprint", "burst", "session.end")
    }
    turn = events[3]
    assert (turn.text, turn.speaker, turn.start, turn.emotion.label) == (
        "We got the grant!",
        "s1",
        0.5,
        "happy",
    )
    assert events[8].influence == [4]
    assert events[10].merged_into == "s1"


@property_settings
@given(st.lists(st.text(), max_size=5), st.floats(0, 1), st.sampled_from([b"", b"\0" * 50]))
def test_truncated_log_yields_its_complete_lines(tmp_path, names, fraction, padding):
    events = make_events(names)
    content = b"".join(encode(event) + b"\n" for event in events)
    truncated_size = round(fraction * len(content))
    (tmp_path / "log").write_bytes(content[:truncated_size] + padding)
    line_ends = [offset for offset, byte in enumerate(content) if byte == ord("\n")]
    assert list(read_log(tmp_path / "log")) == events[: sum(end <= truncated_size for end in line_ends)]


@property_settings
@given(st.binary())
def test_inserted_bytes_raise_a_clear_error_or_lose_no_event(tmp_path, inserted_bytes):
    (tmp_path / "log").write_bytes(
        FORMAT_1_PATH.read_bytes()[:900] + inserted_bytes + FORMAT_1_PATH.read_bytes()[900:]
    )
    try:
        assert len(list(read_log(tmp_path / "log"))) == 12
    except MoodprintError as error:
        assert "is damaged" in str(error)


def test_bom_and_crlf_do_not_change_the_events(tmp_path):
    (tmp_path / "log").write_bytes(b"\xef\xbb\xbf" + FORMAT_1_PATH.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert list(read_log(tmp_path / "log")) == list(read_log(FORMAT_1_PATH))


def test_unknown_types_and_fields_are_skipped_but_exported(tmp_path):
    future_lines = (
        b'{"type":"weather","v":1,"seq":13}\n{"type":"session.end","v":1,"seq":14,"reason":"x","new":1}\n'
    )
    (tmp_path / "log").write_bytes(FORMAT_1_PATH.read_bytes() + future_lines)
    assert [event.seq for event in read_log(tmp_path / "log")][-2:] == [12, 14]
    assert list(read_log_lines(tmp_path / "log"))[-2:] == future_lines.splitlines()


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"RIFF\xff\xfe", "not a session log"), (b'{"type":"turn","v":2,"seq":1}', "later release")],
)
def test_other_files_are_rejected(tmp_path, content, cause):
    (tmp_path / "log").write_bytes(content)
    with pytest.raises(MoodprintError, match=cause):
        list(read_log(tmp_path / "log"))


def test_saved_log_is_private_and_has_only_logged_events():
    events = make_events(["Ann"])
    path = save_log([*events, Partial(channel=0, start=0, end=1, text="so")])
    assert list(read_log(path)) == events
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_failed_analysis_saves_nothing():
    def generate_events():
        yield from make_events(["Ann"])
        raise MoodprintError("truncated_size short")

    with pytest.raises(MoodprintError):
        save_log(generate_events())
    assert not list(paths.get_sessions_directory().iterdir())


def test_lines_buffered_on_a_full_disk_are_written_later():
    events, log = make_events(["Ann", "Bo"]), SessionLog("a")
    get_log_path("a").symlink_to("/dev/full")
    for event in events:
        log.append_line(encode(event))
    assert log.error_message == "No space left on device"
    get_log_path("a").unlink()
    log.flush()
    assert not log.error_message
    assert list(read_log(get_log_path("a"))) == events


def test_retention_deletes_only_expired_sessions():
    for name, days in {"old.jsonl": 8, "new.jsonl": 6, "notes.txt": 99}.items():
        (paths.get_sessions_directory() / name).touch()
        os.utime(paths.get_sessions_directory() / name, (time.time() - days * 86_400,) * 2)
    delete_expired_sessions(7)
    assert {path.name for path in paths.get_sessions_directory().iterdir()} == {"new.jsonl", "notes.txt"}


@pytest.mark.parametrize("name", ["../a", "/a", "", "a\0", "a\n"])
def test_session_id_cannot_escape_the_directory(name):
    with pytest.raises(MoodprintError):
        get_log_path(name)


@pytest.mark.parametrize("has_speaker", [False, True])
def test_interrupted_session_is_deleted_only_if_silent(has_speaker):
    start, speaker = make_events(["Ann"])
    path = save_log([start, speaker if has_speaker else Status("listening", True, session="a", seq=2)])
    delete_interrupted_silent_session()
    assert path.exists() == has_speaker
