"""Greedy decoding of Whisper, with word times from its cross-attention."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer

from moodprint.asr.confidence import Token, WordBuilder
from moodprint.asr.language_id import LanguageScores
from moodprint.asr.protocol import Transcription, Word, find_untranscribed_speech
from moodprint.audio.constants import CLASSIFIER_FRAME_SECONDS, SAMPLE_RATE, Float32Array
from moodprint.audio.segment import find_quietest_sample
from moodprint.encoders.encoded_audio import EncodedAudio
from moodprint.encoders.protocol import FeatureEncoder
from moodprint.encoders.whisper import FRAME_RATE, PADDING_SECONDS
from moodprint.errors import MoodprintError
from moodprint_models.onnx_session import get_metadata, open_session

EOT_TOKEN, SOT_TOKEN, TRANSCRIBE_TOKEN, SOT_PREV_TOKEN, NO_TIMESTAMPS_TOKEN = (
    50257,
    50258,
    50359,
    50361,
    50363,
)
MAX_TEXT_TOKENS, MAX_VOCABULARY_TOKENS = 224, 216  # together they fill the decoder's 448 positions
MAX_TOKENS_PER_FRAME = 0.5  # above the rate of speech in any script
REPETITION_NGRAM_SIZE = 4
MIN_SPLIT_SECONDS = 1.5
MIN_MISSED_FRAMES = 12  # of 80 ms
LOG_PROB_THRESHOLD = -1.0  # a transcription with a lower mean token log probability is discarded
# Whisper tends to stop after one sentence. Until it attends to the last ENDING_FRAMES, padding included,
# EOT_PENALTY is subtracted from the logit of the end-of-text token.
ENDING_FRAMES, EOT_PENALTY, MIN_ENDING_ATTENTION = 75, 4.0, 0.25
HOTWORD_BOOST = 2.0  # added to the logit of a token that continues a vocabulary term
ATTENTION_LAG_SECONDS = 0.1  # from the start of a token to the peak of its attention
MAX_TOKEN_SECONDS = 0.4


class DecoderStep(NamedTuple):
    candidate_ids: Any  # the likeliest next tokens
    logits: Float32Array  # of the candidates
    language_logits: Float32Array
    attention: Float32Array  # [frames]


def log_softmax(logits: Float32Array) -> Float32Array:
    return logits - np.logaddexp.reduce(logits)


def align_monotonic(attention: Float32Array) -> list[int]:
    """Return a frame for each token: the heaviest non-decreasing path through [tokens, frames]."""
    totals = attention.copy()
    for token in range(1, len(totals)):
        totals[token] += np.maximum.accumulate(totals[token - 1])
    path = [attention.shape[1] - 1]
    for row in totals[::-1]:
        path.append(int(row[: path[-1] + 1].argmax()))
    return path[:0:-1]


def is_repetition_loop(tokens: Sequence[int], peak_frames: Sequence[int]) -> bool:
    """Return whether the last n-gram repeats an earlier one without attending to later audio."""
    last = len(tokens) - REPETITION_NGRAM_SIZE
    return any(
        tokens[earlier : earlier + REPETITION_NGRAM_SIZE] == tokens[last:]
        and max(peak_frames[last:]) <= max(peak_frames[: earlier + REPETITION_NGRAM_SIZE]) + 1
        for earlier in range(last - REPETITION_NGRAM_SIZE + 1)
        if tokens[earlier] == tokens[last]
    )


def apply_spellings(
    words: Sequence[Word], prompted_words: Sequence[Word], terms: Sequence[str]
) -> list[Word]:
    """Return `words`, with each substitution from `prompted_words` that introduces a word of `terms`."""

    def normalize(text: str) -> str:
        return "".join(filter(str.isalnum, text.removesuffix("'s"))).casefold()

    term_words = {normalize(word) for term in terms for word in term.split()}
    plain, prompted = ([normalize(word.text) for word in side] for side in (words, prompted_words))
    result: list[Word] = []
    for operation, start, end, new_start, new_end in SequenceMatcher(
        None, plain, prompted, False
    ).get_opcodes():
        old, new = words[start:end], prompted_words[new_start:new_end]
        # One term can be misheard as up to three words. A longer span means that the prompt dropped speech.
        if (
            operation == "replace"
            and term_words & set(prompted[new_start:new_end])
            and len(old) <= 3 * len(new)
        ):
            edges = np.linspace(old[0].start, old[-1].end, len(new) + 1).tolist()
            old = [replace(word, start=edges[index], end=edges[index + 1]) for index, word in enumerate(new)]
        result += old
    return result


class WhisperRecognizer:
    def __init__(self, directory: Path, encoder: FeatureEncoder, vocabulary: Sequence[str] = ()) -> None:
        self.encoder, self._vocabulary = encoder, vocabulary
        self._memory = open_session(directory / "memory.onnx")
        self._decoder = open_session(directory / "decoder.onnx")
        tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        tokenizer.encode_special_tokens = True  # a vocabulary term is never a control token
        self.word_builder = WordBuilder(tokenizer, "Ġ", "whisper")
        self.languages = get_metadata(self._decoder)["languages"].split()
        self._memory_names = [output.name for output in self._memory.get_outputs()]
        self._empty_cache = {
            past.name: np.zeros([0 if size == "past" else size for size in past.shape], np.float32)
            for past in self._decoder.get_inputs()
            if past.name.startswith("past_")
        }
        self._vocabulary_tokens = tokenizer.encode(f" {', '.join(vocabulary)}.", add_special_tokens=False).ids
        if len(self._vocabulary_tokens) > MAX_VOCABULARY_TOKENS:
            raise MoodprintError(
                f"the vocabulary is {len(self._vocabulary_tokens)} tokens long; "
                f"at most {MAX_VOCABULARY_TOKENS} fit"
            )
        terms = tokenizer.encode_batch([f" {term}" for term in vocabulary], add_special_tokens=False)
        self._hotword_bigrams = {pair for term in terms for pair in zip(term.ids, term.ids[1:], strict=False)}

    def create_state(self, encoded: EncodedAudio) -> dict[str, Any]:
        memory = self._memory.run(None, {"output": encoded.output})
        return dict(zip(self._memory_names, memory, strict=True)) | self._empty_cache

    def run_decoder(self, state: dict[str, Any], tokens: Sequence[int]) -> DecoderStep:
        """Append `tokens` to the key-value cache in `state`."""
        cached_count = state["past_key0"].shape[2]
        state["tokens"], state["position_ids"] = np.array([tokens]), cached_count + np.arange(len(tokens))
        candidate_ids, logits, language_logits, attention, *cache = self._decoder.run(None, state)
        state.update(zip(self._empty_cache, cache, strict=True))
        return DecoderStep(candidate_ids, logits, language_logits[0], attention)

    def identify_language(self, encoded: EncodedAudio) -> LanguageScores:
        logits = self.run_decoder(self.create_state(encoded), [SOT_TOKEN]).language_logits
        return dict(zip(self.languages, log_softmax(logits).tolist(), strict=True))

    def transcribe_audio(
        self, encoded: EncodedAudio, language: str, speech_probabilities: Float32Array
    ) -> Transcription:
        prompt = [
            SOT_TOKEN,
            SOT_TOKEN + 1 + self.languages.index(language),
            TRANSCRIBE_TOKEN,
            NO_TIMESTAMPS_TOKEN,
        ]
        words = self.word_builder.build_words(self._decode_tokens(encoded, prompt, speech_probabilities))
        if self._vocabulary and words:
            # Whisper copies spellings from a prompt, but a prompt can also make it skip speech.
            prompted_tokens = self._decode_tokens(
                encoded, [SOT_PREV_TOKEN, *self._vocabulary_tokens, *prompt], speech_probabilities
            )
            words = apply_spellings(words, self.word_builder.build_words(prompted_tokens), self._vocabulary)
        return Transcription(words, language)

    def _decode_tokens(
        self, encoded: EncodedAudio, prompt: list[int], speech_probabilities: Float32Array
    ) -> list[Token]:
        """After a loop or skipped speech, decode two parts of the audio: the speech may really repeat."""
        tokens, is_complete = self._search_greedily(encoded, prompt)
        missed = find_untranscribed_speech(
            [(token.start, token.end) for token in tokens], speech_probabilities
        )
        if (is_complete and missed.sum() < MIN_MISSED_FRAMES) or encoded.seconds < MIN_SPLIT_SECONDS:
            mean_log_probability = np.mean([token.log_probability for token in tokens] or -np.inf)
            return tokens if mean_log_probability >= LOG_PROB_THRESHOLD else []
        quarter = len(encoded.audio) // 4
        split = quarter + find_quietest_sample(encoded.audio[quarter:-quarter])
        offset = split / SAMPLE_RATE
        parts = (
            np.split(encoded.audio, [split]),
            np.split(speech_probabilities, [round(offset / CLASSIFIER_FRAME_SECONDS)]),
        )
        first, second = (
            self._decode_tokens(self.encoder.encode_audio(audio), prompt, probabilities)
            for audio, probabilities in zip(*parts, strict=True)
        )
        return first + [
            token._replace(start=token.start + offset, end=token.end + offset) for token in second
        ]

    def _search_greedily(self, encoded: EncodedAudio, prompt: list[int]) -> tuple[list[Token], bool]:
        """Also return whether the search reached the end of text, and not a loop or the token limit."""
        state, new_tokens = self.create_state(encoded), prompt
        speech_frames = len(encoded.layers[0])
        frame_count = speech_frames + round(PADDING_SECONDS * FRAME_RATE)
        token_ids: list[int] = []
        log_probabilities, attentions, peak_frames = [], [], []
        is_complete = False
        while len(token_ids) < min(MAX_TEXT_TOKENS, MAX_TOKENS_PER_FRAME * frame_count):
            candidate_ids, logits, _, attention = self.run_decoder(state, new_tokens)
            if not token_ids or attention[max(0, frame_count - ENDING_FRAMES) :].sum() < MIN_ENDING_ATTENTION:
                logits[candidate_ids == EOT_TOKEN] -= EOT_PENALTY if token_ids else np.inf
            if prompt[0] == SOT_PREV_TOKEN:
                logits += [
                    HOTWORD_BOOST * ((new_tokens[-1], token) in self._hotword_bigrams)
                    for token in candidate_ids
                ]
            new_tokens = [int(candidate_ids[logits.argmax()])]
            if is_complete := new_tokens == [EOT_TOKEN]:
                break
            token_ids += new_tokens
            log_probabilities.append(float(log_softmax(logits).max()))
            attentions.append(attention[:speech_frames])
            peak_frames.append(int(attention[:frame_count].argmax()))
            if is_repetition_loop(token_ids, peak_frames):
                del token_ids[-REPETITION_NGRAM_SIZE:]
                break
        weights = np.array(attentions[: len(token_ids)])
        frames = align_monotonic(weights - weights.mean(0))  # some frames attract attention for every token
        starts = np.maximum(0.0, np.array(frames) / FRAME_RATE - ATTENTION_LAG_SECONDS)
        ends = np.minimum([*starts[1:], encoded.seconds], starts + MAX_TOKEN_SECONDS)
        return list(
            map(Token, token_ids, starts.tolist(), ends.tolist(), log_probabilities, strict=False)
        ), is_complete
