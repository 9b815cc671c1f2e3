"""Fitting a `BinaryClassifier`."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from moodprint.diarization.calibration import BinaryClassifier

HIDDEN_UNITS = 24
EPOCH_COUNT = 30


def fit_classifier(
    features: np.ndarray, labels: np.ndarray, weights: np.ndarray, l2_penalty: float, seed: int
) -> BinaryClassifier:
    """Standardise `features` for training, and fold the standardisation into the first layer."""
    mean, deviation = features.mean(0), features.std(0) + 1e-6
    model = MLPClassifier(
        (HIDDEN_UNITS,),
        "tanh",
        alpha=l2_penalty,
        batch_size=512,
        learning_rate_init=4e-3,
        max_iter=EPOCH_COUNT,
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit((features - mean) / deviation, labels, sample_weight=weights / weights.mean())
    hidden = model.coefs_[0] / deviation[:, None]
    hidden = np.vstack([hidden, model.intercepts_[0] - mean @ hidden])
    output = np.append(model.coefs_[1], model.intercepts_[1])
    return BinaryClassifier(hidden.astype(float).round(5).tolist(), output.astype(float).round(5).tolist())
