"""Reading and validating a user's labelled clips, from a directory or a table."""

import os
import unicodedata
from dataclasses import replace
from pathlib import Path

from moodprint.errors import MoodprintError
from moodprint.io.csv_reader import Row, normalize_keyword, read_table
from moodprint_training.data import corpora, corpus_layouts
from moodprint_training.data.corpora import Recording

SPLIT_ALIASES = {
    **dict.fromkeys(("", "train", "training", "dev", "val", "valid", "validation"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def read_user_recordings(source: Path) -> list[Recording]:
    """`source` is a table with `path` and `label` columns, or a directory that `prepare` accepts."""
    if (source / corpora.MANIFEST_NAME).is_file():
        source = source / corpora.MANIFEST_NAME
    if source.is_dir():
        clips = corpus_layouts.build_recordings(corpus_layouts.scan_corpus(source)[1], source.resolve().name)
    else:
        clips = _read_recording_table(source)
    return [
        replace(clip, speaker=normalize_keyword(clip.speaker)) for clip in clips
    ]  # "Ann" and "ann" are one person


def _read_recording_table(table: Path) -> list[Recording]:
    directory = table.resolve().parent
    clips: dict[Path, Recording] = {}
    for row in read_table(
        table, {**corpora.PATH_COLUMN, "label": corpora.OPTIONAL_COLUMNS["label"]}, corpora.OPTIONAL_COLUMNS
    ):
        for column in ("path", "label"):
            if not row[column]:
                raise row.build_error(f"the {column} is missing")
        if normalize_keyword(row["split"]) not in SPLIT_ALIASES:
            raise row.build_error(f"split is {row['split']!r}, not train or test")
        cells = {**row.cells, "split": SPLIT_ALIASES[normalize_keyword(row["split"])]}
        clip = corpora.build_recording(_resolve_audio_path(directory, row), directory.name, cells)
        if normalize_keyword(clips.setdefault(clip.path, clip).label) != normalize_keyword(clip.label):
            raise row.build_error(f"{row['path']} has the label {clips[clip.path].label!r} in an earlier row")
    if not clips:
        raise MoodprintError(f"{table}: there are no clips below the header")
    return list(clips.values())


def _resolve_audio_path(directory: Path, row: Row) -> Path:
    """Resolve the row's path, accepting Windows separators and macOS's decomposed Unicode."""
    cell = row["path"]
    for name in (
        cell,
        cell.replace("\\", "/"),
        unicodedata.normalize("NFD", cell.replace("\\", "/")),
    ):
        if os.path.isfile(path := directory / os.path.expanduser(name)):  # noqa: PTH111, PTH113 (these do not raise)
            return path.resolve()
    raise row.build_error(f"there is no file {directory / cell}")
