import re

import pytest
from playwright.sync_api import expect

from moodprint import paths
from moodprint.emotion.labels import EMOTIONS
from moodprint.events import Footprint, Prosody
from tests.support.browser import find_accessibility_violations, open_popout, wait_for_condition
from tests.support.fake_daemon import ARABIC, MARKUP, make_emotion


def test_cards_and_timeline_follow_events_and_survive_reload(fake_daemon, dashboard):
    fake_daemon.publish_turn("Bad news", label="sad", probability=0.6)
    fake_daemon.publish_turn("Is it?", "s2")
    fake_daemon.publish_burst("sigh", "s2", "sad")
    fake_daemon.publish_turn("No, good news", label="happy", probability=0.8)
    fake_daemon.name_speaker("s1", "Ann")
    card = dashboard.locator(".card").first
    expect(card.locator("h3")).to_have_text("Ann")
    expect(card.locator(".badge .word")).to_have_text("happy")
    expect(card.get_by_role("meter")).to_have_attribute("aria-valuenow", "80")
    expect(card.get_by_role("img")).to_have_attribute("aria-label", "Path: sad → happy")
    expect(card.locator("q")).to_have_text("Is it?")
    expect(dashboard.locator("#timeline .name")).to_have_text(["Ann", "Speaker 2"])
    expect(dashboard.locator(".lane rect")).to_have_count(3)
    expect(dashboard.locator(".lane circle")).to_have_count(1)

    expected = dashboard.locator(".live").text_content()
    dashboard.reload()
    expect(dashboard.locator(".live")).to_have_text(expected)


def test_revisions_update_transcript_popout_cards_and_timeline(fake_daemon, dashboard):
    turns = [fake_daemon.publish_turn(f"Turn {index}", f"s{index}") for index in (1, 2, 3)]
    popout = open_popout(dashboard)
    fake_daemon.publish_revision(turns[0], "user", text="Corrected", speaker="s1")
    fake_daemon.publish_revision(turns[0], text="Ignored", speaker="s2")
    fake_daemon.publish_revision(turns[1], speaker="s1", emotion=make_emotion("angry"))
    fake_daemon.publish(Footprint("s1", make_emotion("angry"), []))
    for page in (popout, dashboard, None):
        if page is None:
            page = dashboard
            page.reload()
        expect(page.locator(".line p")).to_have_text(["Corrected", "Turn 2 😠angry", "Turn 3"])
        expect(page.locator(".log .name")).to_have_text(["Speaker 1", "Speaker 1", "Speaker 3"])
        expected_titles = [re.compile("Speaker 12 turns"), re.compile("Speaker 31 turn")]
        expect(dashboard.locator(".card .title")).to_have_text(expected_titles)
        expect(dashboard.locator(".card .word")).to_have_text(["angry", "neutral"])
        expect(dashboard.locator("#timeline .name")).to_have_text(["Speaker 1", "Speaker 3"])


def test_display_switches_apply_to_both_windows_and_persist(unstarted_daemon, open_page):
    daemon = unstarted_daemon.start(call=True, highlight=("Ann",))
    daemon.publish_turn("Ann, the budget", word_confidences=[1, 0.3, 1], prosody=Prosody(12, 0, 100, [2]))
    daemon.publish_turn("Yes", "s2", channel=1)
    page = wait_for_condition(open_page(daemon.addresses.dashboard), "listening")
    popout = open_popout(page)
    page.get_by_text("Display", exact=True).click()
    page.get_by_label("Words to highlight").fill("zebra, budg*")
    switches = [
        ("Mark doubtful", ".doubtful", ["the"], []),
        ("Highlight listed", "mark", ["Ann", "budget"], []),
        ("Emphasis", "em, .tone", ["budget", "(raised voice)"], []),
        ("“You”", ".name", ["You", "Speaker 2"], ["Speaker 1", "Speaker 2"]),
    ]
    for label, selector, expected_on, expected_off in switches:
        for window in (page, popout):
            expect(window.locator(".log").locator(selector)).to_have_text(expected_on)
        page.locator("#preferences").get_by_label(label).uncheck()
        for window in (page, popout):
            expect(window.locator(".log").locator(selector)).to_have_text(expected_off)
    page.reload()
    expect(page.locator(".line p")).to_have_text(["Ann, the budget", "Yes"])
    expect(page.locator(".doubtful, mark, em")).to_have_count(0)


