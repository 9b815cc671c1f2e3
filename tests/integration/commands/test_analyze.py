import csv
import io
import json
import os
import pty
import signal
import subprocess
from contextlib import suppress

import numpy as np
import psutil
import pytest
from typer.testing import CliRunner

from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.file_reader import read_audio
from moodprint.errors import USER_ERRORS
from moodprint.pipeline.segment_processor import SegmentProcessor
from moodprint.sessions import session_store
from moodprint_clients.cli import app
from tests.support.fixtures import MOODPRINT, run_cli, wait_until
from tests.support.logs import build_long_session
from tests.support.media import write_media, write_multitrack_media


@pytest.fixture(autouse=True)
def use_light_profile(tmp_path, monkeypatch):
    monkeypatch.setenv("MOODPRINT_CAPTION_MODEL", "base")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def speech(demo_recording):
    return read_audio(demo_recording)[: 4 * SAMPLE_RATE]


@pytest.fixture
def recording(tmp_path, speech):
    return write_media(tmp_path / "valid.wav", speech)


def invoke_cli(*arguments):
    """Run a command in this process, which keeps its models. Return the exit status, stdout and stderr."""
    result = CliRunner().invoke(app, list(map(str, arguments)))
    if not isinstance(result.exception, (SystemExit, *USER_ERRORS)) and result.exception:
        raise result.exception
    message = f"{result.exception}\n" if isinstance(result.exception, USER_ERRORS) else ""
    return result.exit_code, result.stdout, result.stderr + message


def parse_events(text):
    return [json.loads(line) for line in text.splitlines()]


