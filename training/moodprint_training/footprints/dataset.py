"""Training examples of the conversation network: corpus dialogues, with their recorded voices if any."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from moodprint.audio.constants import Float32Array
from moodprint.emotion.labels import CIRCUMPLEX, EMOTIONS
from moodprint.emotion.text import TEXT_FEATURE_DIM
from moodprint.footprints.features import FEATURE_DIM, LOG_DURATION, VOICE_INTENSITY, VOICE_SCORES
from moodprint_training.data import corpora
from moodprint_training.footprints import dialogues
from moodprint_training.footprints.caption_simulation import punctuate_transcript, simulate_asr_errors
from moodprint_training.footprints.dialogues import Dialogue
from moodprint_training.footprints.text_cache import extract_text_features

# The valence target where a corpus has no sentiment labels. The last entry is for `UNKNOWN`.
LABEL_VALENCES = np.array([np.nan if e == "surprised" else CIRCUMPLEX[e][0] for e in EMOTIONS] + [np.nan])
SENTIMENT_VALENCE_SCALE = 0.75
CLIP_DURATION_RANGE_SECONDS = (1.2, 3.5)  # of the acted clips, whose scores come without a duration

type HeldOutScores = Mapping[str, NDArray]


@dataclass(frozen=True)
class Example:
    """One conversation. Labels are indices into `EMOTIONS`, or `UNKNOWN`."""

    features: Float32Array  # [turns, FEATURE_DIM]
    speakers: Sequence[int]
    emotions: Sequence[int]
    footprints: Sequence[int]
    valences: NDArray  # NaN if unknown
    domain: str = "text"  # selects the class weights of the loss

    def __len__(self) -> int:
        return len(self.speakers)


def build_example(dialogue: Dialogue, text_features: Float32Array) -> Example:
    features = np.zeros((len(dialogue), FEATURE_DIM), np.float32)
    features[:, :TEXT_FEATURE_DIM] = text_features
    valences = SENTIMENT_VALENCE_SCALE * np.array(dialogue.sentiments)
    if not dialogue.sentiments:
        valences = LABEL_VALENCES[list(dialogue.emotions)]
    return Example(features, dialogue.speakers, dialogue.emotions, dialogue.footprints, valences)


def encode_dialogues(corpus: Sequence[Dialogue], max_error_rate: float | None = None) -> list[Example]:
    """Return text-only examples. With `max_error_rate`, the texts are converted to simulated captions."""
    texts = dialogues.collect_texts(corpus)
    if max_error_rate is not None:
        texts = simulate_asr_errors(texts, 1, max_error_rate)
    return list(
        map(
            build_example,
            corpus,
            dialogues.split_by_dialogue(corpus, extract_text_features(texts)),
            strict=True,
        )
    )


def build_voice_features(scores: HeldOutScores) -> Float32Array:
    """Return [rows, FEATURE_DIM], with zeros for the text."""
    durations = np.nan_to_num(scores["end"] - scores["start"])
    random_durations = np.random.default_rng(0).uniform(*CLIP_DURATION_RANGE_SECONDS, len(durations))
    features = np.zeros((len(durations), FEATURE_DIM), np.float32)
    features[:, VOICE_SCORES], features[:, VOICE_INTENSITY] = scores["probabilities"], scores["intensity"]
    features[:, LOG_DURATION] = np.log1p(np.where(durations > 0, durations, random_durations))
    return features


def load_recorded_dialogues(
    data_directory: Path, corpus: str, scores: HeldOutScores
) -> tuple[list[Dialogue], list[Float32Array]]:
    """Return the training conversations of `corpus` that have scores, and their voice features."""
    voice_features = build_voice_features(scores)
    rows_by_file: dict[str, dict[float, int]] = defaultdict(dict)
    for row in np.flatnonzero(scores["corpus"] == corpus).tolist():
        rows_by_file[Path(scores["path"][row]).name].setdefault(round(float(scores["start"][row]), 2), row)
    results = []
    for recording in corpora.load_corpus(data_directory, corpus, "train"):
        rows = rows_by_file.get(recording.path.name, {})
        turns = (
            [turn for turn in corpora.load_turns(recording) if round(turn.start, 2) in rows] if rows else []
        )
        if not turns:
            continue
        texts = [turn.columns["text"] for turn in turns]
        indices = [rows[round(turn.start, 2)] for turn in turns]
        emotions = [EMOTIONS.index(scores["labels"][index]) for index in indices]
        if corpus == "harper_valley":
            texts = [punctuate_transcript(text) or "okay." for text in texts]
        dialogue = dialogues.build_dialogue(texts, [turn.speaker for turn in turns], emotions)
        results.append((dialogue, voice_features[indices]))
    return [dialogue for dialogue, _ in results], [features for _, features in results]


def add_voices(examples: Sequence[Example], voices: Sequence[Float32Array], domain: str) -> list[Example]:
    return [
        replace(example, features=example.features + voice_features, domain=domain)
        for example, voice_features in zip(examples, voices, strict=True)
    ]
