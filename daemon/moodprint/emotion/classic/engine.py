"""Inference with an ONNX classifier that reads openSMILE features."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from moodprint.audio.constants import Float32Array
from moodprint.emotion.classic.smile import get_extractor
from moodprint.emotion.labels import build_emotion
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.errors import MoodprintError
from moodprint.events import Emotion
from moodprint_models import WEIGHTS_DIRECTORY
from moodprint_models.onnx_session import get_metadata, open_session

FORMAT_VERSION = "1"  # also versions the features, since a stored model depends on their exact definition


def build_metadata(engine: str, labels: Sequence[str]) -> dict[str, str]:
    """Return the ONNX metadata that identifies a model of `engine`."""
    return {"engine": engine, "format": FORMAT_VERSION, "labels": json.dumps(list(labels))}


class ClassicEngine:
    encoder_id: str | None = None

    def __init__(
        self,
        name: str,
        path: Path | None,
        extract_features: Callable[[Float32Array], Float32Array],
        emotions: Sequence[str],
    ) -> None:
        get_extractor("IS09")  # fail now, and not at the first turn, if openSMILE is missing
        path = path or WEIGHTS_DIRECTORY / f"{name}.onnx"
        self._session = open_session(path)
        self._extract_features, self._emotions = extract_features, emotions
        metadata = get_metadata(self._session)
        if metadata.get("engine") != name:
            raise MoodprintError(f"{path} is not a model from `moodprint-train {name}`")
        if metadata.get("format") != FORMAT_VERSION:
            raise MoodprintError(f"{path} comes from a later release of moodprint: upgrade to use it")
        self._labels: list[str] = json.loads(metadata["labels"])
        if not set(self._labels) & set(emotions):
            raise MoodprintError(f"{path} has none of the labels {', '.join(emotions)}")

    def predict_emotion(self, encoded: EncodedAudio) -> Emotion:
        """Labels that the model lacks score 0. The model's additional labels go in `extra`."""
        probabilities = self._session.run(None, {"features": self._extract_features(encoded.audio)[None]})[0][
            0
        ]
        scores = dict(zip(self._labels, map(float, probabilities), strict=True))
        # Neither paper has a measure of intensity, so use the probability of a non-neutral label.
        intensity = 1 - scores["neutral"] if "neutral" in scores else max(scores.values())
        extra = {label: score for label, score in scores.items() if label not in self._emotions}
        ordered_scores = [scores[label] + 1e-9 if label in scores else 0.0 for label in self._emotions]
        return build_emotion(ordered_scores, intensity, self._emotions, extra)