def test_transcript_marks_pauses_lost_audio_lost_devices_and_restarts(fake_daemon, dashboard):
    fake_daemon.publish_turn("One")
    fake_daemon.publish_status("paused")
    expect(dashboard.locator(".gap")).to_contain_text("Paused since")
    fake_daemon.publish_status("listening")
    fake_daemon.publish_turn("Two")
    for seconds in (1.0, 1.5):
        fake_daemon.publish_status("listening", dropped=seconds)
    fake_daemon.publish_status("device_lost")
    fake_daemon.publish_status("listening", dropped=3.0)
    patterns = [
        "Session began",
        "One",
        r"Paused at .* nothing was heard for 0:\d\d",
        "Two",
        "^2.5 s of audio",
        "No microphone at",
    ]
    rows = dashboard.locator(".log > *")
    expect(rows).to_have_text(list(map(re.compile, patterns)))
    dashboard.reload()
    expect(rows).to_have_text(list(map(re.compile, patterns)))
    fake_daemon.end_session("silence")
    fake_daemon.begin_session()
    fake_daemon.stop()
    fake_daemon.start()
    patterns += ["Session began", "moodprint was stopped", "Session began"]
    expect(rows).to_have_text(list(map(re.compile, patterns)))


def test_speakers_have_distinct_untruncated_names_and_colors(fake_daemon, dashboard):
    names = ["Christopher Alexander Johnson", "Christopher Alexander Jones", "Ann", "ann"]
    for index, name in enumerate(names):
        fake_daemon.name_speaker(f"s{index}", name)
        fake_daemon.publish_turn("Hello", f"s{index}")
    popout = open_popout(dashboard)
    for _ in range(9):
        popout.get_by_role("button", name="Larger text").click()
    expect(popout.locator(".text").first).to_have_css("font-size", "64px")
    is_clipped = "labels => labels.some(label => label.scrollWidth > label.clientWidth + 1)"
    get_colors = "labels => labels.map(label => getComputedStyle(label).color)"
    for labels in (
        dashboard.locator(".log .name"),
        dashboard.locator("#timeline .name"),
        popout.locator(".name"),
    ):
        expect(labels).to_have_text([*names[:3], "ann (2)"])
        assert not labels.evaluate_all(is_clipped)
        assert len(set(labels.evaluate_all(get_colors))) == len(names)


def test_rejected_token_is_not_reported_as_disconnection(fake_daemon, dashboard):
    fake_daemon.stop()
    (paths.get_state_directory() / "access.json").unlink()
    fake_daemon.start()
    expect(dashboard.locator("#condition-banner")).to_contain_text("no longer valid")


def test_long_session_renders_few_rows_and_pages_back_while_disconnected(fake_daemon, open_page):
    turns = [fake_daemon.publish_turn(f"Turn {index}") for index in range(250)]
    fake_daemon.publish_revision(turns[0], text="Revised")
    page = open_page(fake_daemon.addresses.dashboard)
    texts = page.locator(".log .text")
    expect(texts.last).to_have_text("Turn 249")
    expect(texts.last).to_be_in_viewport()
    assert texts.count() == 100
    expect(page.locator(".talk-time")).to_contain_text("250 turns")

    page.get_by_role("button", name="Pause").focus()
    fake_daemon.stop()
    wait_for_condition(page, "disconnected")
    expect(page.get_by_role("button", name="Pause")).to_be_focused()
    for expected_first in ("Turn 50", "Revised"):
        page.get_by_role("button", name="Show earlier").click()
        expect(texts.first).to_have_text(expected_first)
    expect(page.get_by_role("button", name="Show earlier")).to_be_hidden()
    page.locator(".card summary").focus()
    fake_daemon.start().publish_turn("Turn 250")
    expect(texts).to_have_text(["Revised", *(f"Turn {index}" for index in range(1, 251))])
    expect(page.get_by_text("Turn 50", exact=True)).to_be_in_viewport()  # the scroll position is kept
    expect(page.locator("#cards")).to_be_focused()

    page.get_by_role("button", name="Latest").click()
    expect(texts.last).to_be_in_viewport()
    expect(page.locator(".log > *")).to_have_count(100)


