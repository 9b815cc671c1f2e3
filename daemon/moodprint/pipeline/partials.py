"""Partial captions of a segment that is still open."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile
from operator import eq

import numpy as np

from moodprint.asr import parakeet
from moodprint.asr.language_id import LanguageTracker
from moodprint.asr.protocol import Transcription, Word, find_untranscribed_speech
from moodprint.asr.transcriber import Transcriber
from moodprint.audio.constants import SPEECH, Float32Array
from moodprint.audio.segment import Segment
from moodprint.encoders.encoded_audio import pool_frames
from moodprint.encoders.encoding_cache import EncoderContexts, EncodingCache
from moodprint.encoders.parakeet import FRAME_RATE, FRAME_SAMPLES, ParakeetEncoder
from moodprint.encoders.protocol import PARAKEET_ENCODER_ID
from moodprint.pipeline.model_bundle import ModelBundle

FIRST_PARTIAL_SECONDS = 0.72  # into the segment, pre-roll included
# The interval between partials is interpolated by the segment's length.
SEGMENT_SECONDS, INTERVAL_SECONDS = (1.2, 2.4), (0.32, 0.72)
LOOKAHEAD_FRAMES = 8  # of 80 ms; these are encoded again with the next audio
MIN_WINDOW_FRAMES, MAX_WINDOW_FRAMES = 17, 40  # a shorter window is encoded again whole
PADDING_FRAMES = 3  # of zeros, without which the model more often guesses the rest of a cut word
MAX_DUPLICATE_SECONDS = 0.4
MIN_FOLLOWING_SECONDS = 0.24  # a word that starts later than this before the end may be incomplete
MIN_LAST_WORD_CONFIDENCE = 0.6
PUNCTUATION = ".,?!…-"
MIN_SPEECH_PROBABILITY_SUM = 4.0  # over VAD frames


def get_spelling(word: Word) -> str:
    return word.text.lower().strip(PUNCTUATION)


def remove_seam_duplicates(words: Sequence[Word], seam_times: Collection[float]) -> list[Word]:
    """Two successive encoder windows can both emit the word at their seam, the first one incompletely."""
    return [
        word
        for word, following in zip(words, [*words[1:], None], strict=False)
        if not (
            following
            and following.start - word.start <= MAX_DUPLICATE_SECONDS
            and get_spelling(following).startswith(get_spelling(word))
            and any(word.start < time <= following.start for time in seam_times)
        )
    ]


class PartialTranscriber:
    """Follows one open segment. Parakeet encodes only the new audio, so a partial's cost is bounded."""

    def __init__(
        self, models: ModelBundle, transcriber: Transcriber, start: float, contexts: EncoderContexts
    ) -> None:
        self.start, self._models, self._transcriber = start, models, transcriber
        self._context = contexts.get(PARAKEET_ENCODER_ID)
        self._committed_frames: list[Float32Array] = []
        self._previous_spellings: list[str] = []
        self._seam_times: set[float] = set()
        self._shown_count = 0
        self._due_seconds = FIRST_PARTIAL_SECONDS

    def is_due(self, segment_seconds: float) -> bool:
        return segment_seconds >= self._due_seconds - 1e-6

    def transcribe_partial(self, segment: Segment, tracker: LanguageTracker) -> str:
        """Return the words of `segment` that are unlikely to change, or an empty string if none is new."""
        seconds = segment.end - segment.start
        self._due_seconds = seconds + float(np.interp(seconds, SEGMENT_SECONDS, INTERVAL_SECONDS))
        speech_probabilities = segment.vad_probabilities[:, SPEECH]
        if speech_probabilities.sum() < MIN_SPEECH_PROBABILITY_SUM:
            return ""
        words = self._transcribe_audio(segment, tracker).words
        spellings = [get_spelling(word) for word in words]
        # Trailing words are shown once they are confident, or once two successive hypotheses agree on them.
        stable_count = sum(takewhile(bool, map(eq, spellings, self._previous_spellings, strict=False)))
        for index, word in enumerate(words[stable_count:], stable_count):
            if word.start <= seconds - MIN_FOLLOWING_SECONDS and word.confidence >= MIN_LAST_WORD_CONFIDENCE:
                stable_count = index + 1
        self._previous_spellings = spellings
        if stable_count <= self._shown_count:
            return ""
        self._shown_count = stable_count
        # Recognisers end any input as a sentence.
        return " ".join(word.text for word in words[:stable_count]).rstrip(PUNCTUATION)

    def _transcribe_audio(self, segment: Segment, tracker: LanguageTracker) -> Transcription:
        language, recognizer = self._transcriber.get_expected_language(tracker), self._transcriber.parakeet
        speech_probabilities = pool_frames(segment.vad_probabilities, 2)[:, SPEECH]
        if recognizer is None or language not in parakeet.LANGUAGES:
            encodings = EncodingCache(segment.audio, self._models.get_encoder, {})
            return self._transcriber.transcribe_with_whisper(encodings, speech_probabilities, tracker)
        encoder = self._models.get_encoder(PARAKEET_ENCODER_ID)
        assert isinstance(encoder, ParakeetEncoder)
        first_frame, end_frame = len(self._committed_frames), len(segment.audio) // FRAME_SAMPLES
        audio = segment.audio[first_frame * FRAME_SAMPLES : end_frame * FRAME_SAMPLES]
        encoded = encoder.encode_audio(
            np.pad(audio, (0, PADDING_FRAMES * FRAME_SAMPLES)),
            self._context,
            LOOKAHEAD_FRAMES + PADDING_FRAMES,
        )
        assert encoded.output is not None
        output = np.stack([*self._committed_frames, *encoded.output])
        words = recognizer.transcribe_audio(
            replace(encoded, output=output), language, speech_probabilities
        ).words
        # The model can skip a sentence whose end it has not heard, so such frames are encoded again.
        commit_frame = end_frame - LOOKAHEAD_FRAMES
        missed = find_untranscribed_speech([(word.start, word.end) for word in words], speech_probabilities)
        is_complete = not missed[first_frame:commit_frame].any()
        if end_frame - first_frame >= (MIN_WINDOW_FRAMES if is_complete else MAX_WINDOW_FRAMES):
            self._context, self._committed_frames = encoded.context, list(output[:commit_frame])
            self._seam_times.add(commit_frame / FRAME_RATE)
        elif not words:
            self._context = None  # after another voice, the model can skip this one
        return Transcription(remove_seam_duplicates(words, self._seam_times), language)
