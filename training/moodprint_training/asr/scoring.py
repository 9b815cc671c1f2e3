"""Word errors, confidence quality and partial stability."""

import re
from collections.abc import Iterable, Sequence

import jiwer
import numpy as np
from transformers.models.whisper.english_normalizer import BasicTextNormalizer, EnglishTextNormalizer

from moodprint.events import Event, Partial, Turn

_normalize_english, _normalize_other = EnglishTextNormalizer({}), BasicTextNormalizer()


def normalize_text(text: str, language: str = "en") -> str:
    """Apply Whisper's normaliser. Each digit is then a word, as "7 0 0" and "700" are spoken alike."""
    text = (_normalize_english if language == "en" else _normalize_other)(text)
    text = re.sub(r"\bone\b", "1", text) if language == "en" else text
    return " ".join(re.sub(r"(\d)", r" \1 ", text).replace("$", " ").split())


def compute_wer(references: Sequence[str], hypotheses: Sequence[str], languages: Sequence[str]) -> float:
    """Return the word error rate in per cent."""
    reference_texts, hypothesis_texts = (
        list(map(normalize_text, side, languages, strict=True)) for side in (references, hypotheses)
    )
    return 100 * jiwer.wer(reference_texts, hypothesis_texts)


def align_words(reference: str, words: Sequence[str]) -> list[str | None]:
    """Return "equal", "substitute" or "insert" for each of the English `words`.

    It is None for fillers and numbers, which cannot be normalised one word at a time.
    """
    normalized = [normalize_text(word).split() for word in words]
    word_indices = [index for index, parts in enumerate(normalized) for _ in parts]
    operations = [None if not parts or any(map(str.isdigit, parts)) else "equal" for parts in normalized]
    hypothesis = " ".join(part for parts in normalized for part in parts)
    for chunk in jiwer.process_words(normalize_text(reference), hypothesis).alignments[0]:
        if chunk.type != "equal":
            for index in word_indices[chunk.hyp_start_idx : chunk.hyp_end_idx]:
                operations[index] = operations[index] and chunk.type
    return operations


def label_words(reference: str, words: Sequence[str]) -> list[bool | None]:
    """Return whether each of `words` is right, or None as `align_words` does."""
    return [operation == "equal" if operation else None for operation in align_words(reference, words)]


def compute_error_recall(confidences: Sequence[float], labels: Sequence[bool]) -> float:
    """Return the per cent of the wrong words that are among the least confident tenth of all words."""
    is_error = ~np.array(labels)[np.argsort(confidences, kind="stable")]
    return 100 * float(is_error[: len(is_error) // 10].sum() / max(1, is_error.sum()))


def count_changed_words(events: Iterable[Event]) -> tuple[int, int]:
    """Return how many words of partials are absent from the next partial or turn, and how many were shown."""
    changed_count = shown_count = 0
    shown: list[str] = []
    final: list[str] = []
    for event in [*events, Partial(0, 0.0, 0.0, "")]:
        if isinstance(event, Turn):
            final += _split_words(event.text)
        elif isinstance(event, Partial):
            words = _split_words(event.text)
            if shown:
                replacement = final or words
                stable_count = jiwer.process_words(" ".join(shown), " ".join(replacement)).hits
                changed_count += len(shown) - stable_count
                shown_count -= 0 if final else stable_count
            shown_count += len(words)
            shown, final = words, []
    return changed_count, shown_count


def _split_words(text: str) -> list[str]:
    return _normalize_other(text).split()
