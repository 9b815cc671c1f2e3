import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from moodprint.events import Footprint, Partial, Prosody, Revision, SessionStart, Speaker, Status, Turn
from moodprint_clients.client import Disconnected
from moodprint_clients.terminal.caption_text import DisplayOptions, render_caption
from moodprint_clients.terminal.live_view import LiveView
from tests.support.fake_daemon import make_emotion

ESCAPE_SEQUENCES = "\x1b]0;title\x07\x1b[2J\x9b2J[blink]"
RICH_CODE_PATTERN = re.compile(r"\x1b\[(?:[\d;]*m|2K|1A|\?25[hl])|[\r\n]")
SPEAKERS = [Speaker("s1", "Speaker 1"), Speaker("s2", "Speaker 2")]


def make_turn(text, seq=1, speaker="s1", channel=0, **fields):
    return Turn(channel, seq, seq + 1, speaker, text, "en", make_emotion(), None, seq=seq, **fields)


def render_messages(messages, *, history=(), is_terminal=True, options=None):
    console = Console(
        file=io.StringIO(), force_terminal=is_terminal, force_interactive=is_terminal, width=100, _environ={}
    )
    with LiveView(console, options) as view:
        for message in history:
            view.show_message(message, defer=True)
        for message in messages:
            view.show_message(message)
    return console.file.getvalue()


def render_text(messages, **options):
    return RICH_CODE_PATTERN.sub("", render_messages(messages, **options))


@pytest.mark.parametrize(
    ("message", "expected_warning"),
    [
        (Status("listening", True, "mic", level=-100.0, time=5.0, heartbeat=True), "no signal from mic"),
        (Status("paused", True, heartbeat=True), "paused"),
        (Status("device_lost", True, heartbeat=True), "waiting for the device"),
        (Disconnected(), "disconnected"),
    ],
)
def test_interruption_shows_a_warning(message, expected_warning):
    heartbeats = [
        Status("listening", True, "mic", level=-60.0, time=time, heartbeat=True) for time in (-9, 0)
    ]
    assert expected_warning not in render_messages(heartbeats)
    assert expected_warning in render_messages([*heartbeats, message])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(
        st.sampled_from([ESCAPE_SEQUENCES, "\x1b", "[/x]", "\x08", "\u202e", "\x1b[6n", "\x1bP"]) | st.text()
    )
)
def test_user_text_emits_no_control_characters(parts):
    text = "".join(parts)
    messages = [
        Speaker("s1", "Ann"),
        Speaker("s1", text),
        Partial(0, 0, 1, text),
        make_turn(text, word_confidences=[0.1] * len(text.split())),
        Revision(1, "model", text=f"{text}!"),
        Footprint("s1", make_emotion("happy"), []),
        Status("listening", True, device=text, message=text),
    ]
    assert not re.search("[\x00-\x1f\x7f-\x9f\u202e]", render_text(messages))


def test_marks_are_on_in_a_terminal_and_opt_in_in_a_pipe():
    turn = make_turn("Call 715 139 now", word_confidences=[1, 0.9, 0.4, 0.7], prosody=Prosody(9, 0, 99, [3]))
    messages = [SessionStart("mic", call=True), *SPEAKERS, turn, make_turn("Yes", 2, "s2", channel=1)]
    assert "You: Call 715 139 now (raised voice)" in render_text(messages)
    assert "Speaker 2: Yes" in render_text(messages)
    assert "\x1b[4m715\x1b[0m \x1b[4m139\x1b[0m \x1b[1mnow" in render_messages(messages)
    assert "Speaker 1: Call 715 139 now\n" in render_messages(messages, is_terminal=False)
    marked_output = render_messages(messages, is_terminal=False, options=DisplayOptions(True, True, True))
    assert "You: Call 715(?) 139(?) *now* (raised voice)\n" in marked_output
    assert "Call 715 139 now\n" in render_messages(messages, options=DisplayOptions(False, False, False))


@pytest.mark.parametrize(
    ("entry", "text", "expected"),
    [
        ("Zoe", "ZOË, not Zoey", "«ZOË,» not Zoey"),
        ("budg*", "the budgets", "the «budgets»"),
        ("new york", "in New York now", "in «New» «York» now"),
        ("田中", "はい 田中さん", "はい «田中さん»"),
        ("*", "any word", "any word"),
    ],
)
def test_highlight_matching(entry, text, expected):
    options = DisplayOptions(highlights=True, highlight_words=(entry,))
    assert render_caption(make_turn(text), options, is_plain=True).plain == expected


def test_history_is_printed_with_revisions_applied():
    history = [
        *SPEAKERS,
        make_turn("Hello"),
        Revision(1, "user", speaker="s2"),
        Revision(1, "model", speaker="s1"),
    ]
    output = render_text([], history=history)
    assert "Speaker 2: Hello" in output
    assert "corrected" not in output
    assert "Speaker 1" not in output


def test_revisions_of_printed_lines_are_reported_and_summarized():
    turns = [make_turn(f"Turn {seq}", seq) for seq in range(1, 21)]
    revisions = [Revision(turn.seq, "model", speaker="s2") for turn in turns]
    output = render_text([*SPEAKERS, *turns, *revisions, Revision(99, "model", speaker="s2")])
    assert "20 earlier lines were corrected" in output
    assert output.count("(corrected:") == 5
    assert "(corrected: 0:20  Speaker 2: Turn 20)" in output


def test_names_stay_distinct_through_merge_and_unmerge():
    messages = [
        *SPEAKERS,
        Speaker("s1", "Ann"),
        Speaker("s2", "Ann"),
        Speaker("s2", "Ann", "s1"),
        Speaker("s2", "Ben"),
    ]
    assert [line.strip() for line in render_messages(messages, is_terminal=False).splitlines()] == [
        "(Speaker 1 is now Ann)",
        "(Speaker 2 is now Ann (2))",
        "(Ann (2) is now Ann)",
        "(Ben is no longer merged with Ann)",
    ]
