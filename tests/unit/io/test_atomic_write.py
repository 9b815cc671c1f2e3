import errno
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from moodprint.errors import MoodprintError
from moodprint.io.atomic_write import open_atomic, write_atomic


@pytest.fixture(params=["with O_TMPFILE", "without O_TMPFILE"])
def directory(request, tmp_path, monkeypatch):
    original_open = os.open

    def open_without_tmpfile(path, flags, *args, **kwargs):
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            raise OSError(errno.EOPNOTSUPP, "Operation not supported")
        return original_open(path, flags, *args, **kwargs)

    if request.param == "without O_TMPFILE":
        monkeypatch.setattr(os, "open", open_without_tmpfile)
    return tmp_path / "output"


def test_file_is_unnamed_until_complete_and_private(directory):
    with open_atomic(directory / "a.txt") as file:
        file.write(b"content")
        file.flush()
        assert list(directory.iterdir()) == []
    assert {path.name: path.read_bytes() for path in directory.iterdir()} == {"a.txt": b"content"}
    assert stat.S_IMODE((directory / "a.txt").stat().st_mode) == 0o600


def test_exception_keeps_previous_content(directory):
    write_atomic(directory / "a.txt", b"old")
    with pytest.raises(KeyError), open_atomic(directory / "a.txt", overwrite=True) as file:
        file.write(b"new")
        raise KeyError
    assert {path.name: path.read_bytes() for path in directory.iterdir()} == {"a.txt": b"old"}


def test_file_created_concurrently_is_not_replaced(directory):
    with pytest.raises(MoodprintError, match="exists already"), open_atomic(directory / "a.txt"):
        (directory / "a.txt").write_text("other")
    assert (directory / "a.txt").read_text() == "other"


def test_symbolic_link_is_followed(directory):
    write_atomic(directory / "target", b"old")
    (directory / "link").symlink_to("target")
    write_atomic(directory / "link", b"new")
    assert (directory / "link").is_symlink() and (directory / "target").read_bytes() == b"new"


@pytest.mark.parametrize("overwrite", [False, True])
def test_descriptor_path_appends_to_redirected_file(tmp_path, overwrite):
    (log_path := tmp_path / "log").write_bytes(b"earlier\n")
    with (
        log_path.open("ab") as log_file,
        open_atomic(Path(f"/dev/fd/{log_file.fileno()}"), overwrite=overwrite) as file,
    ):
        file.write(b"later\n")
    assert log_path.read_bytes() == b"earlier\nlater\n"


def test_sigkill_leaves_no_file(tmp_path):
    program = (
        "import os, pathlib, sys; from moodprint.io.atomic_write import open_atomic\n"
        "with open_atomic(pathlib.Path(sys.argv[1])) as file:\n"
        "    file.write(bytes(99999)); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "output" / "a"]).returncode == -9
    assert list((tmp_path / "output").iterdir()) == []
