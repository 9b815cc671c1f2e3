"""The stochastic deep conviction network, as a speech model."""

from pathlib import Path

from moodprint.emotion.classic.contours import extract_sdcn_features
from moodprint.emotion.classic.engine import ClassicEngine
from moodprint.emotion.labels import EMOTIONS
from moodprint.emotion.protocols import SpeechEmotionResult
from moodprint.encoders.encoded_audio import EncodedAudio


class Sdcn(ClassicEngine):
    def __init__(self, path: Path | None = None) -> None:
        super().__init__("sdcn", path, extract_sdcn_features, EMOTIONS)

    def score(self, encoded: EncodedAudio) -> SpeechEmotionResult:
        return SpeechEmotionResult(self.predict_emotion(encoded))
