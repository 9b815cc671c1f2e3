"""The linear path in closed form. It beats gradient descent on one small corpus, but not on the pool."""

from collections.abc import Sequence

import numpy as np
import torch

from moodprint_training.tua.dataset import Dataset
from moodprint_training.tua.model import SpeechEmotionNetwork

RIDGE_PENALTY = 5000.0
SPEAKER_MEAN_WEIGHT = 200.0  # in examples, of the constraint that a speaker's mean predicts no emotion
LOGIT_SCALE = 24.0  # from the 0 and 1 targets to logits that weigh as much as the other paths together


@torch.no_grad()
def fit_linear_path(
    model: SpeechEmotionNetwork, dataset: Dataset, selection: np.ndarray, labels: Sequence[str]
) -> None:
    """Replace the linear path's logits by a class-balanced ridge regression on the selected examples."""
    features = model.pooled(dataset.pooled[torch.from_numpy(selection)].float()).cpu()
    speakers = dataset.get_column("speaker")[selection]
    one_hot = dataset.get_column("label")[selection, None] == labels
    mean = features.mean(0)
    speaker_means = torch.stack([features[speakers == speaker].mean(0) for speaker in np.unique(speakers)])
    rows = torch.cat([features, speaker_means]) - mean
    row_weights = 1 / (one_hot @ one_hot.sum(axis=0))
    targets = np.pad(one_hot - np.average(one_hot, 0, row_weights), ((0, len(speaker_means)), (0, 0)))
    row_weights = np.append(
        row_weights / row_weights.mean(), np.full(len(speaker_means), SPEAKER_MEAN_WEIGHT)
    )
    kernel = rows @ rows.T + torch.diag(rows.new_tensor(RIDGE_PENALTY / row_weights))
    weight = LOGIT_SCALE * torch.linalg.solve(kernel, rows.new_tensor(targets)).T @ rows
    model.linear.weight[:-1], model.linear.bias[:-1] = weight, -weight @ mean
