"""Word confidences: a logistic regression on the log probabilities of a word's tokens."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
from tokenizers import Tokenizer

from moodprint.asr.protocol import Word
from moodprint_models import WEIGHTS_DIRECTORY

WEIGHTS_PATH = WEIGHTS_DIRECTORY / "word-confidence.json"


class Token(NamedTuple):
    id: int
    start: float  # seconds
    end: float
    log_probability: float


def extract_features(log_probabilities: Sequence[float]) -> list[float]:
    """Return the log odds of the whole word and of its first token, its log length in tokens, and a bias."""
    totals = np.minimum([sum(log_probabilities), log_probabilities[0]], -1e-5)
    return [*(totals - np.log(-np.expm1(totals))).tolist(), float(np.log(len(log_probabilities))), 1.0]


def load_weights(name: str) -> list[float]:
    return msgspec.json.decode(WEIGHTS_PATH.read_bytes(), type=dict[str, list[float]])[name]


class WordBuilder:
    """Groups a recogniser's tokens into words."""

    def __init__(self, tokenizer: Tokenizer, space_prefix: str, model_family: str) -> None:
        """A token that begins with `space_prefix` starts a word. `model_family` selects the calibration."""
        self._tokenizer, self._space_prefix = tokenizer, space_prefix
        self._weights = load_weights(model_family)

    def is_word_start(self, token_id: int) -> bool:
        return (self._tokenizer.id_to_token(token_id) or "").startswith(self._space_prefix)

    def build_words(self, tokens: Sequence[Token]) -> list[Word]:
        """Punctuation belongs to the preceding word, but affects neither its times nor its confidence."""
        words: list[Word] = []
        starts = [index for index, token in enumerate(tokens) if not index or self.is_word_start(token.id)]
        for first, end in pairwise([*starts, len(tokens)]):
            text = "".join(self._decode(tokens[first:end]).replace("\ufffd", "").split())
            if not any(map(str.isalnum, text)):
                if words:
                    words[-1] = replace(words[-1], text=words[-1].text + text)
                continue
            spoken = [token for token in tokens[first:end] if not self._is_punctuation(token)]
            log_probabilities = [token.log_probability for token in spoken]
            confidence = 1 / (1 + math.exp(-np.dot(self._weights, extract_features(log_probabilities))))
            words.append(Word(text, spoken[0].start, spoken[-1].end, confidence, log_probabilities))
        return words

    def _decode(self, tokens: Sequence[Token]) -> str:
        return self._tokenizer.decode([token.id for token in tokens])

    def _is_punctuation(self, token: Token) -> bool:
        """A part of a multi-byte character decodes to U+FFFD, and a bare space prefix to nothing."""
        text = self._decode([token]).strip()
        return bool(text) and not any(character.isalnum() or character == "\ufffd" for character in text)
