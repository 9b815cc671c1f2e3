"""The interfaces of the speech and burst emotion models."""

from dataclasses import dataclass
from typing import Protocol

from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.events import Emotion


@dataclass(frozen=True)
class SpeechEmotionResult:
    """A speech emotion model's output for one turn."""

    emotion: Emotion


class SpeechEmotionModel(Protocol):
    @property
    def encoder_id(self) -> str | None:
        """The encoder whose hidden states the model reads, or None if it reads only the samples."""

    def score(self, encoded: EncodedAudio, /) -> SpeechEmotionResult: ...


class BurstEmotionModel(Protocol):
    @property
    def encoder_id(self) -> str | None:
        """The encoder whose hidden states the model reads, or None if it reads only the samples."""

    def score(self, encoded: EncodedAudio, /) -> Emotion:
        """Return scores over `BURST_EMOTIONS`."""
