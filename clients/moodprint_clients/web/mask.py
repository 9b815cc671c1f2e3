"""Builds the list of words and phrases that the overlay masks."""

from moodprint.errors import MoodprintError
from moodprint.settings import Settings

# The package lists base forms, and its own matcher finds the derived ones. The overlay matches whole words.
ENGLISH_SUFFIXES = ("s", "ed", "ing")
MIN_INFLECTED_WORD_LENGTH = 4  # a shorter word plus a suffix is often an ordinary word
ENGLISH_COMPOUND_PATTERNS = ("*fuck*", "*shit*")


def build_mask_list(settings: Settings) -> list[str]:
    """Return `settings.mask`, and the profanity list of each language in `settings.mask_profanity`."""
    profanity = [entry for language in settings.mask_profanity for entry in _load_profanity(language.lower())]
    return list(dict.fromkeys([*settings.mask, *profanity]))


def _load_profanity(language: str) -> list[str]:
    from glin_profanity.data.dictionary import dictionary

    if language not in dictionary.available_languages:
        choices = ", ".join(dictionary.available_languages)
        raise MoodprintError(f"mask_profanity cannot be {language!r}: expected one of {choices}")
    # In the package `*` is a censored letter. As a wildcard, "f*ck" would mask "flock".
    entries = [entry for entry in dictionary.get_words(language) if "*" not in entry]
    if language != "english":
        return entries
    stems = [entry for entry in entries if entry.isalpha() and len(entry) >= MIN_INFLECTED_WORD_LENGTH]
    inflections = [stem + suffix for stem in stems for suffix in ENGLISH_SUFFIXES]
    return [*entries, *inflections, *ENGLISH_COMPOUND_PATTERNS]
