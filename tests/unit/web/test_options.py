import pytest

from moodprint.errors import MoodprintError
from moodprint.settings import Settings, load_settings
from moodprint_clients.web.mask import build_mask_list
from moodprint_clients.web.options import append_options


def test_options_are_normalized_and_url_encoded():
    url = append_options("url?token=x", [" Size = 40px", "names=No&color=#FFE94D"])
    assert url == "url?token=x&size=40px&names=no&color=%23ffe94d"


@pytest.mark.parametrize(
    ("argument", "expected_message"),
    [
        ("font=serif", "no option 'font'"),
        ("token=x", "no option 'token'"),
        ("theme=pink", "dark, light, outline"),
        ("lines=0", "from 1 to 10"),
        ("lines=²", "from 1 to 10"),
        ("names", "on or off"),
        ("color=red", "six hex digits"),
    ],
)
def test_invalid_option_error_names_the_cause(argument, expected_message):
    with pytest.raises(MoodprintError, match=expected_message):
        append_options("url", [argument])


def test_mask_flag_adds_to_the_configured_list(monkeypatch):
    monkeypatch.setenv("MOODPRINT_MASK", "darn")
    assert build_mask_list(load_settings(mask=["heck,darn"])) == ["darn", "heck"]


def test_unknown_profanity_language_error_lists_the_choices():
    with pytest.raises(MoodprintError, match=r"mask_profanity cannot be 'en'.*english"):
        build_mask_list(Settings(mask_profanity=("en",)))
