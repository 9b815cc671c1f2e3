"""Fitting the speaker change classifier and its threshold."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize_scalar

from moodprint.audio.constants import VAD_FRAME_SECONDS
from moodprint.audio.segment import MIN_PAUSE_FRAMES, TURN_PAUSE_FRAMES
from moodprint.diarization.calibration import Calibration
from moodprint.diarization.change_detection import (
    compute_change_features,
    detect_speaker_changes,
    find_sentence_ends,
)
from moodprint.pipeline.word_assignment import assign_words_to_turns
from moodprint_training.speaker_embedding.calibration_data import (
    ObservedScene,
    ObservedSegment,
    ObservedSession,
    ObservedTurn,
    measure_overlaps,
)
from moodprint_training.speaker_embedding.classifier_fitting import fit_classifier
from moodprint_training.speaker_embedding.metrics import crop_to_scored_time

L2_PENALTY = 0.01
TOLERANCE_SECONDS = 0.35
UNSCORED_TIME_WEIGHT = 0.05  # gives a reference speaker to a turn that lies within collars
# Of a false change, in seconds of wrongly attributed speech. It fragments the caption and its emotion.
PAUSE_SPLIT_COST, FLUENT_SPLIT_COST = 1.5, 2.0


def get_false_change_costs(gaps: np.ndarray) -> np.ndarray:
    is_pause = gaps[:, 1] - gaps[:, 0] > (MIN_PAUSE_FRAMES - 0.5) * VAD_FRAME_SECONDS
    return np.where(is_pause, PAUSE_SPLIT_COST, FLUENT_SPLIT_COST)


def get_missed_change_costs(observed: ObservedSegment) -> np.ndarray:
    """Return a cost per gap: for a change, the seconds of the shorter adjacent turn, within limits."""
    times = np.mean(observed.gaps, 1)
    durations = np.diff([0.0, *times[observed.changes], observed.segment.end - observed.segment.start])
    costs = np.zeros(len(times))
    costs[observed.changes] = np.minimum(durations[:-1], durations[1:]).clip(0.3, 2)
    return costs


def generate_examples(observed: ObservedSegment) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield (features, labels, weights, gap indices) for the segment, and each run of one or two turns."""
    gaps = np.array(observed.gaps)
    times, is_change = gaps.mean(1), np.isin(np.arange(len(gaps)), observed.changes)
    is_ambiguous = ~is_change & (np.abs(times[:, None] - times[is_change]) < TOLERANCE_SECONDS).any(1)
    weights = np.where(is_change, get_missed_change_costs(observed), get_false_change_costs(gaps))
    weights[is_ambiguous] *= 0.2
    edges = [0.0, *times[is_change], observed.segment.end - observed.segment.start]
    for span in sorted({(edges[0], edges[-1]), *pairwise(edges), *zip(edges, edges[2:], strict=False)}):
        if (is_inside := (times > span[0]) & (times < span[1])).any():
            features = compute_change_features(observed.frames, gaps[is_inside], span)
            yield features, is_change[is_inside], weights[is_inside], np.flatnonzero(is_inside)


def compute_detection_cost(observed: ObservedSegment, calibration: Calibration) -> float:
    gaps = np.array(observed.gaps)
    times, detected = gaps.mean(1), detect_speaker_changes(observed.frames, observed.gaps, (), calibration)
    is_hit = np.abs(times[detected, None] - times[observed.changes]) < TOLERANCE_SECONDS
    is_optional = (
        gaps[:, 1] - gaps[:, 0] < TURN_PAUSE_FRAMES * VAD_FRAME_SECONDS
    )  # a longer pause ends any turn
    false_costs = (get_false_change_costs(gaps) * is_optional)[detected]
    missed_costs = (get_missed_change_costs(observed) * is_optional)[observed.changes]
    return float(false_costs[~is_hit.any(1)].sum() + missed_costs[~is_hit.any(0)].sum())


def fit_change_detection(scenes: Sequence[ObservedScene], calibration: Calibration, seed: int) -> Calibration:
    segments = [segment for scene in scenes for segment in scene.segments if segment.gaps]
    examples = [example for segment in segments for example in generate_examples(segment)]
    features, labels, weights, _ = map(np.concatenate, zip(*examples, strict=True))
    calibration = replace(
        calibration, change_classifier=fit_classifier(features, labels, weights, L2_PENALTY, seed)
    )
    return min(
        (replace(calibration, change_log_odds=threshold) for threshold in (-2.0, -1.5, -1.0, -0.5, 0.0)),
        key=lambda candidate: sum(compute_detection_cost(segment, candidate) for segment in segments[::2]),
    )


def fit_sentence_offsets(scenes: Sequence[ObservedScene], calibration: Calibration) -> Calibration:
    """Fit the offsets by logistic regression on transcribed `scenes`, with the classifier fixed."""
    examples = [
        (calibration.change_classifier.compute_log_odds(features), labels, weights, is_end[indices])
        for scene in scenes
        for segment in scene.segments
        if segment.gaps and (is_end := find_sentence_ends([word.text for word in segment.words])) is not None
        for features, labels, weights, indices in generate_examples(segment)
    ]
    log_odds, labels, weights, follows_sentence = map(np.concatenate, zip(*examples, strict=True))

    def fit_offset(mask: np.ndarray) -> float:
        signs = np.where(labels[mask], -1, 1)
        result = minimize_scalar(
            lambda offset: weights[mask] @ np.logaddexp(0, signs * (log_odds[mask] + offset)), bounds=(-5, 5)
        )
        return round(float(result.x), 2)

    return replace(
        calibration, sentence_offsets=(fit_offset(~follows_sentence), fit_offset(follows_sentence))
    )


def divide_into_turns(scene: ObservedScene, calibration: Calibration) -> ObservedSession:
    """Return the turns that the pipeline finds with `calibration`, except those outside the reference."""
    turns, scored_reference = [], crop_to_scored_time(scene.reference)
    for segment, frames, _, _, words in scene.segments:
        detect_changes = partial(detect_speaker_changes, frames, calibration=calibration)
        for span in assign_words_to_turns(segment, words, detect_changes):
            start, end = (segment.start + time for time in span.speech)
            scored = measure_overlaps(scored_reference, start, end)
            overlaps = {
                speaker: scored.get(speaker, 0) + UNSCORED_TIME_WEIGHT * seconds
                for speaker, seconds in measure_overlaps(scene.reference, start, end).items()
            }
            if overlaps:
                turns.append(ObservedTurn(frames.pool(*span.features), overlaps))
    return ObservedSession(scene.domain, turns)
