"""A saved overlay, loaded from disk and as OBS loads it."""

import html
import io
import re
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.browser import CHROMIUM_FLAGS, CHROMIUM_PATH, wait_for_condition
from tests.support.fixtures import run_cli

OBS_DEFAULT_CSS = "body { background-color: rgba(0, 0, 0, 0); margin: 0px auto; overflow: hidden; }"
RELEASE_PAGE_PATH = Path(__file__).parents[2] / "contract/release_0_1_0/captions.html"


@pytest.fixture
def obs_page(browser, tmp_path):
    """A page for which `http://absolute/` serves the files of `tmp_path`, as OBS serves local files."""
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = [*CHROMIUM_FLAGS, f"--host-resolver-rules=MAP absolute 127.0.0.1:{server.server_port}"]
        with closing(browser.browser_type.launch(executable_path=CHROMIUM_PATH, args=flags)) as obs_browser:
            yield obs_browser.new_page()
        server.shutdown()


def test_saved_file_is_private_and_waits_for_the_daemon(unstarted_daemon, open_page, tmp_path):
    path = tmp_path / "my captions.html"
    command = ["overlay", "--port", unstarted_daemon.port, "--save", path, "Theme=Light", "hold=3600&lines=2"]
    assert run_cli(*command).returncode == 0
    assert path.stat().st_mode & 0o077 == 0  # it contains a token
    assert "--force" in run_cli(*command).stderr
    page, requests = wait_for_condition(open_page(path.as_uri()), "disconnected"), []
    page.on("request", lambda request: requests.append(request))
    daemon = unstarted_daemon.start(mask=("darn",))
    wait_for_condition(page, "listening")
    daemon.publish_turn("Late, darn it")
    expect(page.locator(".text")).to_have_text("Late, […] it")
    expect(page.locator("body")).to_have_attribute("data-theme", "light")
    assert not requests  # a local file in OBS can rely on WebSockets only


@pytest.mark.parametrize("release", ["current", "0.1.0"])
def test_saved_file_works_with_the_origin_and_css_of_obs(unstarted_daemon, obs_page, tmp_path, release):
    daemon = unstarted_daemon.start(mask=("darn",), mask_profanity=("english",))
    if release == "current":
        assert run_cli("overlay", "--save", tmp_path / "captions.html", "hold=3600").returncode == 0
    else:
        url = html.escape(f"{daemon.addresses.overlay}&hold=3600")
        content = re.sub('data-address="[^"]*"', f'data-address="{url}"', RELEASE_PAGE_PATH.read_text())
        (tmp_path / "captions.html").write_text(content)
    page = obs_page
    page.goto("http://absolute/captions.html")
    page.add_style_tag(content=OBS_DEFAULT_CSS)
    wait_for_condition(page, "listening")
    assert page.evaluate("origin") == "http://absolute"
    turn = daemon.publish_turn("Late, darn it, shit", word_confidences=[1, 1, 0.1, 1])
    daemon.publish_revision(turn, start=0.1)
    daemon.publish_turn("Next", "s2")
    expect(page.locator(".text")).to_have_text(["Late, […] it, […]", "Next"])
    alpha = Image.open(io.BytesIO(page.screenshot(omit_background=True, animations="disabled"))).getchannel(
        "A"
    )
    left, top, right, bottom = alpha.getbbox()
    assert 0 < left < right < alpha.width
    assert alpha.height / 2 < top < bottom < alpha.height
