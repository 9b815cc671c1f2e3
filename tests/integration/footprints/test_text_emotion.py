import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodprint.emotion.text import ACT_SCORES, DIALOGUE_ACTS
from moodprint.footprints.conversation_models import ConversationModels
from moodprint.settings import Settings
from moodprint_models import ModelError


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("The bus to the station leaves every ten minutes.", "neutral"),
        ("That's wonderful, I'm so glad you came!", "happy"),
        ("I'm so sad, my grandfather died last night.", "sad"),
        ("Shut up and get out of my house, you idiot!", "angry"),
        ("I'm so scared, there is someone outside.", "fearful"),
        ("Ugh, that is disgusting.", "disgusted"),
        ("What? Really? I can't believe it!", "surprised"),
    ],
)
def test_explicit_text_gets_its_emotion(models, text, label):
    assert models.encode_text(text, "en").emotion.label == label


@pytest.mark.parametrize(
    ("text", "act"),
    [
        ("My brother works in a bank.", "inform"),
        ("Where did you grow up?", "question"),
        ("Please fill in this form and sign it.", "directive"),
        ("OK, I will do that right away.", "commissive"),
    ],
)
def test_dialogue_acts_are_classified(models, text, act):
    assert DIALOGUE_ACTS[models.encode_text(text, "en").values[ACT_SCORES].argmax()] == act


@pytest.mark.parametrize(("text", "language"), [("Das ist wunderbar!", "de"), ("", "en"), (" ... ", "en")])
def test_only_english_words_are_encoded(models, text, language):
    assert models.encode_text(text, language) is None


def test_spacing_case_and_curly_quotes_do_not_change_features(models):
    first, second = (
        models.encode_text(text, "en") for text in ("I'm fine, thanks.", "i ’ m  FINE , thanks .")
    )
    np.testing.assert_array_equal(first.values, second.values)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.text(st.characters(codec=None)), st.sampled_from([1, 20_000]))
def test_any_text_gives_probabilities(models, text, repeat_count):
    scores = models.encode_text(f"a {text}" * repeat_count, "en").emotion.scores
    assert sum(scores.values()) == pytest.approx(1)


def test_no_hub_model_is_prepared_without_captions(tmp_path):
    models = ConversationModels(Settings(captions=False, models=str(tmp_path / "models")))
    assert models.encode_text("", "en") is None
    assert not (tmp_path / "models").exists()


def test_error_names_a_missing_footprint_model(tmp_path):
    with pytest.raises(ModelError, match=f"{tmp_path}.*no such file"):
        ConversationModels(Settings(footprint_model=str(tmp_path)))
