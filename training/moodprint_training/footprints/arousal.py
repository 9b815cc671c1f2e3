"""Fitting the arousal head to the corpora's arousal and intensity ratings."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from sklearn.linear_model import Ridge

from moodprint.audio.constants import Float32Array
from moodprint.emotion.labels import CIRCUMPLEX
from moodprint.emotion.prosody import measure_prosody
from moodprint.footprints.features import LOUDNESS_DB, VOICE_SCORES
from moodprint_training.data import corpora, feature_cache, scenes
from moodprint_training.data.corpora import Recording
from moodprint_training.footprints.dataset import HeldOutScores, build_voice_features
from moodprint_training.footprints.model import build_arousal_features

RATED_CORPORA = ("baved", "ravdess", "crema_d")
MAX_CLIPS_PER_CORPUS = 700
LEVEL_AROUSALS = {"low arousal": -0.6, "high arousal": 0.6, "calm": -0.4}


def derive_arousal(label: str, recording: Recording) -> float:
    """Return a rated level, or the label's conventional arousal shifted by its rated intensity."""
    if label in LEVEL_AROUSALS or label == "neutral":
        return LEVEL_AROUSALS.get(label, 0.0)
    if rating := recording.columns.get("heard_intensity"):  # CREMA-D's listeners, from 0 to 100
        intensity = (float(rating) - 55) / 20
    else:
        intensity = 1.0 if recording.columns.get("intensity") == "strong" else -0.5
    return float(np.clip(0.7 * CIRCUMPLEX[label][1] + 0.25 * intensity, -0.9, 0.9))


def _measure_clip(recording: Recording, copy: int, rng: Generator) -> feature_cache.Arrays:
    measurement = measure_prosody(scenes.trim_silence(recording.load_audio()), [])
    return {"values": np.array([measurement.level_db, 12 * np.log2(measurement.pitch_hz or np.nan)])}


def load_rated_clips(data_directory: Path, scores: HeldOutScores) -> tuple[Float32Array, np.ndarray]:
    """Return the arousal head's inputs and targets. Prosody is relative to each speaker's neutral clips."""
    recordings_by_row: dict[int, Recording] = {}
    for corpus in RATED_CORPORA:
        recordings = {
            recording.path.name: recording for recording in corpora.load_corpus(data_directory, corpus)
        }
        rows = np.flatnonzero((scores["corpus"] == corpus) & scores["is_clean"])
        rows = rows[np.argsort(scores["speakers"][rows], kind="stable")][:MAX_CLIPS_PER_CORPUS]
        recordings_by_row |= {row: recordings[Path(scores["path"][row]).name] for row in rows.tolist()}
    rows, clips = np.array(list(recordings_by_row)), list(recordings_by_row.values())
    prosody = feature_cache.stack_features(
        feature_cache.extract_cached("prosody-1", _measure_clip, clips), "values"
    )
    neutral_values = defaultdict(list)
    for clip, label, values in zip(clips, scores["labels"][rows], prosody, strict=True):
        if label == "neutral" and np.isfinite(values).all():
            neutral_values[clip.speaker].append(values)
    baselines = np.array([np.mean(neutral_values.get(clip.speaker, [[np.nan] * 2]), 0) for clip in clips])
    features = torch.from_numpy(build_voice_features(scores)[rows])
    features[:, LOUDNESS_DB:] = torch.from_numpy(prosody - baselines)
    inputs = build_arousal_features(features[:, VOICE_SCORES], features).numpy()
    targets = np.array(list(map(derive_arousal, scores["labels"][rows], clips, strict=True)))
    is_valid = np.isfinite(inputs).all(1)
    return inputs[is_valid], targets[is_valid]


def fit_arousal_weights(inputs: Float32Array, targets: np.ndarray) -> torch.Tensor:
    """Return the weights of a linear map that is followed by tanh.

    Loudness and pitch are fitted first, and the scores to the residual. In a joint fit the scores absorb
    the effect of prosody, which leaves no signal for neutral turns. Neutral's own weight is 0.
    """
    prosody_columns, score_columns = slice(-2, None), slice(1, -2)
    weights, residuals = np.zeros(inputs.shape[1], np.float32), np.arctanh(targets)
    for columns in (prosody_columns, score_columns):
        weights[columns] = Ridge(fit_intercept=False).fit(inputs[:, columns], residuals).coef_
        residuals = residuals - inputs[:, columns] @ weights[columns]
    return torch.from_numpy(weights)
