"""The kind and the emotion of a vocal burst, from an encoder's hidden states."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from moodprint.audio.constants import Float32Array
from moodprint.emotion.labels import BURST_EMOTIONS, build_emotion
from moodprint.encoders import heads
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.encoders.protocol import PARAKEET_ENCODER_ID, WHISPER_ENCODER_ID
from moodprint.errors import MoodprintError
from moodprint.events import Emotion

HEAD_NAME = "bursts"
BURST_KINDS = ("laugh", "cry", "scream", "sigh", "cough", "sneeze", "throat-clearing", "yawn", "other")
NON_EMOTIONAL_KINDS = ("cough", "sneeze", "throat-clearing", "yawn")
# The emotions that a kind usually expresses. A kind that is not listed is compatible with all of them.
COMPATIBLE_EMOTIONS = {
    "laugh": ("happy", "neutral"),
    "cry": ("sad", "fearful"),
    "scream": ("happy", "angry", "fearful", "disgusted", "brave"),
    "sigh": ("sad", "angry", "peaceful", "loving", "neutral"),
}
INCOMPATIBLE_PAIR_PRIOR = 0.2  # any other pair must be five times as probable as a compatible one
_PAIR_PRIORS = np.where(
    [np.isin(BURST_EMOTIONS, COMPATIBLE_EMOTIONS.get(kind, BURST_EMOTIONS)) for kind in BURST_KINDS],
    1,
    INCOMPATIBLE_PAIR_PRIOR,
)


class FeatureLayout(NamedTuple):
    pooled_layers: tuple[int, ...]
    frame_layers: tuple[int, ...]
    includes_spectrum: bool


FEATURE_LAYOUTS: dict[str | None, FeatureLayout] = {
    WHISPER_ENCODER_ID: FeatureLayout((1, 2, 3, 4, 5, 6), (3, 6), includes_spectrum=False),
    PARAKEET_ENCODER_ID: FeatureLayout((1, 2, 4, 6), (2, 6), includes_spectrum=True),
}


def extract_features(encoded: EncodedAudio) -> dict[str, Float32Array]:
    """Return the head's inputs: `pooled` (all means, then all standard deviations) and the frames `cells`."""
    layout = FEATURE_LAYOUTS[encoded.encoder_id]
    layers = [encoded.layers[index] for index in layout.pooled_layers]
    log_mel = None
    if layout.includes_spectrum:
        layers.append(log_mel := heads.compute_relative_log_mel(encoded.audio))
    return {
        "pooled": np.concatenate([moment(layer, axis=0) for moment in (np.mean, np.std) for layer in layers]),
        "cells": heads.stack_frames(encoded, layout.frame_layers, log_mel),
    }


def build_burst_emotion(scores: Float32Array) -> Emotion:
    """No corpus rates a burst's intensity, so it is the probability that the burst is not neutral."""
    return build_emotion(scores, 1 - scores[BURST_EMOTIONS.index("neutral")], BURST_EMOTIONS)


def build_neutral_emotion() -> Emotion:
    return build_burst_emotion(np.array([label == "neutral" for label in BURST_EMOTIONS], np.float32))


def decode_kind_and_emotion(kind_scores: Float32Array, emotion_scores: Float32Array) -> tuple[str, Emotion]:
    """Return the most probable kind, and the emotion reweighted by that kind's prior."""
    kind_index = kind_scores.argmax()
    weights = emotion_scores * _PAIR_PRIORS[kind_index]
    return BURST_KINDS[kind_index], build_burst_emotion(weights / weights.sum())


class VocalBurstClassifier(heads.EncoderHead):
    def __init__(self, path: Path | None = None, encoder_id: str = WHISPER_ENCODER_ID) -> None:
        """`path` is a model from `moodprint-train bursts`; by default `encoder_id`'s bundled one."""
        super().__init__(path or heads.get_bundled_head_path(HEAD_NAME, encoder_id))
        if self._metadata.get("kinds") != " ".join(BURST_KINDS):
            raise MoodprintError(f"{self.path} is not a burst model of moodprint's")

    def classify_burst(self, encoded: EncodedAudio) -> tuple[str, Emotion]:
        """Return the kind and the emotion. The caller discards the emotion of NON_EMOTIONAL_KINDS."""
        self.check_encoder(encoded)
        batch = {name: values[None] for name, values in extract_features(encoded).items()}
        emotions, kinds = self._session.run(["emotions", "kinds"], batch)
        return decode_kind_and_emotion(kinds[0], emotions[0])

    def score(self, encoded: EncodedAudio) -> Emotion:
        return self.classify_burst(encoded)[1]
