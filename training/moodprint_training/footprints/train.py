"""The training loop and batched inference of the conversation network."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional as F

from moodprint.footprints.features import IS_BURST
from moodprint_training.data.feature_cache import track_progress
from moodprint_training.footprints.dataset import Example
from moodprint_training.footprints.dialogues import BURST_WEIGHT, UNKNOWN
from moodprint_training.footprints.metrics import Prediction
from moodprint_training.footprints.model import LABEL_COUNT, Abrn, Batch

BATCH_TURN_COUNT = 1000
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.01  # equation 11


class LossWeights(NamedTuple):
    turns: Sequence[float]  # by reference label
    footprints: Sequence[float]


def _weight_labels(neutral: float, other: float) -> list[float]:
    return [neutral] + [other] * (LABEL_COUNT - 1)


# By `Example.domain`, selected on the validation data. Rare labels have more weight in the turn loss, and
# a false footprint costs more than a missed one.
LOSS_WEIGHTS = {
    "text": LossWeights(_weight_labels(0.8, 1.15), _weight_labels(1, 1)),
    "meld": LossWeights((1.0, 1.4, 1.9, 1.7, 2.6, 2.6, 1.6), _weight_labels(1, 1)),
    "ordinary": LossWeights(_weight_labels(1, 1), _weight_labels(2.5, 1)),
    "flat voice": LossWeights(_weight_labels(1, 1), _weight_labels(1.5, 1)),
    "stated": LossWeights(_weight_labels(1, 3), _weight_labels(1, 2)),
    "acted": LossWeights(_weight_labels(1, 1.2), _weight_labels(1, 1.2)),
    "clip": LossWeights(_weight_labels(0.5, 3), _weight_labels(1.5, 0.3)),
}


def _group_by_length(examples: Sequence[Example]) -> Iterator[list[int]]:
    """Yield the indices of batches of examples of similar length."""
    indices: list[int] = []
    for index in sorted(range(len(examples)), key=lambda index: len(examples[index])):
        indices.append(index)
        if len(indices) * len(examples[index]) >= BATCH_TURN_COUNT:
            yield indices
            indices = []
    if indices:
        yield indices


def _pad_rows(rows: Sequence[ArrayLike], value: float) -> Tensor:
    arrays = [np.asarray(row) for row in rows]
    padded = np.full((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), value, arrays[0].dtype)
    for index, array in enumerate(arrays):
        padded[index, : len(array)] = array
    return torch.from_numpy(padded)


def _build_batch(examples: Sequence[Example]) -> Batch:
    return Batch(
        _pad_rows([example.features for example in examples], 0),
        _pad_rows([example.speakers for example in examples], 0),
        torch.tensor([len(example) for example in examples]),
    )


def _encode_one_hot(labels: Sequence[Sequence[int]]) -> Tensor:
    """Padding and unknown labels give zeros."""
    return F.one_hot(_pad_rows(labels, UNKNOWN) - UNKNOWN, LABEL_COUNT + 1)[..., 1:].float()


def _compute_loss(model: Abrn, examples: Sequence[Example]) -> Tensor:
    batch = _build_batch(examples)
    weights = torch.tensor([LOSS_WEIGHTS[example.domain] for example in examples])
    emotions = _encode_one_hot([example.emotions for example in examples])
    burst_targets = BURST_WEIGHT * emotions + (1 - BURST_WEIGHT) * torch.eye(LABEL_COUNT)[0]
    emotions = torch.where(batch.features[..., IS_BURST, None] > 0, burst_targets, emotions * weights[:, :1])
    footprints = _encode_one_hot([example.footprints for example in examples]) * weights[:, 1:]
    valences = _pad_rows([example.valences for example in examples], np.nan).float()
    has_valence = ~valences.isnan()
    losses = [
        F.mse_loss(output.valence[has_valence], valences[has_valence], reduction="sum")
        - (emotions * output.turn_logits.log_softmax(2)).sum()
        - (footprints * output.footprint_logits.log_softmax(2)).sum()
        for output in model(batch)
    ]
    return torch.stack(losses).sum() / BATCH_TURN_COUNT


def fit_model(model: Abrn, sample_epoch: Callable[[], Iterable[Example]], epochs: int, seed: int) -> Abrn:
    rng = random.Random(seed)
    optimizer = torch.optim.AdamW(model.train().parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    for epoch in track_progress(range(epochs), "Conversation network"):
        examples = list(sample_epoch())
        rng.shuffle(examples)
        batches = list(_group_by_length(examples))
        rng.shuffle(batches)
        for step, indices in enumerate(batches):
            progress = (epoch + (step + 0.5) / len(batches)) / epochs
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(20 * progress, 1 - progress)
            optimizer.zero_grad()
            _compute_loss(model, [examples[index] for index in indices]).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
    return model.eval()


@torch.no_grad()
def predict_examples(
    model: Abrn, examples: Sequence[Example], bidirectional: bool = False
) -> list[Prediction]:
    predictions: dict[int, Prediction] = {}
    for indices in _group_by_length(examples):
        output = model(_build_batch([examples[index] for index in indices]))[bidirectional]
        turns, footprints = output.turn_logits.softmax(2).numpy(), output.footprint_logits.softmax(2).numpy()
        for row, index in enumerate(indices):
            length = len(examples[index])
            predictions[index] = Prediction(turns[row, :length], footprints[row, :length])
    return [predictions[index] for index in range(len(examples))]
