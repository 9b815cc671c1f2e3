"""Removing the words with which Parakeet continues a sentence beyond the end of its audio.

Where a segment ends at a pause within a sentence, the model often appends a likely word such as "and".
A logistic regression separates those from spoken words.
"""

import math
from collections.abc import Sequence

import numpy as np

from moodprint.asr.confidence import extract_features as extract_confidence_features
from moodprint.asr.protocol import Word
from moodprint.audio.constants import CLASSIFIER_FRAME_SECONDS, Float32Array

MAX_REMAINING_FRAMES = 12  # a word that is followed by more speech is no continuation


def extract_features(word: Word, speech_probabilities: Float32Array) -> list[float]:
    """Return the word's log odds, the speech from its start on, whether it has punctuation, and a bias."""
    remaining_frames = float(speech_probabilities[round(word.start / CLASSIFIER_FRAME_SECONDS) :].sum())
    return [
        extract_confidence_features(word.token_log_probabilities)[0],
        math.log1p(min(remaining_frames, MAX_REMAINING_FRAMES)),
        float(not word.text[-1].isalnum()),
        1.0,
    ]


def remove_continuation(
    words: Sequence[Word], speech_probabilities: Float32Array, weights: Sequence[float]
) -> Sequence[Word]:
    """Remove the last word while it is probably not in the audio. The first word always stays."""
    while len(words) > 1 and np.dot(weights, extract_features(words[-1], speech_probabilities)) > 0:
        words = words[:-1]
    return words