def parse_rows(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def list_files(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file())


def test_default_prints_transcript_and_stores_nothing(recording):
    status, stdout, stderr = invoke_cli("analyze", recording.name)
    assert (status, stderr) == (0, "")
    assert stdout.startswith(f"{recording} (0:04)\n\n   0:0") and "Footprints (estimates" in stdout
    assert session_store.list_sessions() == []


@pytest.mark.parametrize("job_count", [1, 2])
def test_invalid_files_are_reported_and_others_analyzed(tmp_path, recording, job_count):
    (tmp_path / "empty.wav").touch()
    truncated_path = tmp_path / os.fsdecode(b"cut \xff.wav")
    truncated_path.write_bytes(recording.read_bytes()[:-9000])
    paths = ["empty.wav", recording, "no\x1b[2J.wav", truncated_path]
    process = run_cli("analyze", "-f", "jsonl", "--save", "-j", job_count, *paths)
    events = parse_events(process.stdout)
    assert process.returncode == 1
    sources = [event["source"] for event in events if event["type"] == "session.start"]
    assert sources == [str(recording), f"{tmp_path}/cut \ufffd.wav"]
    assert {event["type"] for event in events} >= {"turn", "speaker", "footprint", "session.end"}
    messages = [line for line in process.stderr.splitlines() if "saved as session" not in line]
    causes = ["empty.wav: the file is empty", "no.wav: no such file", "cut \ufffd.wav: the file is cut short"]
    assert all(cause in message for cause, message in zip(causes, messages, strict=True))
    assert sorted(invoke_cli("export", "--all", "-f", "jsonl")[1].splitlines()) == sorted(
        process.stdout.splitlines()
    )


def test_standard_input_with_progress_bar(recording):
    master, slave = pty.openpty()
    with recording.open("rb") as file:
        command = [*MOODPRINT, "analyze", "-", "-f", "srt"]
        process = subprocess.Popen(
            command, stdin=file, stdout=subprocess.PIPE, stderr=slave, env=os.environ | {"TERM": "xterm"}
        )
    os.close(slave)
    terminal_output = b""
    with suppress(OSError), os.fdopen(master, "rb", buffering=0) as file:
        while chunk := file.read(4096):
            terminal_output += chunk
    assert process.communicate()[0].startswith(b"1\n00:00:0")
    assert b"100%" in terminal_output


def test_directory_input_and_output(tmp_path, speech):
    (tmp_path / "study/more").mkdir(parents=True)
    for name, codec in [("a.wav", "pcm_s16le"), ("a.flac", "flac"), ("more/a.WAV", "pcm_s16le")]:
        write_media(tmp_path / "study" / name, speech[: 2 * SAMPLE_RATE], codec)
    for name in ("consent.pdf", "._a.wav"):
        (tmp_path / "study" / name).write_text("not audio")
    command = ["analyze", "study", "-f", "rttm", "-o", "out/"]
    assert "give -o DIRECTORY/" in invoke_cli("analyze", "study", "-f", "vtt")[2]
    assert invoke_cli(*command) == (0, "", "moodprint: ignoring other files in the directory: 1 .pdf\n")
    assert list_files(tmp_path / "out") == ["a.flac.rttm", "a.wav.rttm", "more/a.rttm"]
    paths = sorted((tmp_path / "out").rglob("*.rttm"))
    assert [path.read_text().split()[1] for path in paths] == ["a.flac", "a.wav", "more_a"]
    paths[0].write_text("corrected")
    paths[1].unlink()
    assert "exists already" in invoke_cli(*command)[2] and not paths[1].exists()
    assert invoke_cli(*command, "--skip-existing")[0] == 0
    assert [path.read_text()[:7] for path in paths] == ["correct", "SPEAKER", "SPEAKER"]
    assert invoke_cli("analyze", "study", "-o", "study.speakers.csv")[0] == 0
    rows = parse_rows((tmp_path / "study.speakers.csv").read_text())
    assert [row["source"].partition("/study/")[2] for row in rows] == ["a.flac", "a.wav", "more/a.WAV"]


def test_track_option(tmp_path, speech):
    write_multitrack_media(tmp_path / "obs.mkv", [0 * speech, speech])
    status, stdout, stderr = invoke_cli("analyze", "obs.mkv")
    assert status == 0 and "No speech" in stdout and "2 audio tracks" in stderr
    status, stdout, stderr = invoke_cli("analyze", "obs.mkv", "--track", 2)
    assert (status, stderr) == (0, "") and "Speaker 1" in stdout


def test_failure_neither_creates_nor_replaces_output(tmp_path, recording):
    (tmp_path / "old.csv").write_text("previous")
    for arguments, cause in [
        (["missing.wav", "-o", "new.csv"], "no such file"),
        (["missing.wav", "-o", "old.csv", "--force"], "no such file"),
        ([recording, "-o", "old.csv"], "exists already"),
        ([recording, "-o", recording, "-f", "csv", "--force"], "is the input"),
        ([recording, "--transcript", "old.csv", "-o", "old.csv", "--force"], "is the input"),
        ([recording, "-o", "old.csv/a.csv"], "cannot write"),
        ([recording, "--plain"], "--plain applies to"),
        (["old.csv"], "analyze --text"),
        ([recording, "--language", "klingon"], "klingon"),
    ]:
        status, _, stderr = invoke_cli("analyze", *arguments)
        assert (status, stderr.count("\n"), cause in stderr) == (1, 1, True), stderr
    assert (tmp_path / "old.csv").read_text() == "previous"
    assert sorted(path.name for path in tmp_path.iterdir() if path.is_file()) == ["old.csv", "valid.wav"]


def test_failed_segment_sets_exit_status_and_is_retried(tmp_path, speech, monkeypatch):
    write_media(tmp_path / "a.wav", np.concatenate([speech, 0 * speech, speech]))
    command = ["analyze", "a.wav", "-o", "out/", "--skip-existing"]
    process_segment = SegmentProcessor.process_segment
    for failure_start, expected_files in [(0, []), (6, ["a.incomplete.txt"]), (99, ["a.txt"])]:

        def process_or_raise(self, segment, *arguments, failure_start=failure_start):
            if segment.start >= failure_start:
                raise RuntimeError("injected")
            return process_segment(self, segment, *arguments)

        monkeypatch.setattr(SegmentProcessor, "process_segment", process_or_raise)
        status, _, stderr = invoke_cli(*command)
        assert status == ("a.wav: analysis failed for" in stderr) == (failure_start < 99)
        assert list_files(tmp_path / "out") == expected_files


def test_force_never_destroys_redirected_files(tmp_path):
    build_long_session(1).save_log()
    (path := tmp_path / "a.txt").write_text("Ann: Hello\n")
    with path.open("rb") as file:
        assert "is the input" in run_cli("analyze", "--text", "-", "-o", path, "--force", stdin=file).stderr
    with path.open("ab") as file:
        subprocess.run([*MOODPRINT, "export", "-o", "/dev/stdout", "--force"], stdout=file, check=True)
    assert path.read_text().startswith("Ann: Hello\ntalk.wav (1:0")


@pytest.mark.parametrize(
    ("signal_number", "job_count"), [(signal.SIGINT, 2), (signal.SIGKILL, 2), (signal.SIGHUP, 1)]
)
def test_signal_leaves_no_worker_and_no_file(tmp_path, speech, signal_number, job_count):
    (scratch_directory := tmp_path / "scratch").mkdir()
    paths = [
        write_media(tmp_path / "short.wav", speech),
        write_media(tmp_path / "long.wav", np.tile(speech, 200)),
    ]
    command = [*MOODPRINT, "analyze", "-j", str(job_count), "missing.wav", paths[0], "missing2.wav", paths[1]]
    environment = os.environ | {"TMPDIR": str(scratch_directory)}
    with subprocess.Popen(
        [*command, "-o", scratch_directory / "a.csv"], stderr=subprocess.PIPE, text=True, env=environment
    ) as process:
        assert "missing.wav" in process.stderr.readline()
        assert "missing2.wav" in process.stderr.readline()  # the short file's words have been written
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal_number)
        assert "Traceback" not in process.communicate()[1] and process.returncode
    wait_until(
        lambda: not any(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in workers)
    )
    assert [path for path in scratch_directory.rglob("*") if path.is_file() and path.stat().st_size] == []


