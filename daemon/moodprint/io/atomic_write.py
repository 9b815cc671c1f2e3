"""Atomic file replacement. A partial file has no name, so even SIGKILL leaves nothing behind."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from moodprint.errors import MoodprintError

PRIVATE_MODE = 0o600
MAX_SYMLINK_DEPTH = 40


def check_not_exists(path: Path) -> None:
    """Raise `MoodprintError` if writing to `path` would replace a regular file."""
    if path.is_file() and find_descriptor(path) is None:
        raise MoodprintError(f"{path} exists already; give --force to replace it")


def find_descriptor(path: Path) -> int | None:
    """Return the open file descriptor that a path such as /dev/stdout or /dev/fd/3 refers to, if any."""
    descriptor_directory = os.path.realpath("/proc/self/fd")
    with suppress(OSError, ValueError):  # raised at the first path that is not a symbolic link
        for _ in range(MAX_SYMLINK_DEPTH):
            if os.path.realpath(path.parent) == descriptor_directory:
                return int(path.name)
            path = path.parent / path.readlink()
    return None


def write_atomic(path: Path, content: bytes, *, mode: int = PRIVATE_MODE) -> None:
    """Create or replace `path` with `content`. See `open_atomic`."""
    with open_atomic(path, overwrite=True, mode=mode) as file:
        file.write(content)


@contextmanager
def open_atomic(path: Path, *, overwrite: bool = False, mode: int = PRIVATE_MODE) -> Iterator[BinaryIO]:
    """Yield a seekable file that is synced and named `path` when the block exits without an exception.

    Missing parent directories are created. A pipe, a device or an open descriptor cannot be replaced, and is
    written directly. An `OSError` is raised as `MoodprintError`.
    """
    try:
        if (descriptor := find_descriptor(path)) is not None:
            with open(descriptor, "wb", closefd=False) as file:  # keeps the offset and O_APPEND of `>> log`
                yield file
        elif path.exists() and not path.is_file():
            with path.open("wb") as file:
                yield file
        else:
            if not overwrite:
                check_not_exists(path)
            target_path = Path(os.path.realpath(path))
            target_path.parent.mkdir(parents=True, exist_ok=True)
            with _open_unnamed(target_path.parent, mode) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
                if not overwrite:
                    check_not_exists(path)  # another process may have created it meanwhile
                _commit_file(file, target_path, mode)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise MoodprintError(f"cannot write {path}: {(error.strerror or str(error)).lower()}") from error


def _open_unnamed(directory: Path, mode: int) -> BinaryIO:
    try:
        return os.fdopen(os.open(directory, os.O_TMPFILE | os.O_RDWR, mode), "w+b")
    except OSError as error:
        if error.errno != errno.EOPNOTSUPP:
            raise
        return tempfile.TemporaryFile(dir=directory)  # exFAT and NFS lack O_TMPFILE


def _commit_file(file: BinaryIO, target_path: Path, mode: int) -> None:
    """Name the complete `file`. link(2) cannot replace a file, so it gets a temporary name first."""
    temporary_path = target_path.with_name(f".{secrets.token_hex(6)}.part")
    try:
        try:
            os.link(f"/proc/self/fd/{file.fileno()}", temporary_path, follow_symlinks=True)
        except OSError:  # only a file that was opened with O_TMPFILE can be linked
            with open(temporary_path, "xb", opener=partial(os.open, mode=mode)) as copy:
                file.seek(0)
                shutil.copyfileobj(file, copy)
                copy.flush()
                os.fsync(copy.fileno())
        temporary_path.replace(target_path)
    finally:
        temporary_path.unlink(missing_ok=True)
