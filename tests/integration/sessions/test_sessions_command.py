"""`sessions` and `export`, as commands."""

import json
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from moodprint.sessions import session_store
from moodprint.sessions.session_log import get_log_path, save_log
from moodprint.sessions.session_reader import Session
from moodprint.written import stream_text
from moodprint_clients.commands.sessions import sessions
from moodprint_clients.report import render_report
from moodprint_clients.report.trends import render_trends
from tests.support.fixtures import run_cli
from tests.support.logs import SessionBuilder

FORMAT_1 = Path(__file__).parents[2] / "unit" / "sessions" / "format1.jsonl"


@pytest.fixture
def session_ids():
    """An older session of three speakers, and a newer one that crashed."""
    older = (
        SessionBuilder("a.wav", start_time=1e9)
        .add_turn("s1", 'Say "type":"turn".')
        .add_turn("s2", "Hi.", "happy")
        .add_turn("s3", "Bye.")
        .end_session()
    )
    newer = SessionBuilder("mic\x1b[2J", start_time=2e9).add_turn("s1", "Testing.", seconds=5)
    with newer.save_log().open("ab") as log:
        log.write(b'{"type":"session.end","rea')
    older.save_log()
    return older.id, newer.id


@pytest.fixture
def invoke_sessions():
    """Return a function that runs a `sessions` command in this process, and returns its output."""

    def invoke_sessions(*arguments):
        result = CliRunner().invoke(sessions, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return invoke_sessions


def run_failing_cli(*arguments):
    process = run_cli(*arguments)
    assert (process.returncode, process.stdout, process.stderr.count("\n")) == (1, "", 1)
    return process.stderr


def test_listing(session_ids):
    get_log_path("junk").write_text("not a log")
    newer, older = json.loads(run_cli("sessions", "--json").stdout)
    assert (older["id"], older["turns"], older["ended"], len(older["speakers"])) == (
        session_ids[0],
        3,
        True,
        3,
    )
    assert (newer["id"], newer["turns"], newer["ended"], newer["duration"]) == (session_ids[1], 1, False, 5.4)
    _, first, second = run_cli("sessions").stdout.splitlines()
    assert first.endswith("mic (not ended): Speaker 1") and second.startswith(session_ids[0])


def test_long_list_shows_the_newest():
    ids = [SessionBuilder(start_time=number).end_session().save_log().stem for number in range(25)]
    _, *lines, last_line = run_cli("sessions", "list").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ids[:4:-1]
    assert last_line.startswith("and 5 older")


def test_search_option(session_ids, invoke_sessions):
    assert [line.split()[0] for line in invoke_sessions("--search", "bye").splitlines()[1:]] == [
        session_ids[0]
    ]


def test_correcting_commands_reach_every_output_and_can_be_undone(invoke_sessions):
    builder = SessionBuilder().add_turn("s1", "Hello their. Hi.").add_burst("s1").add_turn("s2", "Bye.")
    log_path = builder.add_burst("s2").end_session().save_log()
    original_listing = invoke_sessions("entries")
    assert [line.split()[0] for line in original_listing.splitlines()] == ["3", "5", "7", "9"]
    assert "Hello there. Hi." in invoke_sessions("text", "last", 3, "Hello there. Hi.")
    new_seq = invoke_sessions("split", "last", 3, 2).splitlines()[1].split()[0]
    for command, *arguments in [
        ("move", new_seq, "Cara", "--new"),
        ("join", new_seq),
        ("emotion", new_seq, "sad"),
        ("burst", 5, "cough"),
        ("remove", 9),
        ("name", "speaker 1", "Ann"),
        ("merge", "s2", "ann"),
    ]:
        invoke_sessions(command, "last", *arguments)
    transcript = run_cli("sessions", "show").stdout
    assert "Speakers: Ann (s1), Cara (s3)" in transcript and "Cara (sad): Hi. Bye." in transcript
    assert "Ann: [coughs]" in transcript and "[laughs]" not in transcript
    assert '<span dir="auto">Hi. Bye.</span><em>sad</em>' in render_report(log_path)
    for _ in range(9):
        invoke_sessions("undo")
    assert invoke_sessions("entries") == original_listing


def test_merging_a_stray_last_speaker_keeps_the_main_footprint_in_trends(invoke_sessions, data):
    log_path = save_log(stream_text(data.parent / "regressions" / "stray-last-speaker.txt"))
    invoke_sessions("merge", "last", "Speaker 3", "Cara")
    assert Session(log_path).footprints["s1"].label == "angry"
    assert 'Final footprints: <span class="chip is-angry">' in render_trends(0)


def test_deleting(session_ids, tmp_path):
    other = SessionBuilder().save_log(tmp_path / "mine.jsonl")
    assert "not one of the kept sessions" in run_failing_cli("sessions", "delete", "-y", other)
    assert "no session nonesuch" in run_failing_cli("sessions", "delete", "-y", session_ids[0], "nonesuch")
    assert run_cli("sessions", "delete", "-y", "last").returncode == 0
    assert [summary.id for summary in session_store.list_sessions()] == [session_ids[0]] and other.exists()


def test_running_session_cannot_be_deleted_or_corrected(fake_daemon):
    assert "still running" in run_failing_cli("sessions", "delete", "-y", "last")
    assert "still running" in run_failing_cli("sessions", "name", "last", "1", "Ann")


def test_export_gives_the_events_of_a_format_1_log_as_they_are():
    assert run_cli("export", "--format", "jsonl", FORMAT_1).stdout == FORMAT_1.read_text()
    assert (
        "Zoë: متى نبدأ؟" in run_cli("export", FORMAT_1, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout
    )


def test_export_reads_a_log_from_a_pipe():
    assert "Zoë (happy): We got" in run_cli("export", "/dev/stdin", input=FORMAT_1.read_text()).stdout


def test_export_never_replaces_a_file_unasked(session_ids, tmp_path):
    output = tmp_path / "new" / "talk.SRT"
    assert run_cli("export", "-o", output).returncode == 0
    assert "exists already" in run_failing_cli("export", session_ids[0], "-o", output)
    assert "nonesuch.jsonl" in run_failing_cli("export", "nonesuch.jsonl", "-o", output, "--force")
    assert "--> 00:00:05,400\nSpeaker 1: Testing." in output.read_text()
    assert run_cli("export", session_ids[0], "-o", output, "--force").returncode == 0
    assert "Bye." in output.read_text() and list(output.parent.iterdir()) == [output]
    assert "is the input" in run_failing_cli(
        "export", session_ids[0], "-f", "csv", "-o", get_log_path(session_ids[0]), "--force"
    )


def test_export_names_what_is_wrong(tmp_path):
    (tmp_path / "empty.jsonl").touch()
    assert "no sessions yet" in run_failing_cli("export")
    assert "is empty" in run_failing_cli("export", "-f", "jsonl", tmp_path / "empty.jsonl")
    assert "not a session log" in run_failing_cli("export", __file__)
    assert ".xyz is not a known format" in run_failing_cli("export", FORMAT_1, "-o", tmp_path / "a.xyz")
    assert "no space left" in run_failing_cli("export", FORMAT_1, "-o", "/dev/full")
