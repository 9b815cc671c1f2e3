import re

import pytest
from playwright.sync_api import expect

from moodprint.publish.commands import Merge, Pause
from tests.support.browser import find_accessibility_violations, wait_for_condition


def press_tab_until_focused(page, locator):
    for _ in range(30):
        page.keyboard.press("Tab")
        if locator.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"{locator} is not reachable with Tab")


@pytest.fixture
def names(fake_daemon, dashboard):
    """Publish a turn of Ann and one of Speaker 2, and return the locator of the transcript's names."""
    fake_daemon.name_speaker("s1", "Ann")
    fake_daemon.publish_turn("One")
    fake_daemon.publish_turn("Two", "s2")
    expect(dashboard.locator(".card")).to_have_count(2)
    return dashboard.locator(".log .name")


def test_pause_name_merge_and_undo_by_keyboard(fake_daemon, dashboard, names):
    keyboard, summaries = dashboard.keyboard, dashboard.locator(".card summary")
    press_tab_until_focused(dashboard, dashboard.get_by_role("button", name="Pause"))
    for condition in ("paused", "listening"):
        keyboard.press("Enter")
        wait_for_condition(dashboard, condition)

    press_tab_until_focused(dashboard, summaries.nth(1))
    keyboard.press("Enter")
    keyboard.press("Tab")
    keyboard.type("Be")
    fake_daemon.publish_turn("Three", "s3")  # a render must keep the typed text
    expect(dashboard.locator(".card")).to_have_count(3)
    keyboard.type("n\n")
    expect(names).to_have_text(["Ann", "Ben", "Speaker 3"])
    expect(summaries.nth(1)).to_be_focused()

    keyboard.press("Enter")
    press_tab_until_focused(dashboard, dashboard.locator("#cards select").nth(1))
    for key in ("ArrowDown", "Tab", "Enter"):
        keyboard.press(key)
    expect(dashboard.locator("dialog button")).to_have_text(["Keep “Ann”", "Keep “Ben”", "Cancel"])
    assert not find_accessibility_violations(dashboard)
    for key in ("Tab", "Enter"):
        keyboard.press(key)
    expect(names).to_have_text(["Ben", "Ben", "Speaker 3"])
    expect(dashboard.locator(".card .title")).to_have_text(
        [re.compile("Ben2 turns"), re.compile("Speaker 31 turn")]
    )
    expect(dashboard.locator("#merge-message")).to_have_text("“Ann” was merged into “Ben”.")
    expect(dashboard.get_by_role("button", name="Undo")).to_be_focused()

    keyboard.press("Enter")
    expect(names).to_have_text(["Ann", "Ben", "Speaker 3"])
    expect(dashboard.locator(".card h3")).to_have_text(["Ann", "Ben", "Speaker 3"])
    expect(dashboard.locator("#cards")).to_be_focused()


def test_double_click_sends_one_command(fake_daemon, dashboard, names):
    card = dashboard.locator(".card").first
    card.locator("summary").click()
    card.locator("select").select_option("s2")
    card.get_by_role("button", name="Merge").dblclick()
    dashboard.get_by_role("button", name="Keep “Ann”").dblclick()
    expect(names).to_have_text(["Ann", "Ann"])
    dashboard.get_by_role("button", name="Pause").dblclick()
    wait_for_condition(dashboard, "paused")
    assert fake_daemon.commands == [Merge("s2", "s1"), Pause()]
    expect(dashboard.locator("#error-banner")).to_be_empty()


def test_duplicate_name_offers_a_merge(fake_daemon, dashboard, names):
    card = dashboard.locator(".card").nth(1)
    card.locator("summary").click()
    for answer, expected_names in [("Cancel", ["Ann", "Speaker 2"]), ("Keep both", ["Ann", "ANN (2)"])]:
        card.get_by_label("Name", exact=True).fill(" ANN")
        dashboard.keyboard.press("Enter")
        dashboard.get_by_role("button", name=answer).click()
        expect(names).to_have_text(expected_names)
    assert len(fake_daemon.commands) == 1
    expect(card.locator("details")).not_to_have_attribute("open", "")
    card.locator("summary").click()
    card.get_by_label("Name", exact=True).fill("Ann")
    dashboard.keyboard.press("Enter")
    dashboard.get_by_role("button", name="Merge them").click()
    expect(names).to_have_text(["Ann", "Ann"])
