"""Agglomerative clustering of a session's turns, under constraints."""

import math
from dataclasses import dataclass

import numpy as np

from moodprint.audio.constants import Float32Array
from moodprint.diarization.calibration import Calibration, ClusteringThresholds
from moodprint.diarization.embedding import normalize_blocks, split_blocks
from moodprint.diarization.scoring import SECONDS, WEIGHT, compute_pair_features, sum_by_label

MIN_INITIAL_CLUSTERS = 24
MAX_LINKAGE_ROWS = 768  # bounds the quadratic step; all other rows are assigned to the resulting centroids
REFINEMENT_ITERATIONS = 2


@dataclass(frozen=True)
class ClusteringInput:
    """Each row is a turn, or an anchor: the sum of turns that must stay together."""

    statistics: Float32Array
    channels: np.ndarray  # rows of different channels are never in one cluster
    previous_labels: np.ndarray
    is_anchor: np.ndarray
    is_locked: np.ndarray  # two locked anchors are never in one cluster
    max_clusters: float = math.inf


def cluster_rows(
    rows: ClusteringInput, calibration: Calibration, thresholds: ClusteringThresholds
) -> np.ndarray:
    """Return a label per row."""
    labels = merge_clusters(rows, initialize_clusters(rows), calibration, thresholds)
    for _ in range(REFINEMENT_ITERATIONS):
        labels = reassign_rows(rows, labels, calibration, thresholds)
    return labels


def initialize_clusters(rows: ClusteringInput) -> np.ndarray:
    """Over-cluster by Ward linkage. Anchors are clusters of their own, and rows outside the sample get -1."""
    labels = np.full(len(rows.channels), -1)
    labels[rows.is_anchor] = np.arange(rows.is_anchor.sum())
    for channel in np.unique(rows.channels[~rows.is_anchor]):
        indices = np.flatnonzero(~rows.is_anchor & (rows.channels == channel))
        previous_labels = rows.previous_labels[indices]
        groups = [indices[previous_labels == label] for label in np.unique(previous_labels)]
        cluster_count = MIN_INITIAL_CLUSTERS + len(groups)
        channel_labels = np.arange(len(indices))
        if len(indices) > cluster_count:
            from scipy.cluster.hierarchy import fcluster, ward  # slow to import, and unused in short sessions

            # Sampling per previous cluster retains the speakers who said little.
            quota = MAX_LINKAGE_ROWS // len(groups)
            indices = np.concatenate([sample_rows(rows, group, quota) for group in groups])
            reliability = np.sqrt(rows.statistics[indices, WEIGHT, None])
            vectors = normalize_blocks(rows.statistics[indices]) * reliability
            channel_labels = fcluster(ward(vectors), cluster_count, "maxclust") - 1
        labels[indices] = labels.max() + 1 + channel_labels
    return labels


def sample_rows(rows: ClusteringInput, indices: np.ndarray, count: int) -> np.ndarray:
    """Return the longest turn of each of `count` consecutive ranges of `indices`."""
    ranges = np.array_split(indices, min(count, len(indices)))
    return np.array([part[rows.statistics[part, SECONDS].argmax()] for part in ranges])


def find_first_rows(labels: np.ndarray) -> np.ndarray:
    values, indices = np.unique(labels, return_index=True)
    return indices[values >= 0]


def merge_clusters(
    rows: ClusteringInput, labels: np.ndarray, calibration: Calibration, thresholds: ClusteringThresholds
) -> np.ndarray:
    """Merge the most probable pair until none is above the threshold and the count is within its limit."""
    statistics = sum_by_label(rows.statistics, labels)
    channels = rows.channels[find_first_rows(labels)]
    is_locked = np.isin(np.arange(len(statistics)), labels[rows.is_locked])
    while len(statistics) > 1:
        is_allowed = np.triu((channels[:, None] == channels) & ~(is_locked[:, None] & is_locked), 1)
        is_speaker = is_locked | (statistics[:, SECONDS] >= thresholds.min_speaker_seconds)
        pairs = np.argwhere(is_allowed)
        log_odds = calibration.pair_classifier.compute_log_odds(compute_pair_features(statistics)[is_allowed])
        if len(pairs) and log_odds.max() <= thresholds.merge_log_odds:
            # A channel without a large enough cluster still keeps one.
            speaker_count = is_speaker.sum() + len(set(channels) - set(channels[is_speaker]))
            if speaker_count <= rows.max_clusters:
                break
        if not len(pairs):
            break
        target, source = pairs[log_odds.argmax()]
        statistics[target] += statistics[source]
        is_locked[target] |= is_locked[source]
        is_kept = np.arange(len(statistics)) != source
        statistics, channels, is_locked = statistics[is_kept], channels[is_kept], is_locked[is_kept]
        labels = np.where(labels == source, target, labels - (labels > source))
    return labels


def reassign_rows(
    rows: ClusteringInput, labels: np.ndarray, calibration: Calibration, thresholds: ClusteringThresholds
) -> np.ndarray:
    """Move each turn to the nearest leave-one-out centroid, and dissolve the small clusters."""
    totals, channels = sum_by_label(rows.statistics, labels), rows.channels[find_first_rows(labels)]
    is_member = labels[:, None] == np.arange(len(totals))
    similarities = np.zeros(is_member.shape, np.float32)
    blocks = zip(calibration.block_weights, split_blocks(rows.statistics), split_blocks(totals), strict=True)
    for weight, vectors, centroids in blocks:
        products, own_energies = vectors @ centroids.T, is_member * np.vecdot(vectors, vectors)[:, None]
        energies = np.vecdot(centroids, centroids) - 2 * is_member * products + own_energies
        similarities += weight * (products - own_energies) / np.sqrt(energies.clip(1e-9))
    similarities[is_member & (is_member.sum(0) == 1)] = np.inf

    seconds = totals[:, SECONDS]
    is_speaker = (seconds >= thresholds.min_speaker_seconds) | is_member[rows.is_locked].any(0)
    for channel in set(channels) - set(channels[is_speaker]):
        is_speaker[np.where(channels == channel, seconds, -1).argmax()] = True
    similarities[~(is_speaker & (rows.channels[:, None] == channels))] = -np.inf
    is_fixed = rows.is_anchor & is_speaker[labels]
    return np.unique(np.where(is_fixed, labels, similarities.argmax(1)), return_inverse=True)[1]
