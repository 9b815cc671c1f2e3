"""Fixtures for the fake daemon and the browser. Their imports are deferred, to keep test collection fast."""

import pytest

LOCAL_URL_PREFIXES = ("http://127.0.0.1:", "data:", "file:", "blob:")


@pytest.fixture
def unstarted_daemon():
    from tests.support.fake_daemon import FakeDaemon
    from tests.support.fixtures import find_free_port

    daemon = FakeDaemon(find_free_port())
    yield daemon
    daemon.stop()


@pytest.fixture
def fake_daemon(unstarted_daemon):
    return unstarted_daemon.start()


@pytest.fixture(scope="module")
def browser():
    """One browser per module: while Playwright is open, its thread cannot run asyncio."""
    from tests.support.browser import CHROMIUM_PATH, launch_chromium

    if not CHROMIUM_PATH:
        pytest.skip("no chromium on PATH")
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def open_page(browser):
    """Return `open_page(url)`. The test fails on a script error, a CSP violation or a non-local request."""
    from tests.support.browser import BROWSER_TIMEOUT_MS

    context, errors = browser.new_context(viewport={"width": 1280, "height": 800}), []
    context.set_default_timeout(BROWSER_TIMEOUT_MS)
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
    context.on(
        "request", lambda request: request.url.startswith(LOCAL_URL_PREFIXES) or errors.append(request)
    )

    def open_page(url=None):
        page = context.new_page()
        if url:
            page.goto(url)
        return page

    yield open_page
    context.close()
    assert not errors