def test_text_input_gives_session_without_voice(tmp_path):
    (tmp_path / "a.txt").write_text(
        "Ann: I am so happy, this is wonderful!\nBen: The train leaves at six.\nBen: Привет\n"
    )
    events = parse_events(invoke_cli("analyze", "--text", "a.txt", "-f", "jsonl")[1])
    turns = [event for event in events if event["type"] == "turn"]
    assert [(turn["speaker"], turn["emotion"]["label"], turn["voice"], turn["start"]) for turn in turns] == [
        ("s1", "happy", None, 0),
        ("s2", "neutral", None, 2.8),
        ("s2", "neutral", None, 4.8),
    ]
    assert turns[2]["words"] is None
    assert next(event for event in events if event["type"] == "footprint")["influence"] == [turns[0]["seq"]]
    assert "only English" in run_cli("analyze", "--text", "-", input="Иван: Привет").stderr


def test_export_of_several_sessions_reads_back(tmp_path):
    builders = [build_long_session(0.3, seed, source=f"{seed}.wav") for seed in range(2)]
    log_paths = [builder.save_log() for builder in builders]
    assert invoke_cli("export", *log_paths, "-o", "all.csv")[0] == 0
    assert "give -o DIRECTORY/" in invoke_cli("export", "--all", "-f", "docx")[2]
    assert invoke_cli("export", "--all", "-f", "docx", "-o", "out/")[0] == 0
    assert list_files(tmp_path / "out") == sorted(f"{path.stem}.docx" for path in log_paths)
    columns = ["source", "speaker", "start", "end", "text"]
    expected = [row for row in parse_rows((tmp_path / "all.csv").read_text()) if row["text"]]
    rows = parse_rows(invoke_cli("analyze", "--text", "all.csv", "-f", "csv")[1])
    assert [[row[column] for column in columns] for row in rows] == [
        [row[column] for column in columns] for row in expected
    ]
    assert len({row["session"] for row in rows}) == 2
