import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from moodprint.events import Burst, Turn
from moodprint_clients.text import format_duration, format_transcript_line, safe
from tests.support.fake_daemon import make_emotion


def test_safe_removes_escape_sequences():
    assert safe("\x1b[31mred\x1b[0m \x1b]0;title\x07a\r\nb\u202e\x9b2J") == "red a b2J"


def test_safe_keeps_joiners_and_emoji():
    text = "می\u200cخواهم 👨\u200d💻 差 [bold]"
    assert safe(text) == text


@settings(derandomize=True)
@given(st.text(st.characters(max_codepoint=0x2100) | st.characters(categories=["Cs"])))
def test_safe_returns_one_printable_line(text):
    assert not {"Cc", "Cs", "Zl", "Zp"} & {unicodedata.category(character) for character in safe(text)}


def test_format_transcript_line():
    turn = Turn(0, 72, 73, "s1", "Good news.", "en", make_emotion("happy"), None)
    burst = Burst(0, 73, 74, None, "cough", make_emotion())
    assert format_transcript_line(turn, "Ann") == "   1:12  Ann (happy): Good news."
    assert format_transcript_line(burst, None) == "   1:13  [coughs]"
    assert format_duration(3725.9) == "1:02:05"
