import os
import pty
import re
import signal
import subprocess

from tests.support.fixtures import MOODPRINT, run_cli


def read_lines_until(process, text):
    lines = [process.stdout.readline()]
    while text not in lines[-1]:
        assert lines[-1], lines
        lines.append(process.stdout.readline())
    return [line.strip() for line in lines]


def test_piped_output_is_plain_lines_through_a_restart(fake_daemon):
    turn = fake_daemon.publish_turn("Before it began", label="sad", word_confidences=[1, 0.2, 1])
    command = [*MOODPRINT, "watch", "--doubt", "--highlights", "--highlight", "began"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        assert read_lines_until(process, "footprint")[-2:] == [
            "0:00  Speaker 1 (sad): Before it(?) «began»",
            "(footprint of Speaker 1: sad, intensity 0.9)",
        ]
        fake_daemon.publish_partial("Unfinished")
        fake_daemon.name_speaker("s1", "Ann\x1b[2J")
        fake_daemon.publish_burst("laugh", label="neutral")
        fake_daemon.publish_revision(turn, text="Before")
        fake_daemon.publish_status("paused")
        assert read_lines_until(process, "paused")[:3] == [
            "(Speaker 1 is now Ann)",
            "0:02  Ann: [laughs]",
            "(corrected: 0:00  Ann (sad): Before)",
        ]
        fake_daemon.stop()
        read_lines_until(process, "disconnected")
        fake_daemon.start().publish_turn("After the restart")
        read_lines_until(process, "After the restart")
    finally:
        process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[0]
    assert process.returncode == 0


def test_terminal_output_has_partials_and_footprints(fake_daemon):
    fake_daemon.publish_turn("Good news", label="happy")
    controller_fd, terminal_fd = pty.openpty()
    process = subprocess.Popen([*MOODPRINT, "watch"], stdout=terminal_fd, env=os.environ | {"TERM": "xterm"})
    os.close(terminal_fd)
    output = b""
    try:
        for expected in (b"Good news", b"intensity 0.9", b"listening to Desk microphone", b"Unfinished"):
            while expected not in output:
                output += os.read(controller_fd, 4096)
                fake_daemon.publish_partial("Unfinished")
    finally:
        process.kill()
        process.wait()
        os.close(controller_fd)
    assert re.sub(rb"\x1b\[[\d;]*m", b"", output).count(b"Speaker 1: Good news  happy") == 1


def test_fails_with_one_line_without_a_daemon():
    result = run_cli("watch")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "not running" in result.stderr
