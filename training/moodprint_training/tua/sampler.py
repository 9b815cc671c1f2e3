"""Training batches: sampling weights, targets and speaker transplanting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from moodprint.emotion.labels import EMOTIONS
from moodprint_training.data.corpora import VOTE_COLUMNS, Recording
from moodprint_training.tua.dataset import Batch, Dataset
from moodprint_training.tua.pool import unify_label

ADDITIONAL_CLASS_WEIGHT = 0.15  # of a class outside EMOTIONS, relative to one inside
CORPUS_SIZE_EXPONENT = 0.7  # higher favours the largest corpus; lower favours unseen corpora
CLASS_SIZE_EXPONENT = 0.5  # in labelled conversation, whose rare classes are too noisy to balance fully
TARGET_CORPUS_SHARE = 0.7
STRENGTH_BY_LEVEL = {"normal": 0.4, "strong": 0.85}  # RAVDESS's intensity levels
RATED_INTENSITY_RANGE = (35.0, 85.0)  # the CREMA-D ratings that map to strengths 0 and 1


@dataclass(frozen=True)
class TrainingConfig:
    step_count: int = 200  # the unit of every stage's schedule
    batch_size: int = 192
    resnet_batch_size: int = 64  # the ResNet costs far more per example than the pooled paths
    max_frame_count: int = 32
    learning_rate: float = 2.4e-3
    weight_decay: float = 0.05
    input_dropout: float = 0.2
    ordinary_share: float = 0.15  # of unlabelled, neutral speech in a batch
    conversation_share: float = 0.2  # of labelled conversation in a batch
    transplant_probability: float = 0.4
    vote_weight: float = 0.1  # of the listeners' votes, beside the actor's label
    label_smoothing: float = 0.05
    mac_budget: float = 4e6  # multiply-adds per second of audio
    seed: int = 0


class LabelledBatch(NamedTuple):
    batch: Batch
    targets: Tensor  # [examples, labels]
    strengths: Tensor  # [examples]; NaN where unknown


def build_soft_label(recording: Recording, labels: Sequence[str], vote_weight: float) -> np.ndarray:
    """Return the actor's label, mixed with the listeners' votes where there are any."""
    intended, votes = np.zeros((2, len(labels)), np.float32)
    intended[labels.index(recording.label)] = 1
    for column in VOTE_COLUMNS:
        if count := recording.columns.get(column):
            votes[labels.index(unify_label(column.removeprefix("votes_")))] = float(count)
    return (1 - vote_weight) * intended + vote_weight * votes / votes.sum() if votes.any() else intended


def get_strength(recording: Recording) -> float:
    """Return the target strength from 0 to 1, or NaN for neutral or unrated speech."""
    if recording.label not in EMOTIONS[1:]:
        return np.nan
    if rating := recording.columns.get("heard_intensity"):
        return float(np.interp(float(rating), RATED_INTENSITY_RANGE, (0, 1)))
    return STRENGTH_BY_LEVEL.get(recording.columns.get("intensity", ""), np.nan)


def _weigh_groups(groups: np.ndarray, selection: np.ndarray, size_exponent: float = 0.0) -> np.ndarray:
    """Return weights that sum to 1 over `selection`, with each group weighted by a power of its size."""
    weights = np.zeros(len(selection))
    _, inverse, sizes = np.unique(groups[selection], return_inverse=True, return_counts=True)
    weights[selection] = sizes[inverse] ** (size_exponent - 1.0)
    return weights / (weights.sum() or 1)


def compute_sampling_weights(
    dataset: Dataset, selection: np.ndarray, config: TrainingConfig, target_corpus: str | None = None
) -> np.ndarray:
    """Return each example's sampling probability, which is 0 outside `selection`."""
    corpora, labels = dataset.get_column("corpus"), dataset.get_column("label")
    is_acted, is_ordinary = selection & dataset.is_acted, selection & dataset.is_ordinary
    acted = np.zeros(len(selection))
    for corpus in np.unique(corpora[is_acted]):
        members = is_acted & (corpora == corpus)
        recording_count = len(set(dataset.select_recordings(members)))
        acted += _weigh_groups(labels, members) * recording_count**CORPUS_SIZE_EXPONENT
    for label in np.unique(labels[is_acted]):
        members = is_acted & (labels == label)
        acted[members] *= (1 if label in EMOTIONS else ADDITIONAL_CLASS_WEIGHT) / acted[members].sum()
    weights = (
        (1 - config.ordinary_share - config.conversation_share) * acted / (acted.sum() or 1)
        + config.ordinary_share * _weigh_groups(corpora, is_ordinary, CLASS_SIZE_EXPONENT)
        + config.conversation_share
        * _weigh_groups(labels, selection & ~is_acted & ~is_ordinary, CLASS_SIZE_EXPONENT)
    )
    weights /= weights.sum()
    if target_corpus:
        target = _weigh_groups(labels, selection & (corpora == target_corpus))
        weights = (1 - TARGET_CORPUS_SHARE) * weights + TARGET_CORPUS_SHARE * target
    return weights / weights.sum()


