"""Scoring untrained labels from their descriptions (the paper's equation 12).

A label's attributes are its description's scores over the trained emotions, and its sentence embedding.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from moodprint.audio.constants import Float32Array
from moodprint.emotion.labels import EMOTIONS
from moodprint.emotion.text import TEXT_SCORES, TextFeatures

# The coefficients of the logistic score, selected on DailyDialog's validation split.
EMOTION_WEIGHT, SIMILARITY_WEIGHT, BIAS = 0.3, 9.0, -3.0


def build_label_prompts(name: str, description: str) -> list[str]:
    """Return a label's definition, then first-person statements, which are more similar to real turns."""
    return [f"{name}: {description}", f"I am so {name}!", f"I feel {name}."]


class ZeroShotScorer:
    def __init__(self, descriptions: Mapping[str, TextFeatures]) -> None:
        self._names = list(descriptions)
        self._embeddings = np.array([features.sentence_embedding for features in descriptions.values()])
        attributes = [features.values[TEXT_SCORES][1:] for features in descriptions.values()]  # no neutral
        self._attributes = np.array([row / row.max() for row in attributes]).reshape(-1, len(EMOTIONS) - 1)

    def compute_similarities(self, sentence_embedding: Float32Array | None) -> Float32Array:
        """Return the cosine similarity of a turn to each description, or zeros if it has no embedding."""
        if sentence_embedding is None:
            return np.zeros(len(self._names), np.float32)
        return self._embeddings @ sentence_embedding

    def score_labels(self, scores: Float32Array, similarities: Sequence[Float32Array]) -> dict[str, float]:
        """Return 0 to 1 per label, from the `scores` over `EMOTIONS` and each turn's `similarities`."""
        if not self._names:
            return {}
        logits = EMOTION_WEIGHT * np.log(self._attributes @ scores[1:] + 1e-4) + BIAS
        logits += SIMILARITY_WEIGHT * np.max(similarities, axis=0)
        return dict(zip(self._names, (1 / (1 + np.exp(-logits))).tolist(), strict=True))
