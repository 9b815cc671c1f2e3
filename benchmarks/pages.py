"""Measures event-to-paint latency and memory of the overlay and the dashboard as a session grows.

python -m benchmarks.pages [--turns 1000 10000]

Scripted events pass through the daemon's log and WebSocket to headless Chromium. Latency is measured from
just before an event is published until the first frame that contains it has been painted.
"""

import argparse
import random
import time

import numpy as np
import psutil
from playwright.sync_api import Browser, Page

from benchmarks.harness import isolate_user_directories
from moodprint.emotion.labels import EMOTIONS
from tests.support.browser import launch_chromium, wait_for_condition
from tests.support.fake_daemon import FakeDaemon
from tests.support.fixtures import find_free_port

WORDS = ["we", "should", "really", "talk", "about", "what", "happened", "at", "the", "meeting", "today"]
PROBE_COUNT = 60  # half partials and half turns
BATCH_TURN_COUNT = 50

# A message that is posted during a frame's callbacks is delivered after that frame has been painted.
OBSERVE_PAINT_SCRIPT = """(text) => {
  window.paintTime = new Promise((resolve) => {
    const observer = new MutationObserver((mutations) => {
      const addedNodes = mutations.flatMap((mutation) => [...mutation.addedNodes]);
      if (!addedNodes.some((node) => node.textContent.includes(text))) return;
      observer.disconnect();
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => resolve(Date.now() / 1000);
      requestAnimationFrame(() => port2.postMessage(null));
    });
    observer.observe(document.body, { subtree: true, childList: true });
  });
}"""


def measure_latency(page: Page, daemon: FakeDaemon, text: str, *, is_final: bool = True) -> float:
    """Publish `text` as a turn or a partial, and return the seconds until it is painted."""
    page.evaluate(OBSERVE_PAINT_SCRIPT, text)
    publish_time = time.time()
    if is_final:
        daemon.publish_turn(text, label="happy")
    else:
        daemon.publish_partial(text)
    return page.evaluate("paintTime") - publish_time


def fill_session(page: Page, daemon: FakeDaemon, turn_count: int, rng: random.Random) -> None:
    """Publish turns of four speakers as fast as `page` renders them, until there are `turn_count`."""
    while daemon.turn_count < turn_count:
        for _ in range(BATCH_TURN_COUNT - 1):
            words = rng.choices(WORDS, k=rng.randint(2, 25))
            confidences = [rng.random() ** 0.1 for _ in words]
            daemon.publish_partial(" ".join(words[: len(words) // 2]))
            speaker, label = f"s{rng.randint(1, 4)}", rng.choice(EMOTIONS)
            daemon.publish_turn(" ".join(words), speaker, label, word_confidences=confidences)
        measure_latency(page, daemon, f"Batch end {daemon.turn_count}.")


def sample_latencies(page: Page, daemon: FakeDaemon, rng: random.Random) -> list[float]:
    for state in ("paused", "listening"):  # a pause clears the overlay's queue of unread lines
        daemon.publish_status(state)
        wait_for_condition(page, state)
    latencies = []
    for index in range(PROBE_COUNT):
        time.sleep(rng.uniform(0.1, 0.15))
        latencies.append(measure_latency(page, daemon, f"No. {index}.", is_final=index % 2 == 1))
    return latencies


def measure_memory(browser: Browser, page: Page) -> tuple[float, int, float]:
    """Return the script heap in MB, the node count and the renderer's USS in MB, after garbage collection."""
    cdp_session = page.context.new_cdp_session(page)
    cdp_session.send("HeapProfiler.collectGarbage")
    heap_bytes = cdp_session.send("Runtime.getHeapUsage")["usedSize"]
    node_count = cdp_session.send("Memory.getDOMCounters")["nodes"]
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    renderers = [process for process in processes if process["type"] == "renderer"]
    renderer_pid = max(renderers, key=lambda process: process["cpuTime"])["id"]
    return heap_bytes / 1e6, node_count, psutil.Process(renderer_pid).memory_full_info().uss / 1e6


def measure_load_time(browser: Browser, url: str) -> float:
    """Return the seconds that a second page needs to load and to receive the history."""
    page = browser.new_page()
    start_time = time.monotonic()
    page.goto(url)
    page.wait_for_selector("body[data-condition=listening]")
    elapsed_seconds = time.monotonic() - start_time
    page.close()
    return elapsed_seconds


def benchmark_page(browser: Browser, daemon: FakeDaemon, page_name: str, turn_counts: list[int]) -> None:
    url, rng = getattr(daemon.addresses, page_name), random.Random(0)
    page = browser.new_page(viewport={"width": 1920, "height": 1080})
    page.goto(url)
    wait_for_condition(page, "listening")
    for turn_count in turn_counts:
        fill_session(page, daemon, turn_count, rng)
        median_ms, p95_ms, max_ms = 1000 * np.percentile(sample_latencies(page, daemon, rng), [50, 95, 100])
        heap_mb, node_count, renderer_mb = measure_memory(browser, page)
        print(
            f"| {page_name} | {turn_count:,} | {median_ms:.0f} | {p95_ms:.0f} | {max_ms:.0f} | {heap_mb:.1f} "
            f"| {node_count:,} | {renderer_mb:.0f} | {measure_load_time(browser, url):.2f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, nargs="+", default=[1000, 10_000])
    turn_counts = sorted(parser.parse_args().turns)
    print("| Page | Turns | Median ms | 95th ms | Worst ms | Heap MB | Nodes | Renderer MB | Opens in s |")
    print("|---" * 9 + "|")
    for page_name in ("overlay", "dashboard"):
        with isolate_user_directories(), launch_chromium() as browser:
            daemon = FakeDaemon(find_free_port()).start()
            try:
                benchmark_page(browser, daemon, page_name, turn_counts)
            finally:
                daemon.stop()


if __name__ == "__main__":
    main()
