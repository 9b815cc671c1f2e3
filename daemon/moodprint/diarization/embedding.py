"""Speaker embeddings. An embedding is a concatenation of blocks, each compared by its own cosine."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from moodprint.audio.constants import VAD_FRAME_SECONDS, Float32Array
from moodprint.audio.mel import WINDOW_SAMPLES, compute_log_mel
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_models.cache import compute_checksum
from moodprint_models.onnx_session import open_session

MODEL_PATH = WEIGHTS_DIRECTORY / "voiceprint.onnx"
BLOCK_DIMS = (128, 64)  # channel-invariant; channel-dependent
BLOCK_ENDS = np.cumsum(BLOCK_DIMS)
EMBEDDING_DIM = sum(BLOCK_DIMS)


@dataclass(frozen=True)
class SpeakerEmbedding:
    vector: Float32Array  # [EMBEDDING_DIM]; each block has unit length
    seconds: float  # of speech


def split_blocks(vectors: Float32Array) -> list[Float32Array]:
    return [vectors[..., end - dim : end] for dim, end in zip(BLOCK_DIMS, BLOCK_ENDS, strict=True)]


def normalize_vectors(vectors: Float32Array) -> Float32Array:
    return vectors / (np.sqrt(np.vecdot(vectors, vectors))[..., None] + 1e-9)


def normalize_blocks(vectors: Float32Array) -> Float32Array:
    return np.concatenate([normalize_vectors(block) for block in split_blocks(vectors)], -1)


@dataclass(frozen=True)
class CumulativeEmbeddings:
    """Prefix sums of weighted frame embeddings, on the VAD frame grid."""

    sums: Float32Array  # [frames + 1, EMBEDDING_DIM]
    speech_seconds: Float32Array  # [frames + 1]

    def find_frames(self, seconds: np.ndarray) -> np.ndarray:
        return np.rint(seconds / VAD_FRAME_SECONDS).astype(int).clip(0, len(self.sums) - 1)

    def pool(self, start_seconds: float, end_seconds: float) -> SpeakerEmbedding:
        """Return the embedding of the audio between two times."""
        start, end = self.find_frames(np.array([start_seconds, end_seconds]))
        return SpeakerEmbedding(
            normalize_blocks(self.sums[end] - self.sums[start]),
            float(self.speech_seconds[end] - self.speech_seconds[start]),
        )


class SpeakerEmbeddingExtractor(Protocol):
    version: str

    def extract_frames(self, encoded: EncodedAudio) -> CumulativeEmbeddings:
        """Return the frame embeddings of `encoded`, which can be pooled over any span."""


class MelEmbeddingExtractor:
    """Reads log-mel, so it serves every encoder."""

    def __init__(self, model_path: Path = MODEL_PATH) -> None:
        self._session = open_session(model_path)
        self.version = compute_checksum(model_path)[:12]

    def extract_frames(self, encoded: EncodedAudio) -> CumulativeEmbeddings:
        # The network normalises the level. Scaling here only keeps quiet audio above the log-mel floor.
        audio = np.pad(encoded.audio, (0, max(0, WINDOW_SAMPLES - len(encoded.audio))))
        log_mel = compute_log_mel(audio / (np.abs(audio).max() + 1e-20))
        vectors, weights = self._session.run(None, {"log_mel": log_mel})
        return CumulativeEmbeddings(
            np.pad((vectors * weights[:, None]).cumsum(0), ((1, 0), (0, 0))),
            np.pad(weights.cumsum(), (1, 0)) * np.float32(VAD_FRAME_SECONDS),
        )


def load_embedding_extractor() -> SpeakerEmbeddingExtractor:
    return MelEmbeddingExtractor()
