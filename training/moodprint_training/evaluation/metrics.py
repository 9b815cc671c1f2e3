"""Classification and calibration metrics. Labels may be strings or indices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def compute_recalls(reference: ArrayLike, predicted: ArrayLike) -> dict[Any, float]:
    """Return the recall of each label in `reference`, in per cent."""
    reference, predicted = np.asarray(reference), np.asarray(predicted)
    return {
        label: 100 * float(np.mean(predicted[reference == label] == label))
        for label in np.unique(reference).tolist()
    }


def compute_unweighted_accuracy(reference: ArrayLike, predicted: ArrayLike) -> float:
    """Return UA, the mean recall over the labels in `reference`, in per cent."""
    return float(np.mean(list(compute_recalls(reference, predicted).values())))


def compute_confusion_matrix(
    reference: ArrayLike, predicted: ArrayLike, labels: Sequence[Any]
) -> NDArray[np.int64]:
    """Return counts indexed by [reference label, predicted label]."""
    rows, columns = (np.asarray(side)[:, None] == np.asarray(labels) for side in (reference, predicted))
    return rows.T.astype(np.int64) @ columns.astype(np.int64)


def compute_calibration_error(probabilities: ArrayLike, reference: ArrayLike, bins: int = 10) -> float:
    """Return the top label's expected calibration error. `reference` holds the true indices."""
    probabilities = np.asarray(probabilities)
    confidence = probabilities.max(axis=1)
    gap = confidence - (probabilities.argmax(axis=1) == np.asarray(reference))
    bin_indices = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(bin_indices, gap)).sum() / len(gap))


def fit_temperature(logits: ArrayLike, reference: ArrayLike, weights: NDArray[Any] | None = None) -> float:
    """Return the temperature that minimises the cross-entropy of `logits` [clips, labels]."""
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    scores, rows = np.asarray(logits, np.float64), np.arange(np.size(reference))

    def compute_cross_entropy(temperature: float) -> float:
        return -float(np.average(log_softmax(scores / temperature, axis=1)[rows, reference], weights=weights))

    return float(minimize_scalar(compute_cross_entropy, bounds=(0.2, 10), method="bounded").x)
