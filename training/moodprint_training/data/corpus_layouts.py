"""Building manifests from corpora in their published layouts, or from one directory per label."""

import re
from collections.abc import Callable
from pathlib import Path

from moodprint.errors import MoodprintError
from moodprint.io.csv_reader import read_table
from moodprint_training.data import corpora
from moodprint_training.tua.pool import SYNONYMS, unify_label

ManifestRow = dict[str, str]

# In order of preference: CREMA-D and RAVDESS hold each clip in more than one.
MEDIA_SUFFIXES = (
    *(".wav", ".flac", ".aiff", ".aif", ".opus", ".ogg", ".oga", ".mp3", ".m4a", ".aac", ".wma", ".amr"),
    *(".caf", ".webm", ".mp4", ".mkv", ".mov", ".flv"),
)

RAVDESS_LABELS = ("neutral", "calm", "happy", "sad", "angry", "fearful", "disgusted", "surprised")
RAVDESS_FOLDS = "154246433212625565311634"  # EmoBox's fold of each actor
EMODB_LABELS = dict(W="anger", L="boredom", E="disgust", A="fear", F="happiness", T="sadness", N="neutral")  # noqa: C408
EMOGATOR_LABELS = (  # noqa: SIM905
    "Adoration,Amusement,Anger,Awe,Confusion,Contempt,Contentment,Desire,Disappointment,Disgust,Distress,"
    "Ecstasy,Elation,Embarrassment,Fear,Guilt,Interest,Neutral,Pain,Pride,Realization,Relief,Romantic Love,"
    "Sadness,Serenity,Shame,Surprise (Negative),Surprise (Positive),Sympathy,Triumph"
).split(",")


def _get_split_name(is_test: bool) -> str:
    return "test" if is_test else "train"


# Each corpus's test speakers are fixed: the bundled models were not trained on them.
def _parse_ravdess_name(channel: str, emotion: str, level: str, actor: str) -> ManifestRow | None:
    if channel != "01":  # song
        return None
    fold = RAVDESS_FOLDS[int(actor) - 1]
    return {
        "speaker": actor,
        "label": RAVDESS_LABELS[int(emotion) - 1],
        "language": "en",
        "split": _get_split_name(fold == "1"),
        "fold": fold,
        "intensity": "normal" if level == "01" else "strong",
    }


def _parse_crema_d_name(actor: str, sentence: str, emotion: str, level: str) -> ManifestRow:
    details = {
        "language": "en",
        "split": _get_split_name(int(actor) % 6 == 1),
        "intensity": level,
        "sentence": sentence,
    }
    return {"speaker": actor, "label": emotion, **details}


def _parse_emodb_name(actor: str, emotion: str) -> ManifestRow:
    return {
        "speaker": actor,
        "label": EMODB_LABELS[emotion],
        "language": "de",
        "split": _get_split_name(actor in ("03", "08")),
    }


def _parse_emogator_name(person: str, emotion: str) -> ManifestRow:
    return {
        "speaker": person,
        "label": EMOGATOR_LABELS[int(emotion) - 1],
        "split": _get_split_name(int(person) % 7 == 1),
    }


FILE_NAME_PARSERS: dict[str, tuple[str, Callable[..., ManifestRow | None]]] = {
    "ravdess": (r"03-(0[12])-(0[1-8])-(0[12])-0[12]-0[12]-(0[1-9]|1\d|2[0-4])", _parse_ravdess_name),
    "crema_d": (r"(10\d\d)_([A-Z]{3})_(ANG|DIS|FEA|HAP|NEU|SAD)_([A-Z]{1,2})", _parse_crema_d_name),
    "emodb": (r"(\d\d)[ab]\d\d([WLEAFTN])[a-z]", _parse_emodb_name),
    "emogator": (r"(\d{6})-(0[1-9]|[12]\d|30)-[1-3]", _parse_emogator_name),
}


def find_media_files(directory: Path) -> list[Path]:
    """Return the audio and video files below `directory`, skipping hidden files and directories."""
    if not directory.is_dir():
        raise MoodprintError(f"{directory}: no such directory")
    candidates = (p for p in directory.rglob("*") if p.suffix.lower() in MEDIA_SUFFIXES and p.is_file())
    paths = sorted(
        p for p in candidates if not any(part[0] == "." for part in p.relative_to(directory).parts)
    )
    if not paths:
        raise MoodprintError(f"{directory} holds no audio files")
    return paths


