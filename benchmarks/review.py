"""Time of reports, session lists and the review page, on generated logs.

python -m benchmarks.review [report] [sessions] [page] [--hours 8] [--session-count 10000]
"""

import argparse
import os
import resource
import subprocess
import time
from statistics import median

from benchmarks.harness import isolate_user_directories
from moodprint.paths import get_sessions_directory
from tests.support.browser import launch_chromium
from tests.support.fixtures import MOODPRINT
from tests.support.logs import build_long_session
from tests.support.review_server import run_review_server

REPEAT_COUNT = 5
# Resolves to the milliseconds from a key press to the frame after the page reports the correction as saved.
TIME_CORRECTION_SCRIPT = """() => {
  const status = document.getElementById("status");
  status.textContent = "";
  let startMs;
  addEventListener("keydown", (event) => (startMs = event.timeStamp), { capture: true });
  window.latency = new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error("the correction was not reported")), 30_000);
    const stopTimer = () => requestAnimationFrame(() => resolve(performance.now() - startMs));
    new MutationObserver(stopTimer).observe(status, { childList: true });
  });
}"""


def print_row(title: str, seconds: float, cpu_seconds: float | None = None) -> None:
    print(f"| {title} | {seconds:.2f} | {'' if cpu_seconds is None else f'{cpu_seconds:.2f}'} |", flush=True)


def time_command(title: str, *arguments: str) -> None:
    cpu_before, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run([*MOODPRINT, *arguments], stdout=subprocess.DEVNULL, check=True)
    print_row(
        title, time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_before
    )


def benchmark_report(options: argparse.Namespace) -> None:
    path = build_long_session(60 * options.hours).save_log()
    time_command(f"`report`, {options.hours:g} h", "report", str(path), "-o", "-")
    path.unlink()


def benchmark_sessions(options: argparse.Namespace) -> None:
    path = build_long_session(5, start_time=time.time()).add_speaker("s1", "Ann").save_log()
    content = path.read_bytes()
    paths = [get_sessions_directory() / f"{index:08}.jsonl" for index in range(options.session_count - 1)]
    for copy_path in paths:
        copy_path.write_bytes(content)
    os.sync()
    for command in ("sessions", "sessions --search absent", "report --since 1d -o -"):
        title = f"`{command.removesuffix(' -o -')}`, {options.session_count:,} sessions of 5 min"
        time_command(title, *command.split())
    for copy_path in [path, *paths]:
        copy_path.unlink()


def benchmark_page(options: argparse.Namespace) -> None:
    path = build_long_session(60 * options.hours).save_log()
    with launch_chromium() as browser:
        page = browser.new_page()
        start = time.perf_counter()
        with run_review_server(path) as url:
            page.goto(url)
            page.locator(".selected").wait_for()
            print_row(
                f"`review`, {options.hours:g} h: from the command to the transcript",
                time.perf_counter() - start,
            )
            page.wait_for_timeout(2000)  # the models load while the user reads
            for title, keys in {
                "words": ["Enter", "x", "Enter"],
                "speaker": ["3"],
                "emotion": ["e", "3"],
                "split": ["ArrowRight", "s"],
                "undo": ["Control+z"],
            }.items():
                latencies_ms = []
                for _ in range(REPEAT_COUNT):
                    page.get_by_label("Find words").fill("it a")
                    page.keyboard.press("Enter")
                    page.keyboard.press("Escape")
                    page.evaluate(TIME_CORRECTION_SCRIPT)
                    for key in keys:
                        page.keyboard.press(key)
                    latencies_ms.append(page.evaluate("window.latency"))
                    assert page.inner_text("#status").startswith(("Saved", "Undid"))
                print_row(f"Correction shown, median of {REPEAT_COUNT}: {title}", median(latencies_ms) / 1000)
    path.unlink()


def main() -> None:
    benchmarks = {"report": benchmark_report, "sessions": benchmark_sessions, "page": benchmark_page}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", choices=benchmarks, help="by default, all")
    parser.add_argument("--hours", type=float, default=8, help="the length of the long session")
    parser.add_argument("--session-count", type=int, default=10_000)
    options = parser.parse_args()
    print("| Measure | Seconds | CPU seconds |\n|---|---|---|")
    with isolate_user_directories():
        for name in options.names or benchmarks:
            benchmarks[name](options)


if __name__ == "__main__":
    main()
