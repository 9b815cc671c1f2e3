"""The review page and the Sessions view, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

import moodprint
from moodprint.sessions import session_store
from tests.support.browser import find_accessibility_violations
from tests.support.fake_daemon import MARKUP
from tests.support.fixtures import run_cli
from tests.support.logs import SessionBuilder, build_long_session
from tests.support.review_server import run_review_server


@pytest.fixture
def builder(demo_recording):
    builder = SessionBuilder(str(demo_recording), start_time=1e9)
    builder.add_turn(
        "s1", "We sell see shells.", word_starts=[0.4, 0.8, 1.2, 1.6], word_confidences=[1, 1, 0.2, 1]
    )
    builder.add_turn("s2", "Really? Yes.").add_burst("s2").add_turn(
        "s3", "Stop that now!", "angry", seconds=3
    )
    builder.end_session().save_log()
    return builder


@pytest.fixture
def open_review(fake_daemon, open_page):
    def open_review(session_id):
        page = open_page(
            fake_daemon.addresses.dashboard.replace("dashboard", f"sessions/{session_id}/review")
        )
        expect(page.locator("#status")).not_to_be_empty()
        return page

    return open_review


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def wait_for_lines(page, *lines):
    expect(page.locator(".words")).to_have_text(list(lines))


def test_every_correction_by_keyboard_then_undo_after_a_reload(builder, open_review):
    page = open_review(builder.id)
    press_keys(page, "d")
    expect(page.locator(":focus")).to_have_text("see")
    press_keys(page, "Enter", *"sea", "Enter")
    expect(page.locator('[data-command="nextLowConfidence"] .count')).to_have_text("0")
    expect(page.locator(":focus")).to_have_text("sea")
    press_keys(page, "ArrowDown", "ArrowRight", "s")
    wait_for_lines(page, "We sell sea shells.", "Really?", "Yes.", "[laughs]", "Stop that now!")
    press_keys(page, "1")
    expect(page.locator(".selected .speaker-name")).to_have_text("Speaker 1")
    press_keys(page, "e", "ArrowDown", "ArrowDown", "Enter")
    expect(page.locator("#status")).to_have_text("Saved the emotion.")
    press_keys(page, "l", "k", "4")
    expect(page.locator(":focus")).to_have_text("[sighs]")
    press_keys(page, "Delete")
    expect(page.locator(".burst")).to_have_count(0)
    press_keys(page, "h", "m", "ArrowDown", *"Cara", "Enter")
    expect(page.locator(".selected .speaker-name")).to_have_text("Cara")
    press_keys(page, "ArrowUp", "ArrowUp", "ArrowUp", "j")
    wait_for_lines(page, "We sell sea shells. Really?", "Yes.", "Stop that now!")
    page.get_by_label("Name of Speaker 1").fill("Ann")
    press_keys(page, "Enter")
    expect(page.locator("#status")).to_have_text("Saved the name.")
    page.get_by_label("Merge Cara").press("Enter")
    press_keys(page, "1")
    expect(page.locator(".speaker-name")).to_have_text(["Ann"] * 3)
    rows = moodprint.read_session(builder.id).turns
    assert [(row["speaker"], row["emotion"]) for row in rows[1:]] == [("Ann", "sad"), ("Ann", "angry")]

    page.reload()
    expect(page.get_by_role("button", name="Undo")).to_be_enabled()
    press_keys(page, *["Control+z"] * 10)
    wait_for_lines(page, "We sell see shells.", "Really? Yes.", "[laughs]", "Stop that now!")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    assert moodprint.read_session(builder.id) == moodprint.read_session(builder.events)


def test_without_a_daemon_a_click_plays_the_word_and_the_highlight_follows(builder, open_page):
    with run_review_server(builder.id) as url:
        page = open_page(url)
        # If a seek precedes the metadata, Chromium plays from its target but counts `played` from 0.
        expect(page.locator("#audio")).not_to_have_js_property("readyState", 0)
        page.get_by_text("shells.").click()
        expect(page.locator(".playing")).to_have_text("Stop")
        assert page.evaluate("audio.played.start(0)") == pytest.approx(1.6, abs=0.05)
        press_keys(page, "Space")
        assert page.evaluate("audio.paused")
        expect(page.locator(".selected")).to_contain_text("Stop that now!")
        assert page.request.get(url.partition("?")[0]).status in (401, 403)
        assert page.request.get(url, headers={"Origin": "http://other.test"}).status == 403


def test_live_session_plays_a_file_that_the_user_chooses(open_review, demo_recording):
    page = open_review(
        SessionBuilder("Desk microphone").add_turn("s1", "Hello there.").end_session().save_log().stem
    )
    expect(page.locator("#no-recording")).to_be_visible()
    page.locator("#recording-file").set_input_files(demo_recording)
    page.get_by_text("there.").click()
    page.wait_for_function("() => audio.currentTime > 1")


def test_layout_is_accessible_at_desktop_and_phone_width_and_markup_stays_text(builder, open_review):
    path = (
        SessionBuilder(MARKUP)
        .add_speaker("s1", MARKUP)
        .add_turn("s1", MARKUP, "sad")
        .end_session()
        .save_log()
    )
    page = open_review(path.stem)
    wait_for_lines(page, MARKUP)
    assert page.locator("main img").count() == 0
    page = open_review(builder.id)
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert find_accessibility_violations(page) == []
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    assert page.locator("#transcript").bounding_box()["height"] > 350
    page.get_by_role("button", name="Doubtful").click()
    page.get_by_role("button", name="Word is right").click()
    expect(page.locator(".doubtful")).to_have_count(0)
    page.get_by_role("button", name="Speakers").click()
    expect(page.get_by_label("Name of Speaker 3")).to_be_in_viewport()


def test_page_follows_commands_and_refuses_only_a_conflicting_correction(builder, open_review):
    page = open_review(builder.id)
    press_keys(page, "Enter", *"They")
    assert run_cli("sessions", "remove", builder.id, 8).returncode == 0
    press_keys(page, "Enter")
    wait_for_lines(page, "They sell see shells.", "Really? Yes.", "Stop that now!")
    press_keys(page, "Enter", *"You")
    assert run_cli("sessions", "split", builder.id, 3, 2).returncode == 0
    press_keys(page, "Enter")
    expect(page.locator("#status")).to_contain_text("Not saved")
    expect(page.get_by_label("Words", exact=True)).to_have_value("You sell see shells.")
    press_keys(page, "Escape")
    wait_for_lines(page, "They sell", "see shells.", "Really? Yes.", "Stop that now!")


def test_long_session_renders_only_the_chunks_near_the_selection(open_review):
    builder = build_long_session(120)
    builder.events.pop()
    page = open_review(builder.add_turn("s1", "Crème brûlée, at last.").save_log().stem)
    press_keys(page, "/", *"creme BRULEE", "Enter")
    expect(page.get_by_text("Crème")).to_be_in_viewport()
    assert page.locator(".entry").count() < 300


def test_sessions_view_searches_exports_deletes_and_stays_current(builder, fake_daemon, open_page):
    page = open_page(fake_daemon.addresses.dashboard + "#sessions")
    items = page.locator("#sessions li")
    expect(items).to_have_count(2)
    expect(items.first.get_by_role("button", name="Delete")).to_be_disabled()
    SessionBuilder(MARKUP, start_time=1.1e9).add_speaker("s1", MARKUP).end_session().save_log()
    expect(items).to_have_count(3)
    assert page.locator("#sessions img").count() == 0 and find_accessibility_violations(page) == []
    page.get_by_label("Search sessions").fill('"see shells"')
    expect(items).to_have_count(1)
    items.get_by_text("Export").click()
    with page.expect_download() as download:
        items.get_by_role("link", name="srt").click()
    assert download.value.suggested_filename == f"{builder.id}.srt"
    assert "We sell see shells." in download.value.path().read_text()
    for link_name in ("Review", "Report"):
        with page.context.expect_page() as popup:
            items.get_by_role("link", name=link_name).click()
        expect(popup.value.locator("#transcript")).to_contain_text(re.compile("Stop that now!"))
        popup.value.close()
    page.once("dialog", lambda dialog: dialog.accept())
    items.get_by_role("button", name="Delete").click()
    expect(page.locator("#sessions")).to_contain_text("No session matches.")
    assert builder.id not in [summary.id for summary in session_store.list_sessions()]
