"""The fitted parameters of change detection, clustering and identification."""

from functools import cache, cached_property

import msgspec
import numpy as np

from moodprint.audio.constants import Float32Array
from moodprint_models import WEIGHTS_DIRECTORY

CALIBRATION_PATH = WEIGHTS_DIRECTORY / "diarization.json"


class BinaryClassifier(msgspec.Struct, frozen=True, dict=True):
    """A perceptron with one tanh layer. The last row of each matrix is the bias."""

    hidden_weights: list[list[float]]  # [features + 1, units]
    output_weights: list[float]  # [units + 1]

    @cached_property
    def _arrays(self) -> tuple[Float32Array, Float32Array]:
        return np.array(self.hidden_weights, np.float32), np.array(self.output_weights, np.float32)

    def compute_log_odds(self, features: Float32Array) -> Float32Array:
        hidden, output = self._arrays
        return np.tanh(features @ hidden[:-1] + hidden[-1]) @ output[:-1] + output[-1]


class ClusteringThresholds(msgspec.Struct, frozen=True):
    merge_log_odds: float  # two clusters above it are one speaker
    min_speaker_seconds: float  # a cluster with less speech is divided among the others


class IdentificationParameters(msgspec.Struct, frozen=True):
    dim: int  # the samples of this version store the first `dim` components of an embedding
    cosine_threshold: float


class Calibration(msgspec.Struct, frozen=True):
    change_classifier: BinaryClassifier
    change_log_odds: float
    sentence_offsets: tuple[float, float]  # added to the log odds of a change within, and after, a sentence
    pair_classifier: BinaryClassifier
    block_weights: list[float]  # of the blocks' cosines; they sum to 1
    assignment_log_odds: float  # a turn below it for every cluster starts a new one
    live: ClusteringThresholds
    live_final: ClusteringThresholds  # at the end of a live session
    file: ClusteringThresholds
    identification: dict[str, IdentificationParameters]  # by `EnrollmentSample.model`, oldest first


@cache
def load_calibration() -> Calibration:
    return msgspec.json.decode(CALIBRATION_PATH.read_bytes(), type=Calibration)
