"""The whale-optimised back-propagation network, as a burst model."""

from pathlib import Path

from moodprint.emotion.classic.engine import ClassicEngine
from moodprint.emotion.classic.smile import extract_is09
from moodprint.emotion.labels import BURST_EMOTIONS
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.events import Emotion


class WoaBpnn(ClassicEngine):
    def __init__(self, path: Path | None = None) -> None:
        super().__init__("woa-bpnn", path, extract_is09, BURST_EMOTIONS)

    def score(self, encoded: EncodedAudio) -> Emotion:
        return self.predict_emotion(encoded)
