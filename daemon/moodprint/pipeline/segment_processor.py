"""Running a closed segment through the models. Each encoder runs once, and its branches join by time."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from moodprint.asr.language_id import LanguageTracker
from moodprint.asr.protocol import UNDETERMINED_LANGUAGE, Transcription
from moodprint.audio.constants import SAMPLE_RATE, SPEECH, Float32Array, Span
from moodprint.audio.segment import Segment
from moodprint.diarization.change_detection import detect_speaker_changes
from moodprint.diarization.embedding import SpeakerEmbedding
from moodprint.emotion.prosody import measure_prosody
from moodprint.emotion.vocal_burst import NON_EMOTIONAL_KINDS, build_neutral_emotion
from moodprint.encoders.encoded_audio import EncodedAudio, pool_frames
from moodprint.encoders.encoding_cache import EncoderContexts, EncodingCache
from moodprint.pipeline.model_bundle import ModelBundle
from moodprint.pipeline.results import Utterance, VocalBurst
from moodprint.pipeline.word_assignment import (
    TurnSpan,
    assign_words_to_turns,
    create_placeholder_words,
    separate_words_and_bursts,
)
from moodprint.vad.frame_classifier import decode_activity_regions


class SegmentOutput(NamedTuple):
    results: list[Utterance | VocalBurst]  # in order of start time
    encoder_contexts: EncoderContexts  # for the channel's next segment
    language_tracker: LanguageTracker


class SegmentProcessor:
    """Has no state, so the output for a segment that has not closed yet can be discarded."""

    def __init__(self, models: ModelBundle, detect_changes: bool = True) -> None:
        """Without `detect_changes`, each segment is taken to have one speaker."""
        self._models, self._detect_changes = models, detect_changes

    def process_segment(
        self, segment: Segment, contexts: EncoderContexts, tracker: LanguageTracker
    ) -> SegmentOutput:
        encodings = EncodingCache(segment.audio, self._models.get_encoder, contexts)
        probabilities = self.classify_frames(segment, encodings)
        regions = decode_activity_regions(probabilities, len(segment.audio) / SAMPLE_RATE)
        if not regions.speech and not regions.bursts:
            return SegmentOutput([], contexts, tracker)
        transcription = Transcription(language=self._models.settings.language or UNDETERMINED_LANGUAGE)
        if self._models.transcriber:
            transcription, tracker = self._models.transcriber.transcribe_segment(
                encodings, probabilities[:, SPEECH], tracker
            )
        words, burst_spans = separate_words_and_bursts(transcription.words, regions.bursts, probabilities)
        if words:
            contexts = encodings.next_contexts  # noise and bursts are no context for speech
        elif regions.speech:
            words = create_placeholder_words(segment, regions.speech)

        embeddings = self._models.embedding_extractor.extract_frames(EncodedAudio(segment.equalize_phrases()))
        texts = [word.text for word in words]
        detect_changes: Callable[[Sequence[Span]], list[int]] = (
            partial(detect_speaker_changes, embeddings, words=texts) if self._detect_changes else lambda _: []
        )
        results: list[Utterance | VocalBurst] = [
            self._build_utterance(
                segment.start, encodings, turn, transcription.language, embeddings.pool(*turn.features)
            )
            for turn in (assign_words_to_turns(segment, words, detect_changes) if words else [])
        ]
        results += [
            self._build_burst(segment.start, encodings, span, embeddings.pool(*span))
            for span in self._verify_bursts(burst_spans, encodings)
        ]
        return SegmentOutput(sorted(results, key=lambda result: result.start), contexts, tracker)

    def process_reference_turn(
        self, audio: Float32Array, start: float, text: str, language: str
    ) -> Utterance:
        """Score `audio` as one turn whose `text` is known. The result has no word times."""
        encodings = EncodingCache(audio, self._models.get_encoder, {})
        span = (0.0, len(audio) / SAMPLE_RATE)
        embedding = self._models.embedding_extractor.extract_frames(encodings.get_encoding(None)).pool(*span)
        return self._build_utterance(start, encodings, TurnSpan((), span, span), language, embedding, text)

    def classify_frames(self, segment: Segment, encodings: EncodingCache) -> Float32Array:
        """Return [frames of 80 ms, 3] probabilities of OTHER, SPEECH and BURST."""
        classifier = self._models.frame_classifier
        if classifier is None:
            return pool_frames(segment.vad_probabilities, 2)
        return classifier(encodings.get_encoding(classifier.encoder_id))

    def _verify_bursts(self, spans: list[Span], encodings: EncodingCache) -> list[Span]:
        """A burst needs the other encoder anyway, and the two frame classifiers err on different noises."""
        verifier = self._models.burst_verifier
        if not verifier or not spans:
            return spans
        encoded = encodings.get_encoding(verifier.encoder_id)
        verified = decode_activity_regions(verifier(encoded), encoded.seconds).bursts
        return [(start, end) for start, end in spans if any(start < sum(span) / 2 < end for span in verified)]

    def _build_utterance(
        self,
        offset: float,
        encodings: EncodingCache,
        turn: TurnSpan,
        language: str,
        embedding: SpeakerEmbedding,
        text: str = "",
    ) -> Utterance:
        speech_model = self._models.speech_model
        encoded = encodings.get_encoding(speech_model.encoder_id).slice_seconds(*turn.features)
        words = [word for word in turn.words if word.text]
        text = text or " ".join(word.text for word in words)
        word_starts = np.clip([word.start for word in words], *turn.speech)
        return Utterance(
            start=offset + turn.speech[0],
            end=offset + turn.speech[1],
            speaker_embedding=embedding,
            speech_emotion=speech_model.score(encoded),
            text=text,
            language=language,
            word_starts=(offset + word_starts).tolist(),
            text_features=self._models.conversation_models.encode_text(text, language),
            word_confidences=[word.confidence for word in words],
            prosody=measure_prosody(encoded.audio, (word_starts - turn.features[0]).tolist()),
        )

    def _build_burst(
        self, offset: float, encodings: EncodingCache, span: Span, embedding: SpeakerEmbedding
    ) -> VocalBurst:
        classifier, model = self._models.burst_classifier, self._models.burst_model
        kind, emotion = "other", build_neutral_emotion()
        if classifier:
            kind, emotion = classifier.classify_burst(
                encodings.get_encoding(classifier.encoder_id).slice_seconds(*span)
            )
        if kind in NON_EMOTIONAL_KINDS:
            emotion = build_neutral_emotion()
        elif model is not classifier:
            emotion = model.score(encodings.get_encoding(model.encoder_id).slice_seconds(*span))
        return VocalBurst(offset + span[0], offset + span[1], embedding, kind, emotion)
