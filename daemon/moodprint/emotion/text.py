"""Text emotion and dialogue acts of one turn, from MiniLM."""

import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import tokenizers
from numpy.typing import NDArray

from moodprint.audio.constants import Float32Array
from moodprint.emotion.labels import EMOTIONS, build_emotion
from moodprint.events import Emotion
from moodprint_models.onnx_session import Session, open_session

DIALOGUE_ACTS = ("inform", "question", "directive", "commissive")
SENTENCE_VECTOR_DIM = 64

# The layout of `TextFeatures.values`, after the sentence vector.
TEXT_SCORES = slice(SENTENCE_VECTOR_DIM, SENTENCE_VECTOR_DIM + len(EMOTIONS))
ACT_SCORES = slice(TEXT_SCORES.stop, TEXT_SCORES.stop + len(DIALOGUE_ACTS))
TEXT_FEATURE_DIM = ACT_SCORES.stop

PRETRAINED_MODEL_PATH = "onnx/model_quantized.onnx"
MAX_TOKEN_COUNT = 80  # more than 20 seconds of speech hold
MAX_CHARACTER_COUNT = 2000
ASCII_PUNCTUATION = str.maketrans(
    {"’": "'", "‘": "'", "\x92": "'", "“": '"', "”": '"', "—": "-", "–": "-", "…": "..."}
)


@dataclass(frozen=True)
class TextFeatures:
    values: Float32Array  # [TEXT_FEATURE_DIM]
    sentence_embedding: Float32Array | None = None  # [384], unit length; computed only for added labels

    @property
    def emotion(self) -> Emotion:
        """The emotion of the text alone, without context."""
        scores = self.values[TEXT_SCORES]
        return build_emotion(scores, 1 - scores[0])


def compute_unit_mean(embeddings: Float32Array) -> Float32Array:
    """Return the L2-normalised mean of `embeddings` [count, dim]."""
    mean = embeddings.mean(0)
    return mean / np.linalg.norm(mean)


class TextTokenizer:
    def __init__(self, directory: Path) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_file(str(directory / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKEN_COUNT)

    def __call__(self, text: str) -> NDArray[np.int64]:
        normalized = text[:MAX_CHARACTER_COUNT].encode(errors="ignore").decode().translate(ASCII_PUNCTUATION)
        return np.array(self._tokenizer.encode(normalized).ids, np.int64)


class TextEncoder:
    """Two MiniLM sessions: the one adapted to emotions, and the pretrained one for sentence embeddings."""

    def __init__(self, directory: Path, adapter_path: Path | None = None) -> None:
        """`directory` is the prepared model. `adapter_path` replaces the adapter that it was built with."""
        self._directory, self._tokenize = directory, TextTokenizer(directory)
        self._adapted_session = (
            _open_with_adapter(directory, adapter_path)
            if adapter_path
            else open_session(directory / "words.onnx")
        )

    @cached_property
    def _pretrained_session(self) -> Session:
        return open_session(self._directory / PRETRAINED_MODEL_PATH)

    def extract_features(self, text: str) -> Float32Array:
        """Return [TEXT_FEATURE_DIM]."""
        return self._adapted_session.run(None, {"ids": self._tokenize(text)[None]})[0][0]

    def embed_sentence(self, text: str) -> Float32Array:
        """Return [384], of unit length."""
        ids = self._tokenize(text)[None]
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return compute_unit_mean(self._pretrained_session.run(None, inputs)[0][0])


def _open_with_adapter(directory: Path, adapter_path: Path) -> Session:
    """Convert in a temporary directory, since `directory` may be read-only."""
    import onnx

    from moodprint_models.conversion.minilm import save_words

    with tempfile.TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory) / "words.onnx"
        save_words(directory, dict(np.load(adapter_path)), path)
        return open_session(onnx.load(path).SerializeToString())
