"""Assigning each turn to a cluster at once, and re-clustering the history with stable identities."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from moodprint.audio.constants import Float32Array
from moodprint.diarization.calibration import Calibration, ClusteringThresholds
from moodprint.diarization.embedding import SpeakerEmbedding
from moodprint.diarization.offline_clustering import ClusteringInput, cluster_rows
from moodprint.diarization.scoring import (
    SECONDS,
    WEIGHT,
    build_statistics,
    compute_pair_features,
    sum_by_label,
)
from moodprint.settings import Settings

MAX_CLUSTERS = 64
MAX_HISTORY_TURNS = 12_000  # older turns only contribute to their cluster's anchor
UNPUBLISHED_TURN_WEIGHT = 1e-3  # a cluster's identity follows its published turns, to minimise revisions


@dataclass(eq=False)
class SpeakerCluster:
    channel: int
    statistics: Float32Array
    last_turn_number: int
    anchor: Float32Array | None = None  # the statistics of the turns that can no longer move
    is_locked: bool = False  # the user named or merged it
    merged_into: SpeakerCluster | None = None
    number: int | None = None  # of the id and the label; None until it is published
    user_name: str | None = None
    enrolled_name: str | None = None

    def find_root(self) -> SpeakerCluster:
        cluster = self
        while cluster.merged_into:
            cluster = cluster.merged_into
        return cluster

    def add_to_anchor(self, statistics: Float32Array | None) -> None:
        if statistics is not None:
            self.anchor = statistics if self.anchor is None else self.anchor + statistics


@dataclass(eq=False, slots=True)
class TurnRecord:
    number: int
    cluster: SpeakerCluster
    statistics: Float32Array | None  # None once it is part of the cluster's anchor
    published_cluster: SpeakerCluster | None = None  # the speaker in the turn event or its last revision


class OnlineSpeakerClustering:
    def __init__(self, settings: Settings, calibration: Calibration) -> None:
        self._settings, self._calibration = settings, calibration
        self.clusters: list[SpeakerCluster] = []
        """A cluster that the user merged stays in this list, so that the merge can be reverted."""
        self.history: deque[TurnRecord] = deque()
        self.turn_count = 0

    def add_turn(self, embedding: SpeakerEmbedding, channel: int) -> TurnRecord:
        self.turn_count += 1
        statistics = build_statistics(embedding)
        is_full = len(self.clusters) >= self._get_max_clusters(channel)
        candidates = [cluster for cluster in self.clusters if cluster.channel == channel]
        candidates = candidates or (self.clusters if is_full else [])
        cluster, is_match = self.find_nearest_cluster(embedding, candidates)
        is_too_short = embedding.seconds < self._calibration.live.min_speaker_seconds
        if cluster and (is_match or is_full or is_too_short):
            cluster.statistics, cluster.last_turn_number = cluster.statistics + statistics, self.turn_count
        else:
            self._evict_clusters(1)
            self.clusters.append(cluster := SpeakerCluster(channel, statistics, self.turn_count))
        self.history.append(TurnRecord(self.turn_count, cluster, statistics))
        if len(self.history) > MAX_HISTORY_TURNS:
            oldest = self.history.popleft()
            oldest.cluster.add_to_anchor(oldest.statistics)
        return self.history[-1]

    def find_nearest_cluster(
        self, embedding: SpeakerEmbedding, candidates: list[SpeakerCluster]
    ) -> tuple[SpeakerCluster | None, bool]:
        """Return the most probable of `candidates`, and whether it is above the assignment threshold."""
        if not candidates:
            return None, False
        statistics = np.array([build_statistics(embedding), *(cluster.statistics for cluster in candidates)])
        log_odds = self._calibration.pair_classifier.compute_log_odds(
            compute_pair_features(statistics)[0, 1:]
        )
        is_match = (
            log_odds.max() > self._calibration.assignment_log_odds or self._settings.channels == "split"
        )
        return candidates[log_odds.argmax()], bool(is_match)

    def lock_cluster(self, cluster: SpeakerCluster) -> None:
        """Fix the cluster's published turns, and prevent its merge with another locked cluster."""
        cluster.is_locked = True
        cluster.add_to_anchor(cluster.statistics * np.float32(1e-6))  # it may have no published turn
        for record in self.history:
            if record.cluster is cluster and record.published_cluster:
                cluster.add_to_anchor(record.statistics)
                record.statistics = None

    def recluster_history(self, thresholds: ClusteringThresholds) -> list[SpeakerCluster]:
        """Move turns, and split and merge clusters. Return the clusters that were merged into others."""
        records = [record for record in self.history if record.statistics is not None]
        if not records or self._settings.channels == "split":
            return []
        anchored = [cluster for cluster in self.clusters if cluster.anchor is not None]
        owners = [*(record.cluster for record in records), *anchored]
        indices = {cluster: index for index, cluster in enumerate(self.clusters)}
        is_anchor = np.arange(len(owners)) >= len(records)
        rows = ClusteringInput(
            np.array([*(record.statistics for record in records), *(cluster.anchor for cluster in anchored)]),
            np.array([cluster.channel for cluster in owners]),
            np.array([indices[cluster] for cluster in owners]),
            is_anchor,
            is_anchor & [cluster.is_locked for cluster in owners],
            self._get_max_clusters(owners[0].channel),
        )
        labels = cluster_rows(rows, self._calibration, thresholds)

        weights = [1 if record.published_cluster else UNPUBLISHED_TURN_WEIGHT for record in records]
        votes = np.zeros((len(self.clusters), labels.max() + 1))
        row_votes = (rows.statistics[:, SECONDS] + 0.01) * (weights + [math.inf] * len(anchored))
        np.add.at(votes, (rows.previous_labels, labels), row_votes)
        previous_clusters, destinations = self.clusters, votes.argmax(1)
        self.clusters = [
            _merge_predecessors(
                [previous_clusters[index] for index in np.flatnonzero(destinations == label)],
                int(rows.channels[labels == label][0]),
                statistics,
            )
            for label, statistics in enumerate(sum_by_label(rows.statistics, labels))
        ]
        merged_clusters = [cluster for cluster in previous_clusters if cluster not in self.clusters]
        for record, label in zip(records, labels, strict=False):
            record.cluster = self.clusters[label]
        for record in self.history:
            record.cluster.last_turn_number = record.number
        self._evict_clusters(0)
        return merged_clusters

    def _get_max_clusters(self, channel: int) -> float:
        """In a call, one speaker is reserved for the other channel until it has one."""
        speaker_limit = self._settings.speakers or math.inf
        is_reserved = self._settings.call and {cluster.channel for cluster in self.clusters} == {channel}
        user_merge_count = sum(cluster.merged_into is not None for cluster in self.clusters)
        return max(1, speaker_limit - is_reserved) + user_merge_count

    def _evict_clusters(self, free_slot_count: int) -> None:
        """Retain named speakers first, then those with much recent speech."""

        def get_retention_priority(cluster: SpeakerCluster) -> tuple[bool, float]:
            age = self.turn_count - cluster.last_turn_number + 1
            return cluster.is_locked or bool(cluster.enrolled_name), cluster.statistics[WEIGHT] / age

        while len(self.clusters) + free_slot_count > max(MAX_CLUSTERS, self._settings.speakers or 0):
            self.clusters.remove(evicted := min(self.clusters, key=get_retention_priority))
            self.history = deque(record for record in self.history if record.cluster is not evicted)


def _merge_predecessors(
    predecessors: list[SpeakerCluster], channel: int, statistics: Float32Array
) -> SpeakerCluster:
    """Return the cluster that continues `predecessors`: the locked one, or else the first published one."""
    if not predecessors:
        return SpeakerCluster(channel, statistics, 0)
    survivor, *others = sorted(
        predecessors, key=lambda cluster: (not cluster.is_locked, cluster.number or math.inf)
    )
    survivor.statistics = statistics
    for cluster in others:
        cluster.merged_into = survivor.find_root()
        survivor.add_to_anchor(cluster.anchor)
    return survivor
