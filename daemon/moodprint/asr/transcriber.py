"""Choosing a segment's language, and the recogniser for it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from math import log
from operator import attrgetter
from typing import NamedTuple

from moodprint.asr import parakeet
from moodprint.asr.language_id import (
    LanguageScores,
    LanguageTracker,
    combine_scores,
    get_top_language,
    identify_text_language,
    load_text_classifier,
)
from moodprint.asr.protocol import SpeechRecognizer, Transcription, find_untranscribed_speech
from moodprint.asr.whisper import WhisperRecognizer
from moodprint.audio.constants import CLASSIFIER_FRAME_SECONDS, Float32Array
from moodprint.encoders.encoding_cache import EncodingCache
from moodprint.encoders.protocol import PARAKEET_ENCODER_ID, WHISPER_ENCODER_ID, FeatureEncoder
from moodprint.errors import MoodprintError
from moodprint.settings import Settings
from moodprint_models import cache

MIN_TRUSTED_CONFIDENCE = 0.7  # below this mean word confidence, Whisper checks the language
MAX_TEXT_LOG_ODDS = log(20)  # by which a text may favour another language than its segment's
MAX_CONTRADICTING_LOG_ODDS, MIN_CONTRADICTED_CONFIDENCE = log(5), 0.6
MIN_SENTENCE_CONFIDENCE = 0.4
MIN_FALLBACK_CONFIDENCE_RATIO = 0.75
MIN_SPEECH_SECONDS = 0.2
MIN_MISSED_FRAMES = 3  # of 80 ms


class Candidate(NamedTuple):
    """Parakeet's transcription of a segment."""

    transcription: Transcription
    text_scores: LanguageScores  # empty without words

    def is_in_language(self, language: str) -> bool:
        scores = self.text_scores
        return language in scores and max(scores.values()) - scores[language] <= MAX_TEXT_LOG_ODDS


NO_CANDIDATE = Candidate(Transcription(), {})


