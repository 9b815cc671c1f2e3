from math import exp, log

import pytest

from moodprint.asr.language_id import (
    LanguageTracker,
    combine_scores,
    get_top_language,
    identify_text_language,
)
from moodprint.asr.parakeet import LANGUAGES


def make_scores(**probabilities):
    return {language: log(probabilities.get(language, 1e-4)) for language in ("en", "de", "ar")}


def test_short_speech_follows_the_conversation_and_a_sentence_changes_the_language():
    tracker = LanguageTracker().add_observation(make_scores(de=0.99), 6.0)
    assert tracker.top_language == "de"
    assert tracker.choose_language(make_scores(en=0.9, de=0.05), 0.5) == "de"
    assert tracker.choose_language(make_scores(en=0.99, de=0.005), 4.0) == "en"


def test_first_word_defaults_to_english():
    assert LanguageTracker().choose_language(make_scores(de=0.5, en=0.2), 0.4) == "en"


def test_adding_an_observation_leaves_the_original_tracker_unchanged():
    tracker = LanguageTracker()
    tracker.add_observation(make_scores(de=0.99), 6.0)
    assert tracker.top_language == "en"


@pytest.mark.parametrize(("confidence", "expected"), [(0.9, "en"), (0.2, "ar")])
def test_recogniser_confidence_decides_between_an_accent_and_an_unsupported_language(confidence, expected):
    scores = combine_scores(make_scores(ar=0.6, en=0.4), {"en": 0.0, "de": -5.0}, confidence)
    assert get_top_language(scores) == expected
    assert sum(map(exp, scores.values())) == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "expected"), [("You too.", "en"), ("Ich komme nicht.", "de"), ("Sí.", "es")]
)
def test_text_language(text, expected):
    assert get_top_language(identify_text_language(text, LANGUAGES)) == expected
