"""Sufficient statistics of clusters, and the features from which two are classified as one speaker.

A statistics row is a weighted sum of turn embeddings, followed by three scalar sums. Rows are additive.
No single cosine threshold fits both a one-word reply and an hour of speech, so the features also describe
the size and spread of each cluster, and its similarity to the other clusters.
"""

import numpy as np

from moodprint.audio.constants import Float32Array
from moodprint.diarization.embedding import EMBEDDING_DIM, SpeakerEmbedding, split_blocks

WEIGHT, SQUARED_WEIGHT, SECONDS = range(EMBEDDING_DIM, EMBEDDING_DIM + 3)  # columns of a statistics row


def build_statistics(embedding: SpeakerEmbedding) -> Float32Array:
    """The weight saturates with duration, since a long turn is still one sample of emotion and posture."""
    weight = (embedding.seconds + 0.01) / (embedding.seconds + 1.5)
    return np.concatenate(
        [weight * embedding.vector, [weight, weight**2, embedding.seconds]], dtype=np.float32
    )


def sum_by_label(statistics: Float32Array, labels: np.ndarray) -> Float32Array:
    """Return one row per label from 0 to the largest. Rows with the label -1 are left out."""
    return (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32) @ statistics


def compute_pair_features(statistics: Float32Array) -> Float32Array:
    """Return [clusters, clusters, features], symmetric in the clusters. The block cosines come first."""
    count = len(statistics)
    products = np.array([block @ block.T for block in split_blocks(statistics)])
    energies = products.diagonal(0, 1, 2) + 1e-12
    cosines = products / np.sqrt(energies[:, None] * energies[:, :, None])
    weights, squared_weights, seconds = statistics[:, WEIGHT:].T
    # The mean cosine of a cluster's turns relative to 0.5, shrunk to 0 for a single turn.
    coherence = (energies.mean(0) - squared_weights - 0.5 * (weights**2 - squared_weights)) / weights**2

    # A shared room or microphone raises every cosine, which shows in the similarity to third clusters.
    similarities = cosines.mean(0)
    np.fill_diagonal(similarities, 0)
    reliability = weights / (weights + 1)
    other_reliability = reliability.sum() - reliability - reliability[:, None]
    other_mean = ((similarities @ reliability)[:, None] - similarities * reliability) / (
        other_reliability + 0.5
    )
    second_highest, highest = np.sort(similarities, 1)[:, -2:].T[..., None]
    other_max = np.where(similarities == highest, second_highest, highest)

    properties = [weights / (weights + 0.7), weights / (weights + 5), seconds / (seconds + 1), coherence]
    directed = np.concatenate([np.array(properties)[..., None].repeat(count, 2), [other_mean, other_max]])
    is_smaller = weights[:, None] <= weights
    session = [
        other_reliability / (other_reliability + 1.5),
        np.full_like(similarities, weights.sum() / (weights.sum() + 8)),
    ]
    features = [
        cosines,
        np.where(is_smaller, directed, directed.swapaxes(1, 2)),
        np.where(is_smaller, directed.swapaxes(1, 2), directed),
        session,
    ]
    return np.concatenate(features).transpose(1, 2, 0)
