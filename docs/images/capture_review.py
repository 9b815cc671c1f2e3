"""Captures review.png from the demo recording, and report.png from an invented interview.

python -m docs.images.capture_review
"""

from pathlib import Path

import moodprint_clients
from benchmarks.harness import isolate_user_directories
from moodprint.written import stream_text
from moodprint_clients.report import render_report
from tests.support.browser import launch_chromium
from tests.support.review_server import run_review_server

RECORDING_PATH = Path(moodprint_clients.__file__).with_name("demo.opus")
TRANSCRIPT_PATH = Path(__file__).parents[2] / "tests/support/episode.txt"


def main() -> None:
    with isolate_user_directories(), launch_chromium() as browser:
        page = browser.new_page(viewport={"width": 1200, "height": 1100})
        page.set_content(render_report(stream_text(TRANSCRIPT_PATH)))
        page.screenshot(path=Path(__file__).with_name("report.png"))
        with run_review_server(RECORDING_PATH) as url:
            page = browser.new_page(viewport={"width": 1200, "height": 560})
            page.goto(url)
            page.locator(".turn").nth(2).locator("[data-word-index]").first.click()
            page.locator('.playing[data-word-index="2"]').wait_for()
            page.keyboard.press("Space")
            page.screenshot(path=Path(__file__).with_name("review.png"))


if __name__ == "__main__":
    main()
