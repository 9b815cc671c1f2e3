"""Renders a caption for a terminal, with marks for doubtful, emphasised and listed words."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from itertools import groupby

from rich.text import Text

from moodprint.events import Burst, Turn
from moodprint_clients.looks import HIGH_LOUDNESS_THRESHOLD_DB, LOW_LOUDNESS_THRESHOLD_DB, MIN_WORD_CONFIDENCE
from moodprint_clients.text import format_caption, safe

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces between words.
UNSPACED_RANGES = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
LETTER_PATTERN = rf"[^\W_{UNSPACED_RANGES}]"


@dataclass(frozen=True)
class DisplayOptions:
    """A switch that is None is on in a terminal and off in a pipe, whose lines programs may parse."""

    doubt: bool | None = None
    tone: bool | None = None
    you: bool | None = None
    highlights: bool | None = None
    highlight_words: tuple[str, ...] = ()


def render_caption(event: Turn | Burst, options: DisplayOptions, *, is_plain: bool) -> Text:
    """Return the caption of `event`. If `is_plain`, the marks are characters instead of styles."""
    if not isinstance(event, Turn) or not event.text.strip():
        return Text(format_caption(event), "italic")
    words = [safe(word) for word in event.text.split()]
    prosody = event.prosody if options.tone else None
    low_confidence_indices = (
        _find_low_confidence_words(words, event.word_confidences) if options.doubt else set()
    )
    highlighted_indices = _find_listed_words(words, options.highlight_words) if options.highlights else set()
    marks = [
        (prosody.emphasis if prosody else (), "bold", "*{}*"),
        (low_confidence_indices, "underline", "{}(?)"),
        (highlighted_indices, "reverse", "«{}»"),
    ]
    parts = []
    for index, word in enumerate(words):
        styles = [style for indices, style, _ in marks if index in indices]
        for indices, _, template in marks:
            if is_plain and index in indices:
                word = template.format(word)
        parts.append(Text(word, " ".join(styles)))
    if prosody and prosody.loudness_db >= HIGH_LOUDNESS_THRESHOLD_DB:
        parts.append(Text("(raised voice)", "dim italic"))
    elif prosody and prosody.loudness_db <= LOW_LOUDNESS_THRESHOLD_DB:
        parts.append(Text("(hushed)", "dim italic"))
    return Text(" ").join(parts)


def _find_low_confidence_words(words: list[str], confidences: list[float]) -> set[int]:
    """Return word indices. Adjacent groups of digits are one number, and are marked together."""
    if len(words) != len(confidences):
        return set()
    low_confidence_indices = set()
    for is_numeric, group in groupby(range(len(words)), lambda index: any(map(str.isdecimal, words[index]))):
        indices = list(group)
        low_indices = [index for index in indices if confidences[index] < MIN_WORD_CONFIDENCE]
        low_confidence_indices.update(indices if is_numeric and low_indices else low_indices)
    return low_confidence_indices


def _find_listed_words(words: list[str], entries: tuple[str, ...]) -> set[int]:
    """Return the indices of the `words` that overlap a match of any of `entries`."""
    text = " ".join(_fold_text(word).replace(" ", "") for word in words)
    return {
        index
        for pattern in _compile_entries(entries)
        for match in pattern.finditer(text)
        for index in range(text.count(" ", 0, match.start()), text.count(" ", 0, match.end()) + 1)
    }


@cache
def _compile_entries(entries: tuple[str, ...]) -> list[re.Pattern[str]]:
    """Compile each entry with the rules of the pages' `PhraseMatcher`."""
    patterns = []
    for entry in filter(re.compile(r"\w").search, map(_fold_text, entries)):
        pattern = r"\W+".join(map(re.escape, entry.replace("-", " ").split()))
        pattern = pattern.replace(r"\*", f"{LETTER_PATTERN}*")
        is_unspaced = re.search(f"[{UNSPACED_RANGES}]", entry)
        patterns.append(pattern if is_unspaced else f"(?<!{LETTER_PATTERN}){pattern}(?!{LETTER_PATTERN})")
    return list(map(re.compile, patterns))


def _fold_text(text: str) -> str:
    decomposed = unicodedata.normalize("NFD", text.casefold().replace("’", "'"))
    return "".join(character for character in decomposed if not unicodedata.combining(character))
