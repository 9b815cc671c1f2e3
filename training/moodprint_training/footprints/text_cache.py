"""Text features from the daemon's own graphs, cached on disk in chunks."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from moodprint.audio.constants import Float32Array
from moodprint.emotion.text import PRETRAINED_MODEL_PATH, TextEncoder
from moodprint.io.atomic_write import open_atomic
from moodprint_models import cache
from moodprint_training.data.feature_cache import get_cache_directory, track_progress

CHUNK_SIZE = 5000


def _compute_cached(
    model_path: Path, texts: Sequence[str], compute: Callable[[str], Float32Array]
) -> Float32Array:
    checksum, chunks = cache.compute_checksum(model_path), []
    for start in track_progress(range(0, len(texts), CHUNK_SIZE), "Text features"):
        chunk = texts[start : start + CHUNK_SIZE]
        key = hashlib.sha256(ascii([checksum, *chunk]).encode()).hexdigest()
        path = get_cache_directory() / "words" / f"{key}.npy"
        if not path.exists():
            with open_atomic(path, overwrite=True) as file:
                np.save(file, [compute(text) for text in chunk])
        chunks.append(np.load(path))
    return np.concatenate(chunks)


def extract_text_features(texts: Sequence[str]) -> Float32Array:
    """Return [texts, TEXT_FEATURE_DIM]."""
    directory = cache.prepare_minilm()
    return _compute_cached(directory / "words.weights", texts, TextEncoder(directory).extract_features)


def embed_sentences(texts: Sequence[str]) -> Float32Array:
    """Return the pretrained model's embeddings, [texts, 384]."""
    directory = cache.prepare_minilm()
    return _compute_cached(directory / PRETRAINED_MODEL_PATH, texts, TextEncoder(directory).embed_sentence)
