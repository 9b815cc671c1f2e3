"""The commands that the owner token may send to the daemon, as `POST /api/<name>`."""

from typing import Annotated

import msgspec

from moodprint.errors import MoodprintError
from moodprint.io.sanitize import validate_name

SpeakerId = Annotated[str, msgspec.Meta(max_length=80)]


class Pause(msgspec.Struct):
    pass


class Resume(msgspec.Struct):
    pass


class Name(msgspec.Struct):
    speaker: SpeakerId
    name: str

    def __post_init__(self) -> None:
        self.name = validate_name(self.name)


class Merge(msgspec.Struct):
    speaker: SpeakerId
    into: SpeakerId


class Unmerge(msgspec.Struct):
    speaker: SpeakerId


Command = Pause | Resume | Name | Merge | Unmerge
COMMAND_TYPES: dict[str, type[Command]] = {
    "pause": Pause,
    "resume": Resume,
    "name": Name,
    "merge": Merge,
    "unmerge": Unmerge,
}


def parse_command(command_name: str, body: bytes) -> Command:
    try:
        return msgspec.json.decode(body or b"{}", type=COMMAND_TYPES[command_name])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise MoodprintError(f"cannot {command_name}: {error}") from error
