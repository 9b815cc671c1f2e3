"""Corpora as lists of recordings, read from CSV manifests."""

import csv
import io
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from moodprint.audio import file_reader
from moodprint.audio.constants import SAMPLE_RATE, Float32Array
from moodprint.errors import MoodprintError
from moodprint.io.atomic_write import open_atomic
from moodprint.io.csv_reader import Columns, normalize_keyword, read_table
from moodprint.io.sanitize import escape_cell

DEFAULT_DATA_DIRECTORY = Path("../shared/data")
MANIFEST_NAME = "manifest.csv"

VOTE_COLUMNS = tuple(f"votes_{code}" for code in ("ANG", "DIS", "FEA", "HAP", "NEU", "SAD"))
PATH_COLUMN: Columns = {
    "path": ("file", "filename", "file name", "file path", "audio", "clip", "recording", "wav")
}
OPTIONAL_COLUMNS: Columns = {
    "label": ("emotion", "class", "category"),
    "speaker": ("speaker id", "actor", "person", "participant", "subject"),
    **dict.fromkeys(("split", "language", "fold", "intensity", "heard_intensity", *VOTE_COLUMNS), ()),
    **dict.fromkeys(("sex", "age", "race", "sentence", "text", "source", "turns"), ()),
}
TURN_COLUMNS: Columns = dict.fromkeys(("start", "end", "speaker", "text"), ())


@dataclass(frozen=True)
class Recording:
    """A manifest row: an audio file, or the interval from `start` to `end` in one."""

    path: Path
    corpus: str
    speaker: str = ""  # "corpus/id", so that it is unique in a pool; empty if not known
    label: str = ""  # as the corpus spells it
    split: str = "train"
    start: float = 0.0  # seconds
    end: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)  # OPTIONAL_COLUMNS

    def load_audio(self) -> Float32Array:
        """[samples] at 16 kHz, mono."""
        if self.end is None:
            return file_reader.read_audio(self.path)
        return _read_audio_cached(self.path)[
            round(self.start * SAMPLE_RATE) : round(self.end * SAMPLE_RATE)
        ].copy()


_read_audio_cached = lru_cache(maxsize=4)(
    file_reader.read_audio
)  # a conversation's turns are loaded consecutively


def build_recording(path: Path, corpus: str, cells: Mapping[str, str]) -> Recording:
    return Recording(
        path=path,
        corpus=corpus,
        speaker=f"{corpus}/{cells['speaker']}" if cells.get("speaker") else "",
        label=cells.get("label", ""),
        split=normalize_keyword(cells.get("split", "")) or "train",
        columns=cells,
    )


def read_manifest(manifest: Path) -> list[Recording]:
    """Paths are relative to the manifest's directory, whose name is the corpus name."""
    directory = manifest.resolve().parent
    return [
        build_recording(directory / row["path"], directory.name, row.cells)
        for row in read_table(manifest, PATH_COLUMN, OPTIONAL_COLUMNS)
    ]


def write_table(path: Path, rows: Sequence[Mapping[str, object]], overwrite: bool = False) -> None:
    """Write a spreadsheet-safe CSV file whose columns are the union of the rows' keys."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list({column: None for row in rows for column in row}))
    writer.writeheader()
    writer.writerows({c: escape_cell(v) if isinstance(v, str) else v for c, v in row.items()} for row in rows)
    with open_atomic(path, overwrite=overwrite) as file:
        file.write(text.getvalue().encode("utf-8-sig", errors="replace"))


def load_corpus(data_directory: Path, corpus: str, split: str | None = None) -> list[Recording]:
    """Return the recordings of `corpus`, or only those of its "train" or "test" split."""
    manifest = data_directory / corpus / MANIFEST_NAME
    if not manifest.is_file():
        raise MoodprintError(
            f"{manifest} does not exist: check --data, or build it with `moodprint-train prepare`"
        )
    return [recording for recording in read_manifest(manifest) if split in (None, recording.split)]


def load_turns(conversation: Recording) -> list[Recording]:
    """Return the reference turns of a conversation. Their transcripts are in `columns["text"]`."""
    return [
        replace(
            conversation,
            speaker=f"{conversation.corpus}/{conversation.path.stem}/{row['speaker']}",
            start=float(row["start"]),
            end=float(row["end"]),
            columns={**conversation.columns, **row.cells},
        )
        for row in read_table(
            conversation.path.parent / conversation.columns["turns"], TURN_COLUMNS, {"label": ()}
        )
    ]


def map_labels(recordings: Iterable[Recording], label_map: Mapping[str, str]) -> list[Recording]:
    """Relabel the recordings whose label is a key of `label_map`, and drop the others."""
    return [
        replace(recording, label=label_map[recording.label])
        for recording in recordings
        if recording.label in label_map
    ]


def has_speakers(recordings: Iterable[Recording]) -> bool:
    """Return whether every recording has a speaker, and there are at least two speakers."""
    speakers = {recording.speaker for recording in recordings}
    return "" not in speakers and len(speakers) > 1


def assign_speaker_folds(recordings: Sequence[Recording], fold_count: int, seed: int = 0) -> list[int]:
    """Return a fold index for each recording, distributing each corpus's speakers in a seeded order.

    A recording without a speaker is treated as a separate speaker.
    """
    speakers: dict[str, set[str]] = defaultdict(set)
    for recording in recordings:
        speakers[recording.corpus].add(recording.speaker or recording.path.name)
    speaker_folds = {}
    for corpus, names in speakers.items():
        order = random.Random(f"{seed} {corpus}").sample(sorted(names), len(names))
        speaker_folds.update({(corpus, name): position % fold_count for position, name in enumerate(order)})
    return [
        speaker_folds[recording.corpus, recording.speaker or recording.path.name] for recording in recordings
    ]


def assign_folds(recordings: Sequence[Recording], fold_count: int, seed: int = 0) -> list[int]:
    """Return a fold index for each recording: speaker-disjoint if possible, else stratified by label."""
    if has_speakers(recordings):
        return assign_speaker_folds(recordings, fold_count, seed)
    order = sorted(
        random.Random(seed).sample(range(len(recordings)), len(recordings)),
        key=lambda index: recordings[index].label,
    )
    return [position % fold_count for position, _ in sorted(enumerate(order), key=lambda pair: pair[1])]


def split_validation(
    recordings: Sequence[Recording], share: float = 0.15, seed: int = 0
) -> tuple[list[Recording], list[Recording]]:
    """Return (training, validation). About `share` of each corpus's speakers, at least one, validate."""
    folds = assign_speaker_folds(recordings, round(1 / share), seed)
    training = [recording for recording, fold in zip(recordings, folds, strict=True) if fold]
    return training, [recording for recording, fold in zip(recordings, folds, strict=True) if not fold]
