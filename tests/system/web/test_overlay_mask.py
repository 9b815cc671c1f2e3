import random

import pytest
from playwright.sync_api import expect

from tests.support.browser import freeze_clock, record_text_changes, wait_for_condition


def test_masks_listed_words_in_partials_turns_and_names(open_overlay):
    mask = ("darn*", "Café", "big secret", "secret plan", "o'clock", "秘密", "a.c", "*heck")
    daemon, page = open_overlay("lines=10", mask=mask)
    get_text_states = record_text_changes(page)
    for partial in ("Well DAR", "Well darned", "Well darned big", "Well darned big sec"):
        daemon.publish_partial(partial)
    daemon.name_speaker("s1", "Darn Ann")
    daemon.publish_turn("Well darned, big  secret plan!")
    daemon.publish_turn("CAFE, cafés and café's at one o’clock")
    daemon.publish_turn("这是秘密吗 说darn吧 abc a.c, the big one, check heckle")
    expected = [
        "Well […], […]!",
        "[…], cafés and […]'s at one […]",
        "这是[…]吗 说[…]吧 abc […], the big one, […] heckle",
    ]
    expect(page.locator(".text")).to_have_text(expected)
    expect(page.locator(".name").first).to_have_text("[…] Ann")
    early_states = [text.lower() for text in get_text_states() if "abc" not in text]
    assert early_states
    assert [text for text in early_states if "dar" in text or "big" in text] == []


@pytest.mark.parametrize("partials", ["on", "off"])
def test_no_word_of_a_phrase_shows_wherever_turns_split_it(open_overlay, partials):
    daemon, page = open_overlay(
        f"partials={partials}", mask=("jennifer williams", "top project falcon", "秘密")
    )
    get_text_states, rng = record_text_changes(page), random.Random(0)
    for _ in range(8):
        turn_words = []
        for word in [
            "ask",
            "Jennifer.",
            "Williams",
            "about",
            "top",
            "Project,",
            "Falcon",
            "这秘",
            "密吗",
            "soon",
        ]:
            turn_words.append(word)
            daemon.publish_partial(" ".join(turn_words))
            if word == "soon" or rng.random() < 0.5:
                daemon.publish_turn(" ".join(turn_words))
                daemon.publish_turn("yes", "s2", channel=1)
                turn_words = []
    daemon.publish_turn("The end")
    expect(page.locator(".text").last).to_have_text("The end")
    displayed_text = " ".join(get_text_states()).lower()
    assert all(word in displayed_text for word in ("ask", "about", "soon", "[…]"))
    assert [
        word for word in ("jenn", "will", "top", "proj", "falc", "秘", "密") if word in displayed_text
    ] == []


def test_withheld_word_appears_when_the_phrase_does_not_continue(open_overlay, open_page):
    page = open_page()
    clock = freeze_clock(page)
    daemon, _ = open_overlay("hold=1", page, mask=("project falcon",))
    texts = page.locator(".text")
    daemon.publish_turn("A good project.")
    expect(texts).to_have_text(["A good …"])
    daemon.publish_partial("A partial is not reliable")
    expect(texts).to_have_count(2)
    clock.run_for(10_000)
    expect(texts).to_have_text(["A good …", "A partial is not reliable"])
    daemon.publish_turn("My project")
    expect(texts).to_have_text(["A good project.", "My …"])
    clock.run_for(4100)
    expect(texts).to_have_text(["A good project.", "My project"])
    clock.run_for(2000)
    expect(texts).to_have_count(0)
    daemon.publish_turn("Falcon is late")
    expect(texts).to_have_text(["[…] is late"])


def test_changed_list_applies_to_captions_on_screen(open_overlay):
    daemon, page = open_overlay(mask=("darn",))
    daemon.name_speaker("s1", "Newton")
    daemon.publish_turn("A new darn list")
    expect(page.locator(".row")).to_have_text(["NewtonA new […] list"])
    daemon.stop()
    wait_for_condition(page, "disconnected")
    daemon.start(mask=("new*", "darn"))
    expect(page.locator(".row")).to_have_text(["[…]A […] […] list"])


def test_profanity_list_masks_derived_forms_and_keeps_ordinary_words(open_overlay):
    daemon, page = open_overlay(mask=("falcon",), mask_profanity=("English", "german"))
    daemon.publish_turn("The falcon fucked off, Scheiße, bastards")
    daemon.publish_turn("A flock passed Scunthorpe to assess the butter")
    expected = ["The […] […] off, […], […]", "A flock passed Scunthorpe to assess the butter"]
    expect(page.locator(".text")).to_have_text(expected)
