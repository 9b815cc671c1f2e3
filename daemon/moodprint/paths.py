"""The locations of the user's files, and their private permissions."""

import os
import warnings
from pathlib import Path

import platformdirs

from moodprint.errors import MoodprintError

APPLICATION_NAME = "moodprint"


def get_settings_path() -> Path:
    return platformdirs.user_config_path(APPLICATION_NAME) / "settings.toml"


def get_data_directory() -> Path:
    return create_private_directory(platformdirs.user_data_path(APPLICATION_NAME))


def get_sessions_directory() -> Path:
    """Return the directory of the logs, which are named `<session id>.jsonl`."""
    return create_private_directory(get_data_directory() / "sessions")


def get_state_directory() -> Path:
    """Return the directory of the tokens, the port and the pause state. It may not exist yet."""
    return platformdirs.user_state_path(APPLICATION_NAME)


def get_runtime_directory() -> Path:
    """Return the directory of the running daemon's socket, lock and address file."""
    with warnings.catch_warnings(action="ignore"):  # platformdirs warns if XDG_RUNTIME_DIR is unset
        return create_private_directory(platformdirs.user_runtime_path(APPLICATION_NAME))


def create_private_directory(directory: Path) -> Path:
    """Create `directory` with mode 0700, or restrict an existing one to that mode."""
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        stat_result = directory.stat()
        if stat_result.st_uid != os.getuid():
            raise MoodprintError(f"cannot use the directory {directory}: it belongs to another user")
        if stat_result.st_mode & 0o077:
            directory.chmod(0o700)
    except OSError as error:
        raise MoodprintError(f"cannot use the directory {directory}: {error.strerror}") from error
    return directory


def open_private(path: str | Path, flags: int) -> int:
    """An `opener` for `open` that creates files with mode 0600."""
    return os.open(path, flags | os.O_CLOEXEC, 0o600)
