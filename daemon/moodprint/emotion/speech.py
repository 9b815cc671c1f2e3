"""Speech emotion recognition: the TUA head on an encoder's hidden states."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from moodprint.audio.constants import Float32Array
from moodprint.emotion.labels import EMOTIONS, build_emotion
from moodprint.emotion.protocols import SpeechEmotionResult
from moodprint.encoders import heads
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.encoders.protocol import PARAKEET_ENCODER_ID, WHISPER_ENCODER_ID
from moodprint.errors import MoodprintError

HEAD_NAME = "tua"
FORMAT_VERSION = 1  # covers `extract_features`, the graph's inputs and outputs, and `LabelSpace`


class FeatureLayout(NamedTuple):
    pooled_layers: tuple[int, ...]
    frame_layers: tuple[int, ...]
    deviation_floor: float  # added before the logarithm
    includes_spectrum: bool


# The later layers of both encoders represent the words rather than the voice.
FEATURE_LAYOUTS: dict[str | None, FeatureLayout] = {
    WHISPER_ENCODER_ID: FeatureLayout((0, 1, 2, 3, 4), (1, 3), 1e-3, includes_spectrum=False),
    PARAKEET_ENCODER_ID: FeatureLayout((2, 4, 6, 8, 10), (5, 9), 0.1, includes_spectrum=True),
}


class LabelSpace(msgspec.Struct, frozen=True):
    """The classes of a model's logits. It is stored in the ONNX metadata under the key "tua"."""

    labels: list[str]  # EMOTIONS first
    prior: list[float]  # added to the logits
    counts_as: dict[str, str] = {}  # additional class -> the member of EMOTIONS that it adds to
    extra: list[str] = []  # the classes that a user added
    format: int = FORMAT_VERSION

    def project_to_emotions(self, probabilities: np.ndarray) -> np.ndarray:
        """Map [..., labels] to normalised [..., 7]. A class without a `counts_as` entry is dropped."""
        parents = np.array([self.counts_as.get(label, label) for label in self.labels])
        scores = probabilities @ (parents[:, None] == np.array(EMOTIONS)) + 1e-30
        return scores / scores.sum(axis=-1, keepdims=True)

    def build_result(self, logits: np.ndarray, strength: float) -> SpeechEmotionResult:
        probabilities = softmax(logits + self.prior)
        scores = self.project_to_emotions(probabilities)
        extra = {label: probabilities[self.labels.index(label)] for label in self.extra}
        intensity = strength * (1 - scores[EMOTIONS.index("neutral")])
        return SpeechEmotionResult(build_emotion(scores, intensity, extra=extra))


class HeadOutput(NamedTuple):
    logits: Float32Array  # [labels], calibrated, before the prior
    strength: float  # 0 to 1
    embedding: Float32Array  # the input of the last layer


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float64)
    return weights / weights.sum(axis=-1, keepdims=True)


def extract_features(encoded: EncodedAudio) -> dict[str, Float32Array]:
    """Return the head's inputs: `pooled` [features] layer statistics, and `frames` [time, channels]."""
    layout = FEATURE_LAYOUTS[encoded.encoder_id]
    layers = [encoded.layers[index] for index in layout.pooled_layers]
    statistics = [layer.mean(axis=0) for layer in layers]
    statistics += [np.log(layer.std(axis=0) + layout.deviation_floor) for layer in layers]
    log_mel = None
    if layout.includes_spectrum:
        log_mel = heads.compute_relative_log_mel(encoded.audio)
        statistics.append(heads.summarize_spectrum(log_mel))
    return {
        # Rounded as in the training cache: standardisation amplifies the features with a tiny variance.
        "pooled": np.concatenate(statistics).astype(np.float16).astype(np.float32),
        "frames": heads.stack_frames(encoded, layout.frame_layers, log_mel),
    }


class SpeechEmotionClassifier(heads.EncoderHead):
    def __init__(self, path: Path | None = None, encoder_id: str = WHISPER_ENCODER_ID) -> None:
        """`path` is a model from `moodprint-train tua` or `adapt`; by default `encoder_id`'s bundled one."""
        super().__init__(path or heads.get_bundled_head_path(HEAD_NAME, encoder_id))
        try:
            self.label_space = msgspec.json.decode(self._metadata["tua"], type=LabelSpace)
        except KeyError, msgspec.DecodeError:
            raise MoodprintError(f"{self.path} is not a speech emotion model of moodprint's") from None
        if self.label_space.format > FORMAT_VERSION:
            raise MoodprintError(f"{self.path} was made by a later moodprint: upgrade to use it")

    def run_model(self, features: Mapping[str, np.ndarray]) -> HeadOutput:
        """`features` come from `extract_features`."""
        batch = {name: features[name][None].astype(np.float32, copy=False) for name in ("pooled", "frames")}
        logits, strength, embedding = self._session.run(["logits", "strength", "features"], batch)
        return HeadOutput(logits[0], strength.item(), embedding[0])

    def score_features(self, features: Mapping[str, np.ndarray]) -> SpeechEmotionResult:
        output = self.run_model(features)
        return self.label_space.build_result(output.logits, output.strength)

    def score(self, encoded: EncodedAudio) -> SpeechEmotionResult:
        self.check_encoder(encoded)
        return self.score_features(extract_features(encoded))
