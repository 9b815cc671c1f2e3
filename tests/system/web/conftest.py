import pytest

from tests.support.browser import wait_for_condition


@pytest.fixture
def open_overlay(unstarted_daemon, open_page):
    """Return `open_overlay(query, page, **settings)`, which returns a started daemon and the page."""

    def open_overlay(query="", page=None, **settings):
        daemon, page = unstarted_daemon.start(**settings), page or open_page()
        page.emulate_media(reduced_motion="reduce")
        page.goto(f"{daemon.addresses.overlay}&{query}&hold=3600")
        return daemon, wait_for_condition(page, "listening")

    return open_overlay


@pytest.fixture
def dashboard(fake_daemon, open_page):
    return wait_for_condition(open_page(fake_daemon.addresses.dashboard), "listening")
