"""Greedy decoding of Parakeet's token-and-duration transducer (TDT)."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from moodprint.asr.confidence import Token, WordBuilder, load_weights
from moodprint.asr.continuation import remove_continuation
from moodprint.asr.protocol import Transcription
from moodprint.audio.constants import Float32Array
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.encoders.parakeet import FRAME_RATE
from moodprint_models.onnx_session import open_session
from moodprint_models.parakeet_dimensions import DECODER_WIDTH

LANGUAGES = (
    *("bg", "cs", "da", "de", "el", "en", "es", "et", "fi", "fr", "hr", "hu", "it"),
    *("lt", "lv", "mt", "nl", "pl", "pt", "ro", "ru", "sk", "sl", "sv", "uk"),
)
BLANK_TOKEN = 8192
LSTM_STATE_SHAPE = (4, DECODER_WIDTH)
MAX_TOKENS_PER_FRAME = 10
HOTWORD_BOOST = 3.0  # log probability that a vocabulary term may lose, for each of its tokens


class DecoderState(NamedTuple):
    frame_index: int
    prediction: Float32Array
    lstm_state: Float32Array
    tokens_at_frame: tuple[int, ...] = ()


class Emission(NamedTuple):
    """The joint network's output where it predicts a token and not the blank."""

    state: DecoderState
    log_probabilities: Float32Array
    duration_frames: int


class ParakeetRecognizer:
    languages = LANGUAGES

    def __init__(self, directory: Path, vocabulary: Sequence[str] = ()) -> None:
        self._prediction = open_session(directory / "prediction.onnx")
        self._joint = open_session(directory / "joint.onnx")
        tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        tokenizer.encode_special_tokens = True
        self.word_builder = WordBuilder(tokenizer, "▁", "parakeet")
        self.continuation_weights = load_weights("continuation")
        self._initial_state = DecoderState(
            0, *self._predict(BLANK_TOKEN, np.zeros(LSTM_STATE_SHAPE, np.float32))
        )
        self._terms: dict[int, list[list[int]]] = defaultdict(list)  # by first token
        for term in tokenizer.encode_batch(list(vocabulary), add_special_tokens=False):
            if term.ids and "<unk>" not in term.tokens:
                self._terms[term.ids[0]].append(term.ids)

    def transcribe_audio(
        self, encoded: EncodedAudio, language: str, speech_probabilities: Float32Array
    ) -> Transcription:
        """Parakeet takes no language, so `language` only labels the result."""
        if encoded.output is None:
            raise ValueError("encoded.output is None: a slice cannot be transcribed")
        words = self.word_builder.build_words(self._decode_tokens(encoded.output))
        return Transcription(
            remove_continuation(words, speech_probabilities, self.continuation_weights), language
        )

    def _decode_tokens(self, frames: Float32Array) -> list[Token]:
        tokens: list[Token] = []
        state = self._initial_state
        while emission := self._find_emission(frames, state):
            best_token = int(emission.log_probabilities.argmax())
            new_tokens, state = self._match_term(frames, emission) or self._emit(emission, best_token)
            tokens += new_tokens
        return tokens

    def _predict(self, token_id: int, lstm_state: Float32Array) -> tuple[Float32Array, Float32Array]:
        prediction, lstm_state = self._prediction.run(
            None, {"token": np.array([token_id]), "state": lstm_state}
        )
        return prediction, lstm_state

    def _find_emission(self, frames: Float32Array, state: DecoderState) -> Emission | None:
        """Skip blanks from `state`. Return None at the end of the frames."""
        while state.frame_index < len(frames):
            feed = {"frame": frames[None, state.frame_index], "prediction": state.prediction}
            logits, duration_logits = np.split(self._joint.run(None, feed)[0][0], [BLANK_TOKEN + 1])
            duration_frames = int(duration_logits.argmax())
            token_id = int(logits[:BLANK_TOKEN].argmax())
            # Nobody says a word twice within one frame, but the model can loop on a digit.
            is_loop = token_id in state.tokens_at_frame and self.word_builder.is_word_start(token_id)
            if logits[token_id] > logits[BLANK_TOKEN] and not is_loop:
                logits = logits - logits.max()
                return Emission(state, (logits - np.log(np.exp(logits).sum()))[:BLANK_TOKEN], duration_frames)
            advance = max(1, duration_frames)
            state = state._replace(frame_index=state.frame_index + advance, tokens_at_frame=())
        return None

    def _emit(self, emission: Emission, token_id: int) -> tuple[list[Token], DecoderState]:
        state = emission.state
        advance = max(emission.duration_frames, int(len(state.tokens_at_frame) + 1 >= MAX_TOKENS_PER_FRAME))
        start, end = state.frame_index / FRAME_RATE, (state.frame_index + max(1, advance)) / FRAME_RATE
        token = Token(token_id, start, end, float(emission.log_probabilities[token_id]))
        tokens_at_frame = () if advance else (*state.tokens_at_frame, token_id)
        return [token], DecoderState(
            state.frame_index + advance, *self._predict(token_id, state.lstm_state), tokens_at_frame
        )

    def _match_term(
        self, frames: Float32Array, emission: Emission
    ) -> tuple[list[Token], DecoderState] | None:
        """Return the best vocabulary term that can be decoded whole from `emission`, if there is one."""
        if not self._terms or not self.word_builder.is_word_start(int(emission.log_probabilities.argmax())):
            return None
        matches = [
            match
            for terms in self._terms.values()
            for term in terms
            if (match := self._force_term(frames, emission, term))
        ]
        return max(matches, key=lambda match: match[0])[1:] if matches else None

    def _force_term(
        self, frames: Float32Array, first_emission: Emission, term: list[int]
    ) -> tuple[float, list[Token], DecoderState] | None:
        """Return the unused boost, the tokens and the state after `term`, or None if it does not fit.

        A term's tokens replace only tokens that the model emits anyway, so none is added in silence.
        """
        emission: Emission | None = first_emission
        tokens: list[Token] = []
        margin = HOTWORD_BOOST
        for token_id in term:
            if emission is None:
                return None
            margin += HOTWORD_BOOST + emission.log_probabilities[token_id] - emission.log_probabilities.max()
            if margin < 0:
                return None
            new_tokens, state = self._emit(emission, token_id)
            tokens += new_tokens
            emission = self._find_emission(frames, state)
        return (margin, tokens, state) if margin > HOTWORD_BOOST else None
