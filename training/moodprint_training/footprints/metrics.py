"""The metrics of turn emotions and footprints, in per cent."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import f1_score

from moodprint.emotion.labels import EMOTIONS
from moodprint.footprints.tracker import DECAY_FACTOR
from moodprint_training.evaluation.metrics import compute_unweighted_accuracy


class Prediction(NamedTuple):
    """One conversation's probabilities, each [turns, labels]."""

    turns: NDArray
    footprints: NDArray


class LabeledConversation(Protocol):
    @property
    def speakers(self) -> Sequence[int]: ...
    @property
    def emotions(self) -> Sequence[int]: ...
    @property
    def footprints(self) -> Sequence[int]: ...


def find_final_turns(speakers: Sequence[int]) -> list[int]:
    """Return the index of each speaker's last turn."""
    return list({speaker: index for index, speaker in enumerate(speakers)}.values())


def compute_decayed_sums(speakers: Sequence[Hashable], scores: ArrayLike) -> NDArray:
    """Return the baseline footprint after each turn: the decayed sum of its speaker's scores."""
    totals: dict[Hashable, NDArray] = defaultdict(lambda: np.zeros(len(EMOTIONS)))
    rows = []
    for speaker, row in zip(speakers, np.asarray(scores), strict=True):
        totals[speaker] = DECAY_FACTOR * totals[speaker] + row
        rows.append(totals[speaker])
    return np.array(rows)


def compute_metrics(
    conversations: Sequence[LabeledConversation], predictions: Sequence[Prediction]
) -> dict[str, float]:
    reference = np.concatenate([conversation.emotions for conversation in conversations])
    hypothesis = np.concatenate([prediction.turns for prediction in predictions]).argmax(1)
    final_labels = [
        (conversation.footprints[index], prediction.footprints[index].argmax())
        for conversation, prediction in zip(conversations, predictions, strict=True)
        for index in find_final_turns(conversation.speakers)
    ]
    final_reference, final_hypothesis = np.transpose(final_labels)
    non_neutral = list(range(1, len(EMOTIONS)))
    return {
        "weighted F1": 100 * f1_score(reference, hypothesis, average="weighted"),
        "UA": compute_unweighted_accuracy(reference, hypothesis),
        "micro-F1 without neutral": 100
        * f1_score(reference, hypothesis, labels=non_neutral, average="micro", zero_division=0),
        "final footprint accuracy": 100 * float(np.mean(final_reference == final_hypothesis)),
        "final footprint macro-F1": 100 * f1_score(final_reference, final_hypothesis, average="macro"),
    }


def prefix_metrics(prefix: str, metrics: Mapping[str, float]) -> dict[str, float]:
    return {f"{prefix}: {name}": value for name, value in metrics.items()}
