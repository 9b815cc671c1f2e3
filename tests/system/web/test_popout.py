import pytest
from playwright.sync_api import expect

from tests.support.browser import find_accessibility_violations, open_popout


@pytest.fixture(params=["picture_in_picture", "fallback_window"])
def popout(request, fake_daemon, dashboard):
    if request.param == "fallback_window":
        dashboard.evaluate("Object.defineProperty(window, 'documentPictureInPicture', { value: undefined })")
    fake_daemon.publish_turn("Before")
    popout = open_popout(dashboard)
    is_picture_in_picture = dashboard.evaluate("Boolean(window.documentPictureInPicture?.window)")
    assert is_picture_in_picture == (request.param == "picture_in_picture")
    return popout


def test_popout_shows_captions_and_every_interruption(fake_daemon, dashboard, popout):
    fake_daemon.publish_turn("After")
    fake_daemon.name_speaker("s1", "Ann")
    fake_daemon.publish_partial("Unfinished")
    expect(popout.locator(".line p")).to_have_text(["Before", "After", "Unfinished"])
    expect(popout.locator(".log .name")).to_have_text(["Ann", "Ann"])
    state, header = popout.get_by_role("status"), popout.locator("header")
    expect(state).to_have_text("Listening")
    listening_color = header.evaluate("header => getComputedStyle(header).backgroundColor")

    def assert_warning(title):
        expect(state).to_contain_text(title)
        expect(dashboard.locator("#condition-banner")).to_contain_text(title)
        expect(header).not_to_have_css("background-color", listening_color)
        expect(popout.locator("main")).to_have_css("border-bottom-width", "4px")

    fake_daemon.level = -100.0
    assert_warning("No signal")
    fake_daemon.publish_status("paused")
    assert_warning("Paused")
    fake_daemon.publish_status("device_lost")
    assert_warning("No microphone")
    fake_daemon.stop()
    assert_warning("Disconnected")
    assert not find_accessibility_violations(popout)

    fake_daemon.level = -20.0
    fake_daemon.start(log=False).publish_turn("Back again")
    expect(state).to_have_text("Listening")
    expect(popout.locator(".line p")).to_have_text(["Before", "After", "Back again"])
    expect(popout.locator(".gap")).to_contain_text(["Paused", "No microphone", "stopped"])
    fake_daemon.name_speaker("s1", "Bob")  # the same id, in another session
    expect(popout.locator(".log .name")).to_have_text(["Ann", "Ann", "Bob"])
    expect(dashboard.locator("#logging")).to_have_text("Transcript is not kept")
    expect(dashboard.locator("#level")).to_have_attribute("aria-valuenow", "75")


def test_popout_reopens_at_the_latest_turn_and_closes_with_the_dashboard(fake_daemon, dashboard, popout):
    fake_daemon.publish_partial("Unfinished")
    expect(popout.locator(".partial p")).to_have_text("Unfinished")
    with popout.expect_event("close"):
        popout.evaluate("setTimeout(close)")
    for index in range(120):
        fake_daemon.publish_turn(f"Turn {index}")
    expect(dashboard.locator(".log .text").last).to_have_text("Turn 119")
    popout = open_popout(dashboard)
    expect(popout.locator(".line p")).to_have_text([f"Turn {index}" for index in range(20, 120)])
    expect(popout.locator(".line").last).to_be_in_viewport()
    with popout.expect_event("close"):
        dashboard.reload()
