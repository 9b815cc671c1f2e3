"""Fitting the cluster pair classifier, and the thresholds of each mode on that mode's own turns."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator
from scipy.optimize import linear_sum_assignment, nnls

from moodprint.diarization.calibration import BinaryClassifier, Calibration, ClusteringThresholds
from moodprint.diarization.diarizer import Diarizer
from moodprint.diarization.embedding import BLOCK_DIMS
from moodprint.diarization.offline_clustering import ClusteringInput, initialize_clusters
from moodprint.diarization.scoring import build_statistics, compute_pair_features, sum_by_label
from moodprint.settings import Settings
from moodprint_training.speaker_embedding.calibration_data import ObservedSession, ObservedTurn
from moodprint_training.speaker_embedding.classifier_fitting import fit_classifier

SPEAKER_COUNT_COST = 0.1  # of a wrong number of speakers, in units of the confusion rate
DOMAIN_WEIGHTS = {"calls": 2.0, "other calls": 2.0, "meetings": 2.0, "television": 0.5}  # the default is 1
PAIRS_PER_STEP = 4
L2_PENALTY = 0.1

type PairExamples = tuple[np.ndarray, np.ndarray]


def build_overlap_matrix(turns: Sequence[ObservedTurn]) -> np.ndarray:
    """Return [turns, reference speakers] in seconds."""
    speakers = sorted({speaker for turn in turns for speaker in turn.overlaps})
    return np.array([[turn.overlaps.get(speaker, 0.0) for speaker in speakers] for turn in turns], np.float32)


def generate_merge_examples(
    turns: Sequence[ObservedTurn], classifier: BinaryClassifier | None, rng: Generator
) -> Iterator[PairExamples]:
    """Agglomerate with `classifier`, or by cosine, and yield the best and some random pairs of each step."""
    statistics, zeros = np.array([build_statistics(t.embedding) for t in turns]), np.zeros(len(turns), bool)
    labels = initialize_clusters(ClusteringInput(statistics, zeros, zeros, zeros, zeros))
    statistics, overlaps = sum_by_label(statistics, labels), sum_by_label(build_overlap_matrix(turns), labels)
    while len(statistics) > max(1, overlaps.shape[1] - 1):
        first, second = np.triu_indices(len(statistics), 1)
        features, speakers = compute_pair_features(statistics)[first, second], overlaps.argmax(1)
        scores = (
            classifier.compute_log_odds(features) if classifier else features[:, : len(BLOCK_DIMS)].mean(1)
        )
        order = np.argsort(-scores)
        chosen = np.append(order[:PAIRS_PER_STEP], rng.choice(order, 2))
        yield features[chosen], (speakers[first] == speakers[second])[chosen]
        labels = np.arange(len(statistics))
        labels[second[order[0]]] = first[order[0]]
        labels = np.unique(labels, return_inverse=True)[1]
        statistics, overlaps = sum_by_label(statistics, labels), sum_by_label(overlaps, labels)


def generate_assignment_examples(turns: Sequence[ObservedTurn]) -> Iterator[PairExamples]:
    """Yield each turn paired with the reference clusters of the turns before it."""
    clusters: dict[str, np.ndarray] = {}
    for turn in turns:
        statistics = build_statistics(turn.embedding)
        if clusters:
            features = compute_pair_features(np.array([statistics, *clusters.values()]))[0, 1:]
            yield features, np.array([speaker == turn.speaker for speaker in clusters])
        clusters[turn.speaker] = clusters.get(turn.speaker, 0) + statistics


def fit_pair_classifier(
    sessions: Sequence[ObservedSession], calibration: Calibration, seed: int
) -> Calibration:
    """The second round trains on the clusters that the first round's classifier forms."""
    rng, classifier = np.random.default_rng(seed), None
    examples: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    for is_first_round in (True, False):
        for domain, turns in sessions:
            prefix = turns[: rng.integers(1, len(turns) + 1)]
            batches = [
                *generate_merge_examples(turns, classifier, rng),
                *generate_merge_examples(prefix, classifier, rng),
                *(generate_assignment_examples(turns) if is_first_round else ()),
            ]
            examples += [
                (batch[0], batch[1], np.full(len(batch[1]), DOMAIN_WEIGHTS.get(domain, 1.0)))
                for batch in batches
            ]
        features, labels, weights = map(np.concatenate, zip(*examples, strict=True))
        classifier = fit_classifier(features, labels, weights, L2_PENALTY, seed)
    cosines, scale = features[:, : len(BLOCK_DIMS)], np.sqrt(weights)
    block_weights, _ = nnls((cosines - cosines.mean(0)) * scale[:, None], (labels - labels.mean()) * scale)
    block_weights = (block_weights / block_weights.sum()).round(3).tolist()
    return replace(calibration, pair_classifier=classifier, block_weights=block_weights)


def run_diarizer(turns: Sequence[ObservedTurn], calibration: Calibration, mode: str) -> list[str]:
    """Return each turn's speaker id. `mode` names a `ClusteringThresholds` field of `calibration`."""
    diarizer = Diarizer(Settings(), mode == "file", calibration=calibration)
    if mode == "live":
        return [diarizer.publish_turn(diarizer.add_turn(turn.embedding))[0] for turn in turns]
    # The final clustering starts from the turns, so it does not depend on the labels that were shown.
    records = [diarizer.add_turn(turn.embedding) for turn in turns]
    diarizer.finish()
    return [str(id(record.cluster)) for record in records]


def compute_session_errors(turns: Sequence[ObservedTurn], speakers: Sequence[str]) -> tuple[float, bool]:
    """Return the confusion rate, and whether the number of speakers is wrong."""
    overlaps = sum_by_label(build_overlap_matrix(turns), np.unique(speakers, return_inverse=True)[1])
    correct_seconds = overlaps[linear_sum_assignment(overlaps, maximize=True)].sum()
    return 1 - correct_seconds / overlaps.sum(), len(overlaps) != len(Counter(turn.speaker for turn in turns))


def compute_cost(sessions: Sequence[ObservedSession], calibration: Calibration, mode: str) -> float:
    cost = 0.0
    for domain, turns in sessions:
        confusion, is_miscounted = compute_session_errors(turns, run_diarizer(turns, calibration, mode))
        cost += DOMAIN_WEIGHTS.get(domain, 1.0) * (confusion + SPEAKER_COUNT_COST * is_miscounted)
    return cost / len(sessions)


def fit_thresholds(
    sessions: Sequence[ObservedSession], calibration: Calibration, mode: str, report: Callable[[str], None]
) -> Calibration:
    """Minimise the cost by coordinate descent with a shrinking step."""

    def apply_values(values: tuple[float, ...]) -> Calibration:
        candidate = replace(calibration, **{mode: ClusteringThresholds(*values[:2])})
        return replace(candidate, assignment_log_odds=values[2]) if mode == "live" else candidate

    best: tuple[float, ...] = (0.0, 1.5, -2.0) if mode == "live" else (0.0, 1.5)
    costs = {best: compute_cost(sessions, apply_values(best), mode)}
    for step, axis in product((0.8, 0.4), range(len(best))):
        for direction in (-1, 1):
            while True:
                values = (*best[:axis], round(best[axis] + direction * step, 2), *best[axis + 1 :])
                if values not in costs:
                    costs[values] = compute_cost(sessions, apply_values(values), mode)
                if costs[values] >= costs[best]:
                    break
                best = values
    report(f"{mode}: thresholds {best}, cost {costs[best]:.4f}")
    return apply_values(best)
