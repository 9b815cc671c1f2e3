"""Mixing the channels of a recording to mono without attenuating the speech."""

import numpy as np

from moodprint.audio.constants import Float32Array

INVERTED_POLARITY_THRESHOLD = -0.5  # correlation with the loudest channel


class Downmix:
    """A sum at the level of the loudest channel, with inverted channels corrected.

    The mean would attenuate speech for each silent channel, and cancel it if a channel is inverted. The
    weights come from the covariance of all samples so far, so they converge.
    """

    def __init__(self, channel_count: int) -> None:
        self._covariance = np.zeros((channel_count, channel_count))

    def __call__(self, samples: Float32Array) -> Float32Array:
        """[n, channel_count] -> [n]"""
        if samples.shape[1] == 1 or not len(samples):
            return samples[:, 0]
        centered = samples - np.full(len(samples), 1 / len(samples), np.float32) @ samples
        self._covariance += centered.T @ centered
        energies = self._covariance.diagonal()
        loudest_index = energies.argmax()
        thresholds = INVERTED_POLARITY_THRESHOLD * np.sqrt(energies * energies[loudest_index])
        signs = np.where(self._covariance[loudest_index] < thresholds, -1.0, 1.0)
        sum_energy = signs @ self._covariance @ signs
        gain = min(1.0, np.sqrt(energies[loudest_index] / sum_energy)) if sum_energy > 0 else 1 / len(signs)
        return samples @ (gain * signs).astype(np.float32)