def test_transcript_keeps_following_through_rotation(fake_daemon, dashboard):
    for index in range(40):
        fake_daemon.publish_turn(f"Turn {index} is long enough to wrap on a phone, but not on a tablet")
    for index, (width, height) in enumerate([(375, 667), (844, 390)] * 4):
        dashboard.set_viewport_size({"width": width, "height": height})
        fake_daemon.publish_turn(f"After resize {index}")
        expect(dashboard.locator(".log").get_by_text(f"After resize {index}")).to_be_in_viewport()
        expect(dashboard.get_by_role("button", name="Latest")).to_be_hidden()
    expect(dashboard.locator(".talk-time")).to_contain_text("48 turns")
    dashboard.locator(".scroller").hover()
    dashboard.mouse.wheel(0, -300)
    expect(dashboard.get_by_role("button", name="Latest")).to_be_visible()


def test_errors_and_pause_are_on_screen_at_phone_width(fake_daemon, dashboard):
    dashboard.set_viewport_size({"width": 375, "height": 667})
    for index in range(4):
        fake_daemon.publish_turn("Hello", f"s{index}")
    card = dashboard.locator(".card").nth(3)
    card.locator("summary").click()
    card.get_by_label("Name", exact=True).fill("   ")
    dashboard.keyboard.press("Enter")
    fake_daemon.publish_status("paused")
    expect(dashboard.get_by_role("alert")).to_contain_text("1 to 80")
    expect(dashboard.locator("#condition-banner")).to_contain_text("Paused")
    expect(dashboard.locator("header")).not_to_be_in_viewport()
    for banner in dashboard.locator(".banner").all():
        expect(banner).to_be_in_viewport(ratio=1)


def test_markup_stays_text_and_arabic_is_right_to_left(fake_daemon, dashboard):
    fake_daemon.name_speaker("s1", MARKUP)
    fake_daemon.publish_turn(MARKUP)
    fake_daemon.publish_turn(ARABIC, label="happy", language="ar")
    fake_daemon.publish_partial(MARKUP)
    expect(dashboard.locator(".line p")).to_have_text([MARKUP, f"{ARABIC} 😄happy", MARKUP])
    for selector in (".log .name", ".card h3", ".card q", "#timeline .name"):
        expect(dashboard.locator(selector).first).to_have_text(MARKUP)
    expect(dashboard.locator(".log .text").last).to_have_css("direction", "rtl")
    expect(dashboard.locator(".log .text").first).to_have_css("direction", "ltr")
    dashboard.get_by_role("link", name="Sessions").click()
    expect(dashboard.locator("#sessions")).to_contain_text(MARKUP)
    expect(dashboard.locator("main img, main script")).to_have_count(0)


@pytest.mark.parametrize(("color_scheme", "width"), [("dark", 1280), ("light", 320)])
def test_every_view_is_accessible_without_horizontal_overflow(fake_daemon, dashboard, color_scheme, width):
    dashboard.emulate_media(color_scheme=color_scheme)
    dashboard.set_viewport_size({"width": width, "height": 1000})
    fake_daemon.name_speaker("s0", "Somebody-with-a-name-much-longer-than-a-phone-is-wide")
    for index, label in enumerate(EMOTIONS):
        fake_daemon.publish_turn("Some words", f"s{index % 3}", label)
    fake_daemon.publish_partial("Unfinished")
    fake_daemon.publish_status("device_lost", message="The device is not connected.")
    wait_for_condition(dashboard, "device_lost")
    for summary in (".card summary", ".preferences summary"):
        dashboard.locator(summary).first.click()
    for view, selector in (
        ("Live", ".lane"),
        ("Sessions", "#sessions a"),
        ("Overlay", "#save-command:not(:empty)"),
    ):
        dashboard.get_by_role("link", name=view, exact=True).click()
        dashboard.wait_for_selector(selector)
        assert not find_accessibility_violations(dashboard)
        get_overflows = "elements => elements.map(element => element.scrollWidth - element.clientWidth)"
        assert dashboard.locator("html, main").evaluate_all(get_overflows) == [0, 0]
