"""The daemon's files: its instance lock, its address file, and the state that persists across restarts."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from moodprint import paths
from moodprint.errors import MoodprintError
from moodprint.io.atomic_write import write_atomic
from moodprint.publish.remote import ADDRESSES_FILE_NAME, Addresses


@dataclass(frozen=True)
class DaemonState:
    runtime_directory: Path = field(default_factory=paths.get_runtime_directory)
    state_directory: Path = field(default_factory=paths.get_state_directory)

    @contextmanager
    def hold_instance_lock(self) -> Iterator[None]:
        import filelock  # slow to import, and `pause` does not need it

        with ExitStack() as stack:
            try:
                lock_path = self.runtime_directory / "daemon.lock"
                stack.enter_context(filelock.FileLock(lock_path, blocking=False, mode=0o600))
            except filelock.Timeout:
                raise MoodprintError("a daemon is already running; `moodprint status` shows it") from None
            except OSError as error:
                raise MoodprintError(f"cannot write in {self.runtime_directory}: {error.strerror}") from error
            (self.runtime_directory / ADDRESSES_FILE_NAME).unlink(missing_ok=True)  # left by a killed daemon
            yield

    @contextmanager
    def publish_addresses(self, addresses: Addresses) -> Iterator[None]:
        path = self.runtime_directory / ADDRESSES_FILE_NAME
        write_atomic(path, msgspec.json.encode(addresses))
        try:
            yield
        finally:
            path.unlink(missing_ok=True)

    @property
    def is_paused(self) -> bool:
        return (self.state_directory / "paused").exists()

    def save_pause_state(self, is_paused: bool) -> None:
        path = self.state_directory / "paused"
        if is_paused:
            self._write_state_file(path.name, b"")  # empty, so that it needs no disk block
        elif self.is_paused:
            try:
                path.unlink()
            except OSError as error:
                raise MoodprintError(f"cannot delete {path}: {error.strerror}") from error

    def is_known_device(self, device_name: str) -> bool:
        """Return whether `device_name` is the last `--device` value that opened."""
        with suppress(OSError):
            return (self.state_directory / "device").read_bytes() == os.fsencode(device_name)
        return False

    def save_device_name(self, device_name: str) -> None:
        with suppress(MoodprintError):
            self._write_state_file("device", os.fsencode(device_name))

    def _write_state_file(self, file_name: str, content: bytes) -> None:
        write_atomic(paths.create_private_directory(self.state_directory) / file_name, content)
