"""The file of enrolled speakers, which is the only place where embeddings are stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import platformdirs

from moodprint import paths
from moodprint.errors import MoodprintError
from moodprint.io.atomic_write import write_atomic

FORMAT_VERSION = 1


class EnrollmentSample(msgspec.Struct, frozen=True):
    """The speaker embedding of one recording."""

    model: str  # the version of the embedding model
    seconds: float  # of speech
    voice: tuple[float, ...]


class EnrolledSpeaker(msgspec.Struct):
    name: str
    samples: list[EnrollmentSample]


class _FileHeader(msgspec.Struct):
    version: int


class _EnrollmentFile(_FileHeader):
    people: list[EnrolledSpeaker]


def get_enrollment_path() -> Path:
    """Unlike `paths.get_data_directory`, this creates nothing, so analysis works with a read-only home."""
    return platformdirs.user_data_path(paths.APPLICATION_NAME) / "voices.json"


def read_enrolled_speakers(path: Path) -> list[EnrolledSpeaker]:
    try:
        content = path.read_bytes()
        if (version := msgspec.json.decode(content, type=_FileHeader).version) != FORMAT_VERSION:
            raise MoodprintError(
                f"{path} has version {version}, and this release reads version {FORMAT_VERSION}"
            )
        return msgspec.json.decode(content, type=_EnrollmentFile).people
    except FileNotFoundError, NotADirectoryError:
        return []
    except OSError as error:
        raise MoodprintError(f"cannot read {path}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise MoodprintError(f"{path} is corrupt; `moodprint speakers forget --all` removes it") from error


@contextmanager
def edit_enrolled_speakers() -> Iterator[list[EnrolledSpeaker]]:
    """Yield the enrolled speakers for modification in place, under a lock, and then write them."""
    from filelock import FileLock  # slow to import, and analysis only reads the file

    path = get_enrollment_path()
    with FileLock(paths.get_data_directory() / "voices.lock", mode=0o600):
        speakers = read_enrolled_speakers(path)
        yield speakers
        if speakers:
            write_atomic(path, msgspec.json.encode(_EnrollmentFile(FORMAT_VERSION, speakers)))
        else:
            path.unlink(missing_ok=True)