class BatchSampler:
    def __init__(
        self,
        dataset: Dataset,
        selection: np.ndarray,
        labels: Sequence[str],
        config: TrainingConfig,
        target_corpus: str | None = None,
    ) -> None:
        self._dataset, self._config = dataset, config
        self._weights = compute_sampling_weights(dataset, selection, config, target_corpus)
        self._is_neutral = selection & (dataset.get_column("label") == "neutral")
        targets = np.zeros((len(selection), len(labels)), np.float32)
        targets[selection] = [
            build_soft_label(r, labels, config.vote_weight) for r in dataset.select_recordings(selection)
        ]
        self._targets = self._to_tensor(targets)
        self._strengths = self._to_tensor(np.array([get_strength(r) for r in dataset.recordings], np.float32))
        self._speaker_indices, self._neutral_means, has_neutral_mean = self._compute_neutral_means()
        self._is_transplantable = self._to_tensor(has_neutral_mean & dataset.is_acted)

    def _to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._dataset.pooled.device)

    def _compute_neutral_means(self) -> tuple[Tensor, Tensor, np.ndarray]:
        """Return each example's speaker index, each speaker's neutral mean, and which examples have one."""
        dataset, is_neutral = self._dataset, self._to_tensor(self._is_neutral)
        features = torch.cat([dataset.pooled[is_neutral].float(), dataset.frame_means[is_neutral]], dim=1)
        features = torch.nn.functional.pad(features, (0, 1), value=1)  # the last column sums to the count

        def sum_by_group(names: np.ndarray) -> tuple[Tensor, Tensor]:
            indices = self._to_tensor(np.unique(names, return_inverse=True)[1])
            sums = features.new_zeros(int(indices.max()) + 1, features.shape[1])
            return indices, sums.index_add_(0, indices[is_neutral], features)

        corpora = dataset.get_column("corpus")
        speaker_indices, speaker_sums = sum_by_group(np.char.add(corpora, dataset.get_column("speaker")))
        corpus_indices, corpus_sums = sum_by_group(corpora)
        speaker_corpora = corpus_indices.new_zeros(len(speaker_sums)).scatter_(
            0, speaker_indices, corpus_indices
        )
        # The corpus mean is a prior with the weight of two examples, for speakers with few neutral ones.
        speaker_sums += 2 * (corpus_sums / corpus_sums[:, -1:].clamp(min=1))[speaker_corpora]
        counts = speaker_sums[:, -1]
        means = speaker_sums[:, :-1] / counts[:, None].clamp(min=1)
        return speaker_indices, means, (counts[speaker_indices] > 0).cpu().numpy()

    def sample_batches(
        self, batch_count: int, rng: np.random.Generator, transplant: bool = True
    ) -> Iterator[LabelledBatch]:
        config = self._config
        shape = (batch_count, config.batch_size)
        indices = self._to_tensor(rng.choice(len(self._weights), shape, p=self._weights))
        donor_weights = self._weights * self._is_neutral if self._is_neutral.any() else self._weights
        donors = self._to_tensor(rng.choice(len(donor_weights), shape, p=donor_weights / donor_weights.sum()))
        is_transplanted = self._to_tensor(rng.random(shape) < config.transplant_probability * transplant)
        donors = torch.where(is_transplanted & self._is_transplantable[indices], donors, indices)
        for batch_indices, batch_donors in zip(indices, donors, strict=True):
            batch = self._dataset.get_batch(batch_indices, config.max_frame_count, config.resnet_batch_size)
            yield LabelledBatch(
                self._transplant_speakers(batch, batch_indices, batch_donors),
                self._targets[batch_indices],
                self._strengths[batch_indices],
            )

    def _transplant_speakers(self, batch: Batch, indices: Tensor, donors: Tensor) -> Batch:
        """Subtract the neutral mean of each example's speaker, and add that of its donor.

        Ordinary voices then occur with every emotion, so an unfamiliar voice does not imply neutral.
        """
        source, target = (self._neutral_means[self._speaker_indices[rows]] for rows in (indices, donors))
        pooled, frames = target.sub_(source).split([batch.pooled.shape[1], batch.frames.shape[2]], dim=1)
        return Batch(batch.pooled + pooled, batch.frames + frames[: len(batch.frames), None], batch.mask)
