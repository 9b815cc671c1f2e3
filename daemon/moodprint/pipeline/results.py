"""The results of processing a segment. Times are seconds since the stream began."""

from dataclasses import dataclass, field

from moodprint.diarization.embedding import SpeakerEmbedding
from moodprint.emotion.prosody import ProsodyMeasurement
from moodprint.emotion.protocols import SpeechEmotionResult
from moodprint.emotion.text import TextFeatures
from moodprint.events import Emotion


@dataclass(frozen=True)
class Utterance:
    """The speech of one speaker, before clustering and fusion make it a turn."""

    start: float
    end: float
    speaker_embedding: SpeakerEmbedding
    speech_emotion: SpeechEmotionResult
    text: str
    language: str
    word_starts: list[float]
    text_features: TextFeatures | None
    word_confidences: list[float] = field(default_factory=list)
    prosody: ProsodyMeasurement | None = None


@dataclass(frozen=True)
class VocalBurst:
    start: float
    end: float
    speaker_embedding: SpeakerEmbedding
    kind: str
    emotion: Emotion
