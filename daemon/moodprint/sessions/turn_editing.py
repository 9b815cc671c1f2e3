"""The fields of a turn after its words are replaced, split or joined. Per-word data stay aligned."""

from difflib import SequenceMatcher
from typing import Any, NamedTuple

from msgspec import structs

from moodprint.events import Turn
from moodprint.io.csv_reader import normalize_keyword

type RevisionFields = dict[str, Any]


class Word(NamedTuple):
    text: str
    start: float
    confidence: float
    is_emphasized: bool


def replace_words(turn: Turn, start_index: int, end_index: int, new_texts: list[str]) -> RevisionFields:
    """Replace a range of words. The new ones get confidence 1, and those that match keep their times."""
    words = _get_words(turn)
    old_words = words[start_index:end_index]
    boundaries = [*(word.start for word in words), turn.end][start_index:]
    matcher = SequenceMatcher(
        None, [normalize_keyword(word.text) for word in old_words], list(map(normalize_keyword, new_texts))
    )
    new_words = []
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        texts = new_texts[new_start:new_end]
        if len(texts) == old_end - old_start:
            pairs = zip(old_words[old_start:old_end], texts, strict=True)
            new_words += [word._replace(text=text, confidence=1.0) for word, text in pairs]
            continue
        start, end = boundaries[old_start], boundaries[old_end]
        if old_start == old_end:  # inserted words take the second half of the previous word's interval
            previous_words = new_words or words[:start_index]
            start = ((previous_words[-1].start + end) / 2) if previous_words else turn.start
        new_words += _space_evenly(texts, start, end)
    return _build_fields(turn, [*words[:start_index], *new_words, *words[end_index:]], turn.start, turn.end)


def split_turn(turn: Turn, word_index: int) -> tuple[RevisionFields, RevisionFields]:
    """Return the fields of the part before the word at `word_index`, and of the part that it starts."""
    words = _get_words(turn)
    boundary = min(max(words[word_index].start, turn.start), turn.end)
    return (
        _build_fields(turn, words[:word_index], turn.start, boundary),
        _build_fields(turn, words[word_index:], boundary, turn.end),
    )


def join_turns(first: Turn, second: Turn) -> RevisionFields:
    """Return the fields of `first` extended by `second`, which does not start earlier."""
    words = _get_words(first) + _get_words(second)
    starts = sorted(word.start for word in words)  # the turns may overlap
    words = [word._replace(start=start) for word, start in zip(words, starts, strict=True)]
    return _build_fields(first, words, first.start, max(first.end, second.end), second)


def _get_words(turn: Turn) -> list[Word]:
    """Return the words of `turn`. Unknown times are spaced evenly, and an unknown confidence is 1."""
    words = _space_evenly(turn.text.split(), turn.start, turn.end)
    has_starts, has_confidences = (
        len(turn.word_starts) == len(words),
        len(turn.word_confidences) == len(words),
    )
    emphasis = turn.prosody.emphasis if turn.prosody else []
    return [
        Word(
            word.text,
            turn.word_starts[index] if has_starts else word.start,
            turn.word_confidences[index] if has_confidences else word.confidence,
            index in emphasis,
        )
        for index, word in enumerate(words)
    ]


def _space_evenly(texts: list[str], start: float, end: float) -> list[Word]:
    return [
        Word(text, round(start + (end - start) * index / len(texts), 3), 1.0, False)
        for index, text in enumerate(texts)
    ]


def _build_fields(
    turn: Turn, words: list[Word], start: float, end: float, joined_turn: Turn | None = None
) -> RevisionFields:
    """Return the fields that differ from `turn`. Per-word lists that no source turn has stay empty."""
    sources = [turn, joined_turn or turn]
    fields: RevisionFields = {"text": " ".join(word.text for word in words), "start": start, "end": end}
    if any(source.word_starts for source in sources):
        fields["word_starts"] = [word.start for word in words]
    if any(source.word_confidences for source in sources):
        fields["word_confidences"] = [word.confidence for word in words]
    if turn.prosody:
        fields["prosody"] = structs.replace(
            turn.prosody,
            words_per_minute=round(60 * len(words) / (end - start), 1) if words and end > start else None,
            emphasis=[index for index, word in enumerate(words) if word.is_emphasized],
        )
    return {name: value for name, value in fields.items() if value != getattr(turn, name)}
