import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodprint.errors import MoodprintError
from moodprint.io.sanitize import escape_cell, remove_control_characters, unescape_cell, validate_name


@settings(derandomize=True)
@given(st.text(st.characters(exclude_categories=[])))
def test_result_has_no_control_characters_and_is_idempotent(text):
    result = remove_control_characters(text)
    assert not {"Cc", "Cs", "Zl", "Zp"} & set(map(unicodedata.category, result))
    assert remove_control_characters(result) == result


def test_escape_sequences_are_removed_whole_and_joiners_are_kept():
    text = "\x1b[31mred\x1b]0;title\x07\r\n\u202eمی\u200cروم"
    assert remove_control_characters(text) == "red می\u200cروم"


def test_name_is_normalized():
    assert validate_name("  Zoe\u0308 \n Lee ") == "Zoë Lee"


@pytest.mark.parametrize("name", ["", " ", "a" * 81, "a\x1b[0m", "a\u202eb", "a\udcff"])
def test_invalid_name_is_rejected(name):
    with pytest.raises(MoodprintError, match="a name"):
        validate_name(name)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("=1+1", "'=1+1"), (" @x", "' @x"), ("＋1", "'＋1"), ("a=b", "a=b"), ("'tis", "'tis")],
)
def test_formula_cell_round_trip(text, expected):
    assert escape_cell(text) == expected
    assert unescape_cell(expected) == text
