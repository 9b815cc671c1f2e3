"""The dialogue corpora as text, in one structure and one label space."""

import csv
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np

from moodprint.emotion.labels import EMOTIONS
from moodprint.errors import MoodprintError
from moodprint.footprints.tracker import DECAY_FACTOR, RECENT_TURN_COUNT
from moodprint_training.data import corpora
from moodprint_training.footprints.caption_simulation import punctuate_transcript
from moodprint_training.tua.pool import unify_label

UNKNOWN = -1  # a label that the corpus does not provide
DAILYDIALOG_CODES = ("neutral", "anger", "disgust", "fear", "happiness", "sadness", "surprise")
MELD_AUDIO_TEST_SEASON = "5"  # these dialogues are in MELD's text training split too
SENTIMENT_VALENCES = {"negative": -1.0, "neutral": 0.0, "positive": 1.0}

# The definition of a reference footprint. One turn reaches MIN_FOOTPRINT_WEIGHT; one burst does not.
MIN_FOOTPRINT_WEIGHT = 0.45
BURST_WEIGHT = 0.4


@dataclass(frozen=True)
class Dialogue:
    """Each field has one entry per turn. Labels are indices into `EMOTIONS`, or `UNKNOWN`."""

    texts: Sequence[str]
    speakers: Sequence[int]  # from 0, in order of appearance
    emotions: Sequence[int]
    acts: Sequence[int]  # indices into `DIALOGUE_ACTS`
    footprints: Sequence[int]  # of the turn's speaker, after the turn
    sentiments: Sequence[float] = ()  # -1, 0 or 1; empty if the corpus has none

    def __len__(self) -> int:
        return len(self.texts)


type DialogueCorpora = dict[str, list[Dialogue]]


def derive_footprints(
    speakers: Sequence[int], emotions: Sequence[int], weights: Sequence[float] | None = None
) -> list[int]:
    """Return the reference footprint after each turn.

    It is the non-neutral label with the largest decayed weight in the speaker's last `RECENT_TURN_COUNT`
    turns, or neutral if that weight is below `MIN_FOOTPRINT_WEIGHT`.
    """
    histories: dict[int, deque[tuple[int, float]]] = defaultdict(lambda: deque(maxlen=RECENT_TURN_COUNT))
    footprints = []
    for speaker, emotion, weight in zip(speakers, emotions, weights or [1.0] * len(speakers), strict=True):
        histories[speaker].appendleft((emotion, weight))
        totals = [MIN_FOOTPRINT_WEIGHT] + [0.0] * (len(EMOTIONS) - 1)
        for age, (label, label_weight) in enumerate(histories[speaker]):
            if label > 0:
                totals[label] += label_weight * DECAY_FACTOR**age
        footprints.append(totals.index(max(totals)))
    return footprints


def build_dialogue(
    texts: Sequence[str],
    names: Sequence[object],
    emotions: Sequence[int],
    acts: Sequence[int] = (),
    sentiments: Sequence[float] = (),
) -> Dialogue:
    indices: dict[object, int] = {}
    speakers = [indices.setdefault(name, len(indices)) for name in names]
    footprints = derive_footprints(speakers, emotions)
    return Dialogue(texts, speakers, emotions, acts or [UNKNOWN] * len(texts), footprints, sentiments)


def collect_texts(dialogues: Sequence[Dialogue], emotion: int | None = None) -> list[str]:
    """Return the text of every turn, or of those labelled `emotion`."""
    return [
        text
        for dialogue in dialogues
        for text, label in zip(dialogue.texts, dialogue.emotions, strict=True)
        if emotion in (None, label)
    ]


def split_by_dialogue(dialogues: Sequence[Dialogue], rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, np.cumsum([len(dialogue) for dialogue in dialogues])[:-1])


@cache
def get_label_index(name: str) -> int:
    return EMOTIONS.index(unify_label(name))


def read_dailydialog(data_directory: Path, split: str) -> Iterator[Dialogue]:
    def read_lines(kind: str) -> list[str]:
        path = data_directory / "dailydialog" / split / f"dialogues_{kind}{split}.txt"
        return path.read_text(encoding="utf-8").strip().split("\n")

    for line, codes, acts in zip(read_lines(""), read_lines("emotion_"), read_lines("act_"), strict=True):
        texts = [text.strip() for text in line.split("__eou__")[:-1]]
        emotions = [get_label_index(DAILYDIALOG_CODES[int(code)]) for code in codes.split()]
        if len(texts) == len(emotions):  # one training dialogue lacks a label
            names = [index % 2 for index in range(len(texts))]
            yield build_dialogue(texts, names, emotions, [int(act) - 1 for act in acts.split()])


def read_meld_rows(data_directory: Path, split: str) -> dict[int, list[dict[str, str]]]:
    """Return the rows of MELD's table by dialogue id."""
    path = data_directory / "meld" / f"{split.replace('validation', 'dev')}_sent_emo.csv"
    with path.open(encoding="utf-8", newline="") as file:
        groups = groupby(csv.DictReader(file), key=lambda row: int(row["Dialogue_ID"]))
        return {dialogue_id: list(rows) for dialogue_id, rows in groups}


def read_meld(data_directory: Path, split: str) -> Iterator[Dialogue]:
    for rows in read_meld_rows(data_directory, split).values():
        if split != "train" or rows[0]["Season"] != MELD_AUDIO_TEST_SEASON:
            yield build_dialogue(
                [row["Utterance"] for row in rows],
                [row["Speaker"] for row in rows],
                [get_label_index(row["Emotion"]) for row in rows],
                sentiments=[SENTIMENT_VALENCES[row["Sentiment"]] for row in rows],
            )


def read_goemotions(data_directory: Path, split: str) -> Iterator[Dialogue]:
    """Yield each comment that has a single label as a dialogue of one turn."""
    directory = data_directory / "goemotions"
    labels = (directory / "labels.txt").read_text(encoding="utf-8").split()
    with (directory / f"{split.replace('validation', 'dev')}.tsv").open(encoding="utf-8", newline="") as file:
        for text, codes, _ in csv.reader(file, delimiter="\t"):
            if "," not in codes:
                yield build_dialogue([text], [0], [get_label_index(labels[int(codes)])])


def read_harper_valley(data_directory: Path, split: str) -> Iterator[Dialogue]:
    """Yield the transcripts of the bank calls, with every turn labelled neutral."""
    for call in corpora.load_corpus(data_directory, "harper_valley", split):
        turns = [
            (punctuate_transcript(turn.columns["text"]), turn.speaker) for turn in corpora.load_turns(call)
        ]
        texts, names = zip(*(turn for turn in turns if turn[0]), strict=True)
        yield build_dialogue(texts, names, [0] * len(texts))


READERS = {
    "dailydialog": read_dailydialog,
    "meld": read_meld,
    "goemotions": read_goemotions,
    "harper_valley": read_harper_valley,
}


def load_dialogues(
    data_directory: Path, split: str, names: Sequence[str] = ("dailydialog", "meld")
) -> DialogueCorpora:
    """`split` is "train", "validation" or "test"."""
    for name in names:
        if not (data_directory / name).is_dir():
            raise MoodprintError(
                f"{data_directory / name} does not exist; set --data to the corpus directory"
            )
    return {name: list(READERS[name](data_directory, split)) for name in names}
