"""Validation and escaping of text that users supply."""

import os
import re
import unicodedata

from moodprint.errors import MoodprintError

MAX_NAME_CHARACTERS = 80
FORMULA_PREFIXES = tuple("=+-@＝＋－＠")

# Whole CSI and OSC sequences (so that a colour code leaves no "[31m"), then the other control characters, the
# bidirectional overrides, and the two noncharacters that XML forbids.
_CONTROL_PATTERN = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]"
)
_LINE_BREAK_PATTERN = re.compile(r"[\t-\r\u2028\u2029]+")
_SURROGATE_PATTERN = re.compile(r"[\ud800-\udfff]")  # the bytes of a file name that is not UTF-8


def remove_control_characters(text: str) -> str:
    """Return `text` as one line without escape sequences, control characters or bidirectional overrides.

    Tabs and line breaks become a space, and lone surrogates U+FFFD. Joiners (ZWJ, ZWNJ) are kept.
    """
    if text.isprintable():
        return text
    return _SURROGATE_PATTERN.sub("\ufffd", _LINE_BREAK_PATTERN.sub(" ", _CONTROL_PATTERN.sub("", text)))


def normalize_text(text: str) -> str:
    """Remove control characters, collapse whitespace and compose accents (NFC)."""
    return unicodedata.normalize("NFC", " ".join(remove_control_characters(text).split()))


def validate_name(name: str) -> str:
    """Return a speaker name in normal form. Raise `MoodprintError` if it is not a valid name."""
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if not 0 < len(name) <= MAX_NAME_CHARACTERS:
        raise MoodprintError(f"a name has 1 to {MAX_NAME_CHARACTERS} characters")
    if remove_control_characters(name) != name:
        raise MoodprintError("a name cannot hold control characters")
    return name


def decode_path(path: str | os.PathLike[str]) -> str:
    """Return `path` as text that JSON can encode. Bytes that are not UTF-8 become U+FFFD."""
    return os.fsencode(path).decode(errors="replace")


def escape_cell(text: str) -> str:
    """Prefix an apostrophe to a CSV cell that a spreadsheet would evaluate as a formula."""
    return f"'{text}" if text.lstrip().startswith(FORMULA_PREFIXES) else text


def unescape_cell(text: str) -> str:
    """The inverse of `escape_cell`."""
    return text[1:] if escape_cell(text[1:]) == text else text
