"""Expanding the directories among the arguments to the files in them."""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from moodprint.errors import MoodprintError

RECORDING_SUFFIXES = {
    *(
        ".3gp",
        ".aac",
        ".ac3",
        ".aif",
        ".aifc",
        ".aiff",
        ".amr",
        ".ape",
        ".asf",
        ".au",
        ".avi",
        ".caf",
        ".dss",
    ),
    *(
        ".dts",
        ".eac3",
        ".flac",
        ".flv",
        ".m2ts",
        ".m4a",
        ".m4b",
        ".m4v",
        ".mka",
        ".mkv",
        ".mov",
        ".mp2",
        ".mp3",
    ),
    *(
        ".mp4",
        ".mpeg",
        ".mpg",
        ".mts",
        ".mxf",
        ".oga",
        ".ogg",
        ".ogv",
        ".opus",
        ".sph",
        ".spx",
        ".ts",
        ".tta",
    ),
    *(".voc", ".w64", ".wav", ".weba", ".webm", ".wma", ".wmv", ".wv"),
}
TRANSCRIPT_SUFFIXES = {".csv", ".md", ".sbv", ".srt", ".tsv", ".txt", ".vtt"}


class InputFiles(NamedTuple):
    paths: list[str]  # without duplicates
    directories: list[str]
    ignored_suffixes: Counter[str]  # of the other files in the directories


def find_input_files(arguments: list[str], suffixes: Collection[str], output_path: Path | None) -> InputFiles:
    """Replace each directory by its files with one of `suffixes`, recursively and in order of name.

    Hidden entries and `output_path` are excluded.
    """
    inputs = InputFiles([], [], Counter())
    paths_by_location: dict[str, str] = {}
    for argument in arguments:
        paths = [argument]
        if argument != "-" and os.path.isdir(argument):  # noqa: PTH112 (Path("") is a directory)
            inputs.directories.append(argument)
            files = sorted(_iter_files(Path(argument), output_path.resolve() if output_path else None))
            paths = [str(path) for path in files if path.suffix.lower() in suffixes]
            inputs.ignored_suffixes.update(
                path.suffix or path.name for path in files if path.suffix.lower() not in suffixes
            )
            if not paths:
                raise MoodprintError(
                    f"{argument}: no file has one of the suffixes {' '.join(sorted(suffixes))}"
                )
        for path in paths:
            paths_by_location.setdefault(path if path == "-" else os.path.abspath(path), path)  # noqa: PTH100
    return inputs._replace(paths=list(paths_by_location.values()))


def _iter_files(directory: Path, excluded_path: Path | None) -> Iterator[Path]:
    try:
        paths = [path for path in directory.iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise MoodprintError(f"cannot list {directory}: {error.strerror}") from error
    for path in paths:
        if path.resolve() == excluded_path:
            continue
        if path.is_dir(follow_symlinks=False):
            yield from _iter_files(path, excluded_path)
        else:
            yield path
