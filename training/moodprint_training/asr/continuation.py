"""Fitting the classifier of the words that Parakeet invents at the end of a segment."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from moodprint.asr.continuation import extract_features
from moodprint.asr.parakeet import ParakeetRecognizer
from moodprint.audio.constants import SPEECH, Float32Array
from moodprint.encoders.parakeet import ParakeetEncoder
from moodprint.vad.frame_classifier import FrameClassifier
from moodprint_models import cache
from moodprint_training.asr.dataset import load_transcribed
from moodprint_training.asr.scoring import align_words
from moodprint_training.data import corpora
from moodprint_training.data.feature_cache import track_progress
from moodprint_training.data.segment_encoding import encode_consecutive, find_segments

READER_COUNT, CALL_COUNT = 70, 8
MAX_CONTINUATION_WORDS = 3


class ExampleCollector:
    def __init__(self) -> None:
        self._encoder = ParakeetEncoder()
        self._classifier = FrameClassifier(encoder_id=self._encoder.encoder_id)
        self._recognizer = ParakeetRecognizer(cache.prepare_model(self._encoder.encoder_id))
        self._recognizer.continuation_weights = [0.0] * len(self._recognizer.continuation_weights)

    def transcribe_whole(self, audio: Float32Array) -> str:
        encoded = self._encoder.encode_audio(audio)
        return self._recognizer.transcribe_audio(encoded, "en", self._classifier(encoded)[:, SPEECH]).text

    def generate_examples(self, audio: Float32Array, reference: str) -> Iterator[tuple[list[float], bool]]:
        """Yield each live segment's inserted last words, and the word before them.

        The last segment is left out, since the end of `audio` may cut a word. So is a long run of insertions,
        which is speech that `reference` lacks.
        """
        segments = []
        for encoded in encode_consecutive(self._encoder, [s.audio for s in find_segments(audio, False)]):
            probabilities = self._classifier(encoded)[:, SPEECH]
            segments.append(
                (self._recognizer.transcribe_audio(encoded, "en", probabilities).words, probabilities)
            )
        operations = iter(align_words(reference, [word.text for words, _ in segments for word in words]))
        for words, probabilities in segments[:-1]:
            pairs = [*zip(words, islice(operations, len(words)), strict=True)][::-1]
            if all(operation in ("insert", None) for _, operation in pairs[: MAX_CONTINUATION_WORDS + 1]):
                continue
            for word, operation in pairs[:-1]:
                if operation:
                    yield extract_features(word, probabilities), operation == "insert"
                if operation != "insert":
                    break


def collect_examples(data_directory: Path) -> list[tuple[list[float], bool]]:
    """The read clips have no text, so their reference is the transcript of the whole clip."""
    collector, examples = ExampleCollector(), list[tuple[list[float], bool]]()
    readers = corpora.load_corpus(data_directory, "librispeech_voices", "train")[-READER_COUNT:]
    for recording in track_progress(readers, "Read speech"):
        if len(find_segments(audio := recording.load_audio(), False)) > 1:
            examples += collector.generate_examples(audio, collector.transcribe_whole(audio))
    calls = load_transcribed(data_directory, "harper_valley", "train")[-CALL_COUNT:]
    for call in track_progress(calls, "Calls"):
        examples += collector.generate_examples(call.recording.load_audio(), call.reference)
    return examples


def fit_continuation_weights(data_directory: Path) -> list[float]:
    features, labels = map(np.array, zip(*collect_examples(data_directory), strict=True))
    return LogisticRegression(fit_intercept=False, alpha=0.1).fit(features, labels).coef_[0].round(3).tolist()
