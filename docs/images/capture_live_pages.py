"""Captures overlay.png and dashboard.png from the daemon as it plays the demo recording.

python -m docs.images.capture_live_pages
"""

import io
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser

import moodprint_clients
from benchmarks.harness import isolate_user_directories, run_daemon
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.file_reader import read_audio
from tests.support.browser import launch_chromium, wait_for_condition

RECORDING_PATH = Path(moodprint_clients.__file__).with_name("demo.opus")
VIDEO_BACKGROUND = "linear-gradient(100deg, #1b2442, #4b5ea8 45%, #d9a58f 80%, #fbe9cf)"
POLL_INTERVAL_MS = 200
END_MARGIN_SECONDS = 5
# The overlay's screenshot is of the moment at which it shows the most elements.
CONTENT_SCORE_SCRIPT = """[...document.querySelectorAll(".row:not([data-queued])")]
  .filter((row) => row.style.getPropertyValue("--skipped-lines") === "0")
  .reduce((sum, row) => sum + 2 + row.querySelectorAll(".badge, em, .doubtful").length, 0)"""


def save_image(file_name: str, png: bytes) -> None:
    Image.open(io.BytesIO(png)).save(Path(__file__).with_name(file_name), optimize=True)


def capture_live_pages(browser: Browser) -> None:
    duration_seconds = len(read_audio(RECORDING_PATH)) / SAMPLE_RATE + END_MARGIN_SECONDS
    with run_daemon("--input", str(RECORDING_PATH), "--stay") as daemon:
        overlay = browser.new_page(viewport={"width": 1200, "height": 220})
        overlay.goto(f"{daemon.addresses.overlay}&size=28&position=middle")
        overlay.add_style_tag(content=f"html {{ background: {VIDEO_BACKGROUND} }}")
        wait_for_condition(overlay, "listening")
        dashboard = browser.new_page(viewport={"width": 1200, "height": 680}, color_scheme="dark")
        dashboard.goto(daemon.addresses.dashboard)
        best_score, turn_count = 0, 0
        for _ in range(int(1000 * duration_seconds / POLL_INTERVAL_MS)):
            overlay.wait_for_timeout(POLL_INTERVAL_MS)
            if (score := overlay.evaluate(CONTENT_SCORE_SCRIPT)) > best_score:
                best_score = score
                save_image("overlay.png", overlay.screenshot(animations="disabled"))
            has_warning = dashboard.locator("#condition-banner").is_visible()
            if (count := dashboard.locator(".log .turn").count()) > turn_count and not has_warning:
                turn_count = count
                save_image("dashboard.png", dashboard.screenshot())


def main() -> None:
    with isolate_user_directories(), launch_chromium() as browser:
        capture_live_pages(browser)


if __name__ == "__main__":
    main()
