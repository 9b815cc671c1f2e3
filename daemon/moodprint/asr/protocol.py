"""The interface of a speech recogniser, and its result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from moodprint.audio.constants import CLASSIFIER_FRAME_SECONDS, Float32Array, Span
from moodprint.encoders.encoded_audio import EncodedAudio

UNDETERMINED_LANGUAGE = "und"  # as in BCP 47
COVERAGE_MARGIN_SECONDS = 0.32


@dataclass(frozen=True)
class Word:
    """A run of characters without whitespace, with its punctuation. Times are seconds into the audio."""

    text: str
    start: float
    end: float
    confidence: float  # the calibrated probability that the word is right
    token_log_probabilities: Sequence[float] = ()  # from which `confidence` is estimated


@dataclass(frozen=True)
class Transcription:
    words: Sequence[Word] = ()
    language: str = UNDETERMINED_LANGUAGE

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def confidence(self) -> float:
        """The mean word confidence, or 0 without words."""
        return sum(word.confidence for word in self.words) / max(1, len(self.words))

    @property
    def net_word_count(self) -> float:
        """The expected number of right words minus that of wrong ones, for choosing between hypotheses."""
        return sum(2 * word.confidence - 1 for word in self.words)


class SpeechRecognizer(Protocol):
    @property
    def languages(self) -> Sequence[str]:
        """The codes of the languages that it transcribes."""

    def transcribe_audio(
        self, encoded: EncodedAudio, language: str, speech_probabilities: Float32Array
    ) -> Transcription:
        """`speech_probabilities` has one value for each 80 ms."""


def find_untranscribed_speech(spans: Iterable[Span], speech_probabilities: Float32Array) -> NDArray[np.bool]:
    """Return a mask of the speech frames that are not within COVERAGE_MARGIN_SECONDS of any of `spans`."""
    times = (np.arange(len(speech_probabilities)) + 0.5) * CLASSIFIER_FRAME_SECONDS
    mask = speech_probabilities > 0.5
    for start, end in spans:
        mask &= (times < start - COVERAGE_MARGIN_SECONDS) | (times > end + COVERAGE_MARGIN_SECONDS)
    return mask
