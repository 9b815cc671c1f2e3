"""Unification: the corpora as one pool with one label space."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from moodprint.emotion.labels import EMOTIONS
from moodprint.errors import MoodprintError
from moodprint.io.csv_reader import normalize_keyword, read_table
from moodprint_training.data import corpora
from moodprint_training.data.corpora import Recording

ACTED_CORPORA = ("ravdess", "crema_d", "emodb", "eyase", "baved", "nemo", "ased")
COMMERCIAL_ORDINARY_CORPORA = ("librispeech_voices", "conversations", "harper_valley", "speechocean")
ORDINARY_CORPORA = (*COMMERCIAL_ORDINARY_CORPORA, "speech_accent")  # unlabelled, and treated as neutral
ALL_CORPORA = (*ACTED_CORPORA, *ORDINARY_CORPORA, "meld_audio")
COMMERCIAL_CORPORA = ("crema_d", "emodb", *COMMERCIAL_ORDINARY_CORPORA)  # their terms allow commercial use
SUBSAMPLING_STRIDES = {"meld_audio": 2, "speech_accent": 3}  # of manifest rows; bounds the encoding time
LABEL_MAP_NAME = "labels.csv"
MIN_TURN_SECONDS = 0.2

SYNONYMS = {
    "neutral": ("neu", "neutrality"),
    "happy": ("hap", "happiness", "joy", "joyful"),
    "sad": ("sadness",),
    "angry": ("ang", "anger"),
    "fearful": ("fea", "fear", "afraid", "scared"),
    "disgusted": ("dis", "disgust"),
    "surprised": ("sur", "surprise"),
    "bored": ("boredom",),
}
_LABEL_BY_SYNONYM = {synonym: label for label, synonyms in SYNONYMS.items() for synonym in synonyms}
LABEL_MAPS = {"baved": {"low": "low arousal", "high": "high arousal"}}
COUNTS_AS = {"calm": "neutral", "bored": "neutral"}  # additional class -> member of EMOTIONS


def unify_label(label: str) -> str:
    """Return the name of `label` in the shared label space. An unknown label is a new class."""
    return _LABEL_BY_SYNONYM.get(normalize_keyword(label), normalize_keyword(label))


def unify_recordings(
    recordings: Iterable[Recording], label_map: Mapping[str, str] | None = None
) -> list[Recording]:
    """Return the recordings with unified labels. `label_map` is applied first."""
    label_map = label_map or {}
    return [
        replace(r, label=unify_label(label_map.get(normalize_keyword(r.label), r.label))) for r in recordings
    ]


def list_labels(recordings: Iterable[Recording], known_labels: Sequence[str] = EMOTIONS) -> list[str]:
    """Return `known_labels`, followed by the recordings' other labels."""
    return [*known_labels, *sorted({recording.label for recording in recordings} - set(known_labels))]


def read_label_map(corpus_directory: Path) -> dict[str, str]:
    """Read a corpus's optional labels.csv, which has the columns `label` and `unified`."""
    if not (corpus_directory / LABEL_MAP_NAME).is_file():
        return LABEL_MAPS.get(corpus_directory.name, {})
    rows = read_table(corpus_directory / LABEL_MAP_NAME, {"label": (), "unified": ()})
    return {normalize_keyword(row["label"]): row["unified"] for row in rows}


def load_pool(data_directory: Path, corpus_names: Sequence[str] = ALL_CORPORA) -> list[Recording]:
    """Load both splits of the corpora. A corpus without any label is ordinary, neutral speech."""
    pool = []
    for name in corpus_names:
        recordings = corpora.load_corpus(data_directory, name)[:: SUBSAMPLING_STRIDES.get(name, 1)]
        if any(recording.columns.get("turns") for recording in recordings):
            recordings = [
                replace(turn, label=turn.columns.get("label", ""))
                for recording in recordings
                for turn in corpora.load_turns(recording)
                if _is_speech(turn)
            ]
        if any(recording.label for recording in recordings):
            label_map = read_label_map(data_directory / name)
            pool += [r for r in unify_recordings(recordings, label_map) if r.label]
        else:
            pool += [
                replace(r, label="neutral", columns={**r.columns, "ordinary": "yes"}) for r in recordings
            ]
    if not pool:
        raise MoodprintError(f"no clips in {', '.join(corpus_names) or 'no corpus'}")
    return pool


def is_ordinary(recording: Recording) -> bool:
    return "ordinary" in recording.columns


def is_conversational(recording: Recording) -> bool:
    """Whether `recording` is one turn of a conversation."""
    return recording.end is not None


def _is_speech(turn: Recording) -> bool:
    is_annotation = turn.columns["text"].startswith("[") and turn.columns["text"].endswith("]")
    return (turn.end or 0) - turn.start >= MIN_TURN_SECONDS and not is_annotation
