"""Converting written dialogue to the style and the errors of a speech recogniser's output."""

import random
import re
from collections.abc import Sequence

FILLERS = ("uh,", "um,", "so", "like,", "you know,", "and")
QUESTION_PATTERN = re.compile(r"\b(what|which|how|is there|can you|could you|would you|do you)\b")


def simulate_asr_errors(texts: Sequence[str], seed: int, max_error_rate: float = 0.2) -> list[str]:
    """Delete, substitute and repeat up to `max_error_rate` of each text's words, and reduce punctuation."""
    rng = random.Random(seed)
    vocabulary = [word for text in texts for word in text.split() if word.isalpha()] or list(FILLERS)
    return [_corrupt_text(text, vocabulary, rng.uniform(0, max_error_rate), rng) for text in texts]


def _corrupt_text(text: str, vocabulary: Sequence[str], error_rate: float, rng: random.Random) -> str:
    if rng.random() < 0.9:  # recognisers rarely write exclamation marks, dashes, ellipses or quotes
        text = re.sub(r"[?!]*\?[?!]*", "?", text)
        text = re.sub(r"!+|\.{2,}|…", ".", text)
        text = re.sub(r'[—–"“”]|--|(?<=\w)-(?=\w)', " ", text)
    if rng.random() < 0.15:
        text = re.sub(r"[.,?!;:]", " ", text)
    words = []
    for word in text.split():
        if rng.random() < error_rate:
            words += rng.choice(([], [rng.choice(vocabulary)], [word, word], [rng.choice(FILLERS), word]))
        else:
            words.append(word)
    return " ".join(words) or text


def punctuate_transcript(text: str) -> str:
    """Remove the noise tags from an unpunctuated reference transcript, and end it as a caption would."""
    text = " ".join(re.sub(r"\[.*?\]|<.*?>", " ", text).split())
    return text and text.rstrip(".?") + ("?" if QUESTION_PATTERN.search(text.lower()) else ".")