def scan_corpus(directory: Path) -> tuple[str | None, list[ManifestRow]]:
    """Return the recognised corpus's name, or None, and a row with an absolute path for each clip."""
    directory = directory.resolve()
    paths = find_media_files(directory)
    if {
        unify_label(part) for path in paths for part in path.relative_to(directory).parts[:-1]
    } & SYNONYMS.keys():
        return None, _label_by_directory(
            directory, paths
        )  # the user has sorted them, whatever their names say
    for name, (pattern, parse_name) in FILE_NAME_PARSERS.items():
        preferred_last = sorted(paths, key=lambda path: -MEDIA_SUFFIXES.index(path.suffix.lower()))
        matches = [(path, match) for path in preferred_last if (match := re.fullmatch(pattern, path.stem))]
        if len(matches) >= sum(path.suffix.lower() != ".mp4" for path in paths) / 2 and matches:
            clips = {path.stem: (path, parse_name(*match.groups())) for path, match in matches}
            entries = [{"path": str(path), **entry} for _, (path, entry) in sorted(clips.items()) if entry]
            if not entries:
                raise MoodprintError(
                    f"{directory} holds only songs; the speech is in Audio_Speech_Actors_01-24"
                )
            return name, _add_crema_d_metadata(directory, entries) if name == "crema_d" else entries
    return None, _label_by_directory(directory, paths)


def _add_crema_d_metadata(directory: Path, entries: list[ManifestRow]) -> list[ManifestRow]:
    """Add the actors' demographics and the audio-only votes, if their tables are present."""
    actors, votes = {}, {}
    for table in directory.rglob("VideoDemographics.csv"):
        actors = {
            r["ActorID"]: r for r in read_table(table, dict.fromkeys(("ActorID", "sex", "age", "race"), ()))
        }
    for table in directory.rglob("tabulatedVotes.csv"):
        columns = {
            "fileName": (),
            "heard_intensity": ("meanEmoResp",),
            **{c: (c[6],) for c in corpora.VOTE_COLUMNS},
        }
        # A clip has three rows: the voice alone comes first, then the face, then both.
        votes = {row["fileName"]: row for row in reversed(read_table(table, columns))}
    for entry in entries:
        if actor := actors.get(entry["speaker"]):
            entry.update({column: actor[column] for column in ("sex", "age", "race")})
        if audio_votes := votes.get(Path(entry["path"]).stem):
            entry.update(
                {column: audio_votes[column] for column in ("heard_intensity", *corpora.VOTE_COLUMNS)}
            )
    return entries


def _label_by_directory(directory: Path, paths: list[Path]) -> list[ManifestRow]:
    """Parse LABEL/clip or LABEL/SPEAKER/clip. SPEAKER/LABEL/clip is detected by known emotion names."""
    parent_parts = [path.relative_to(directory).parts[:-1] for path in paths]
    if () in parent_parts:
        file_name = paths[parent_parts.index(())].name
        raise MoodprintError(
            f"{directory}: {file_name} has no label; put each clip in a directory named for its label"
        )
    first, second = (
        {unify_label(p[depth]) for p in parent_parts if len(p) > depth} & SYNONYMS.keys() for depth in (0, 1)
    )
    if len(second) > len(first):
        if unlabelled := [path for path, parts in zip(paths, parent_parts, strict=True) if len(parts) < 2]:
            raise MoodprintError(f"{unlabelled[0]} has no label; put it in a directory named for its label")
        parent_parts = [(parts[1], parts[0]) for parts in parent_parts]
    return [
        {"path": str(path), "speaker": parts[1] if len(parts) > 1 else "", "label": parts[0]}
        for path, parts in zip(paths, parent_parts, strict=True)
    ]


def build_recordings(entries: list[ManifestRow], corpus: str) -> list[corpora.Recording]:
    return [corpora.build_recording(Path(entry["path"]), corpus, entry) for entry in entries]


def assign_splits(entries: list[ManifestRow]) -> list[ManifestRow]:
    """If the entries have no split, assign about a fifth of the speakers to the test split."""
    if all("split" in entry for entry in entries):
        return entries
    folds = corpora.assign_folds(build_recordings(entries, ""), 5)
    return [
        {**entry, "split": _get_split_name(fold == 0)} for entry, fold in zip(entries, folds, strict=True)
    ]


def write_manifest(entries: list[ManifestRow], manifest: Path, overwrite: bool) -> None:
    """Write paths below the manifest's directory as relative, so that the directory can be moved."""
    directory = manifest.resolve().parent
    rows = []
    for entry in entries:
        path = Path(entry["path"])
        rows.append(
            {
                **entry,
                "path": f"./{path.relative_to(directory)}" if path.is_relative_to(directory) else str(path),
            }
        )
    corpora.write_table(manifest, rows, overwrite)
