"""Launches the Chromium on PATH without background networking, and has helpers for page tests."""

import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

CHROMIUM_PATH = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
BROWSER_TIMEOUT_MS = 60_000
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def launch_chromium():
    expect.set_options(timeout=BROWSER_TIMEOUT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


def find_accessibility_violations(page):
    """Return the violations that axe-core finds in `page`, including those of contrast."""
    response = Axe().run(page, options={}).response
    violations = response["violations"]
    assert any(rule["id"] == "color-contrast" for rule in response["passes"] + violations)
    return [
        (rule["id"], node["html"], node["failureSummary"]) for rule in violations for node in rule["nodes"]
    ]


def wait_for_condition(page, condition):
    expect(page.locator("body")).to_have_attribute("data-condition", condition)
    return page


def record_text_changes(page):
    """Record every state of the page's text. Return a function that gets the states so far."""
    page.evaluate(
        """() => {
          window.textStates = [];
          new MutationObserver(() => textStates.push(document.body.textContent))
            .observe(document.body, { subtree: true, childList: true });
        }"""
    )
    return lambda: page.evaluate("textStates")


def freeze_clock(page):
    """Stop the page's clock, so that timers fire only when the test advances the returned clock."""
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    return page.clock


def open_popout(page):
    with page.context.expect_page() as popout:
        page.get_by_role("button", name="Pop out captions").click()
    return popout.value
