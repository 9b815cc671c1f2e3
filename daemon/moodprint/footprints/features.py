"""The input vector of the conversation network, for a turn or a burst."""

import math

import numpy as np

from moodprint.audio.constants import Float32Array
from moodprint.emotion.labels import EMOTIONS, get_scores
from moodprint.emotion.text import TEXT_FEATURE_DIM, TEXT_SCORES, TextFeatures
from moodprint.events import Emotion, Prosody

# The layout after the text features. Missing inputs are zeros. Format 1 models read up to VOICE_SCORES.
VOICE_SCORES = slice(TEXT_FEATURE_DIM, TEXT_FEATURE_DIM + len(EMOTIONS))
IS_BURST, LOG_DURATION, VOICE_INTENSITY, LOUDNESS_DB, PITCH_SEMITONES, FEATURE_DIM = range(
    VOICE_SCORES.stop, VOICE_SCORES.stop + 6
)
BURST_LABEL_MAP = {"loving": "happy", "brave": "happy", "peaceful": "neutral"}


def build_turn_features(
    voice: Emotion | None,
    text_features: TextFeatures | None,
    duration_seconds: float = 0.0,
    prosody: Prosody | None = None,
) -> Float32Array:
    """Return [FEATURE_DIM]."""
    features = np.zeros(FEATURE_DIM, np.float32)
    if text_features:
        features[:TEXT_FEATURE_DIM] = text_features.values
    if voice:
        features[VOICE_SCORES] = get_scores(voice)
        features[[LOG_DURATION, VOICE_INTENSITY]] = math.log1p(max(duration_seconds, 0)), voice.intensity
    if prosody:
        features[[LOUDNESS_DB, PITCH_SEMITONES]] = prosody.loudness_db, prosody.pitch_semitones or 0
    return features


def build_burst_features(emotion: Emotion) -> Float32Array | None:
    """Return [FEATURE_DIM], with the burst's scores as both text and voice scores, or None if neutral."""
    scores, features = np.zeros(len(EMOTIONS)), np.zeros(FEATURE_DIM, np.float32)
    for label, probability in emotion.scores.items():
        scores[EMOTIONS.index(BURST_LABEL_MAP.get(label, label))] += probability
    features[TEXT_SCORES] = features[VOICE_SCORES] = scores
    features[IS_BURST] = 1
    return features if scores.argmax() else None