class Transcriber:
    """Uses Parakeet where the settings and the language allow, and Whisper otherwise."""

    def __init__(self, settings: Settings, get_encoder: Callable[[str], FeatureEncoder]) -> None:
        self._settings, self._get_encoder = settings, get_encoder
        self._whisper_id = "whisper-small" if settings.caption_model == "small" else WHISPER_ENCODER_ID
        self._whisper_directory = cache.prepare_model(self._whisper_id, settings.models)
        self.version = self._whisper_directory.name
        self.parakeet: SpeechRecognizer | None = None
        if settings.caption_model == "parakeet" and settings.language in (None, *parakeet.LANGUAGES):
            directory = cache.prepare_model(PARAKEET_ENCODER_ID, settings.models)
            self.parakeet = parakeet.ParakeetRecognizer(directory, settings.vocabulary)
            self.version = f"{directory.name}+{self.version}"
            load_text_classifier()
        elif settings.language not in (None, *self.whisper.languages):
            codes = " ".join(sorted(self.whisper.languages))
            raise MoodprintError(f"there is no language {settings.language!r}; choose one of: {codes}")
        if settings.vocabulary:
            _ = self.whisper  # refuses a vocabulary that is too long now, and not at the first fallback

    @property
    def encoder_id(self) -> str:
        """The encoder that every segment needs."""
        return PARAKEET_ENCODER_ID if self.parakeet else self._whisper_id

    @cached_property
    def whisper(self) -> WhisperRecognizer:
        return WhisperRecognizer(
            self._whisper_directory, self._get_encoder(self._whisper_id), self._settings.vocabulary
        )

    def get_expected_language(self, tracker: LanguageTracker) -> str:
        return self._settings.language or tracker.top_language

    def transcribe_segment(
        self, encodings: EncodingCache, speech_probabilities: Float32Array, tracker: LanguageTracker
    ) -> tuple[Transcription, LanguageTracker]:
        """Also return `tracker`, updated with this segment."""
        seconds = _get_speech_seconds(speech_probabilities)
        expected_language = self.get_expected_language(tracker)
        candidate = self._run_parakeet(encodings, expected_language, speech_probabilities)
        if candidate.transcription.confidence >= MIN_TRUSTED_CONFIDENCE:
            language = self._settings.language or tracker.choose_language(candidate.text_scores, seconds)
            if candidate.is_in_language(language):
                tracker = tracker.add_observation(candidate.text_scores, seconds)
                return replace(candidate.transcription, language=language), tracker
        if seconds < MIN_SPEECH_SECONDS:
            return candidate.transcription, tracker

        language, scores = self._identify_language(encodings, candidate, seconds, tracker)
        tracker = tracker if self._settings.language else tracker.add_observation(scores, seconds)
        # Context in one language can make Parakeet translate, or skip, speech in another.
        is_suspect = language != expected_language or not candidate.is_in_language(language)
        if is_suspect and language in parakeet.LANGUAGES and encodings.discard_context(PARAKEET_ENCODER_ID):
            candidate = self._run_parakeet(encodings, language, speech_probabilities)
        result = self._apply_fallback(encodings, candidate, language, speech_probabilities)
        if self._is_invented(result, language, scores):
            return Transcription(), tracker
        return replace(result, language=language), tracker

    def transcribe_with_whisper(
        self, encodings: EncodingCache, speech_probabilities: Float32Array, tracker: LanguageTracker
    ) -> Transcription:
        seconds = _get_speech_seconds(speech_probabilities)
        language, _ = self._identify_language(encodings, NO_CANDIDATE, seconds, tracker)
        encoded = encodings.get_encoding(self._whisper_id)
        return self.whisper.transcribe_audio(encoded, language, speech_probabilities)

    def _is_invented(self, result: Transcription, language: str, scores: LanguageScores) -> bool:
        """Recognisers turn foreign speech and noise into fluent text, with a low confidence."""
        if len(result.words) > 1 and max(scores.values()) - scores[language] > MAX_CONTRADICTING_LOG_ODDS:
            return result.confidence < MIN_CONTRADICTED_CONFIDENCE
        # Whisper's confidence is as low for real speech in the languages that it knows poorly.
        is_calibrated = self.parakeet is not None and language in parakeet.LANGUAGES
        return is_calibrated and len(result.words) > 2 and result.confidence < MIN_SENTENCE_CONFIDENCE

    def _run_parakeet(
        self, encodings: EncodingCache, language: str, speech_probabilities: Float32Array
    ) -> Candidate:
        if self.parakeet is None:
            return NO_CANDIDATE
        encoded = encodings.get_encoding(PARAKEET_ENCODER_ID)
        result = self.parakeet.transcribe_audio(encoded, language, speech_probabilities)
        # With another voice or microphone as its context, the model can skip a whole turn.
        missed = find_untranscribed_speech([(w.start, w.end) for w in result.words], speech_probabilities)
        if missed.sum() >= MIN_MISSED_FRAMES and encodings.discard_context(PARAKEET_ENCODER_ID):
            encoded = encodings.get_encoding(PARAKEET_ENCODER_ID)
            isolated = self.parakeet.transcribe_audio(encoded, language, speech_probabilities)
            result = max(result, isolated, key=attrgetter("net_word_count"))
        languages = {*self.parakeet.languages, language}
        return Candidate(result, identify_text_language(result.text, languages) if result.words else {})

    def _identify_language(
        self, encodings: EncodingCache, candidate: Candidate, seconds: float, tracker: LanguageTracker
    ) -> tuple[str, LanguageScores]:
        """Return the language, and the scores from the sound and the candidate's text together."""
        if language := self._settings.language:
            return language, {language: 0.0}
        transcription, text_scores = candidate
        acoustic_scores = self.whisper.identify_language(encodings.get_encoding(self._whisper_id))
        scores = combine_scores(acoustic_scores, text_scores, transcription.confidence)
        language = get_top_language(acoustic_scores)
        if len(transcription.words) > 1 and get_top_language(text_scores) == language:
            return language, scores  # two independent classifiers outweigh the tracker's prior
        return tracker.choose_language(scores, seconds), scores

    def _apply_fallback(
        self,
        encodings: EncodingCache,
        candidate: Candidate,
        language: str,
        speech_probabilities: Float32Array,
    ) -> Transcription:
        """Return Whisper's transcription if Parakeet's is not in `language`."""
        is_supported, original = language in parakeet.LANGUAGES, candidate.transcription
        if is_supported and candidate.is_in_language(language):
            return original
        encoded = encodings.get_encoding(self._whisper_id)
        fallback = self.whisper.transcribe_audio(encoded, language, speech_probabilities)
        # The text classifier also errs on short texts, so a much less confident fallback is not used.
        is_weak = fallback.confidence < MIN_FALLBACK_CONFIDENCE_RATIO * original.confidence
        return original if is_weak and is_supported and original.text.isascii() else fallback


def _get_speech_seconds(speech_probabilities: Float32Array) -> float:
    return float(speech_probabilities.sum()) * CLASSIFIER_FRAME_SECONDS
