"""Memory growth of one daemon over many hours of many speakers, faster than real time.

python -m benchmarks.soak [--hours 24]
"""

import argparse
import multiprocessing
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from websockets.sync.client import connect

from benchmarks import harness
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.file_reader import read_audio
from moodprint.events import decode
from tests.support.fixtures import UnpacedSource, find_running_daemon, wait_until

CORPUS_NAMES = ("librispeech_voices", "crema_d", "emogator")
REPORT_COUNT = 8  # the turns are divided into this many intervals of equal size


def generate_audio(
    speaker_paths: list[list[Path]], burst_paths: list[Path], hours: float
) -> Iterator[np.ndarray]:
    """Yield 1 s blocks of meetings of 2 to 6 speakers, with breaks that are too short to end the session."""
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 3e-4, 600 * SAMPLE_RATE).astype(np.float32)
    remaining_samples = round(hours * 3600 * SAMPLE_RATE)
    while True:
        speaker_indices = rng.choice(len(speaker_paths), rng.integers(2, 7), replace=False)
        for remaining_turns in reversed(range(rng.integers(20, 80))):
            paths = burst_paths if rng.random() < 0.05 else speaker_paths[rng.choice(speaker_indices)]
            recording = read_audio(paths[rng.integers(len(paths))])[: round(rng.uniform(2, 12) * SAMPLE_RATE)]
            pause_seconds = 0.4 + rng.exponential(1.5) if remaining_turns else rng.uniform(60, 580)
            for audio in (recording, noise[: round(pause_seconds * SAMPLE_RATE)]):
                for offset in range(0, len(audio), SAMPLE_RATE):
                    yield (block := audio[offset : offset + SAMPLE_RATE])
                    if (remaining_samples := remaining_samples - len(block)) <= 0:
                        return


def run_service(
    caption_model: str, speaker_paths: list[list[Path]], burst_paths: list[Path], hours: float
) -> None:
    from moodprint.publish.service import Service
    from moodprint.settings import load_settings
    from moodprint_clients.web.routes import build_routes

    settings = load_settings(port=0, caption_model=caption_model)
    source = UnpacedSource(generate_audio(speaker_paths, burst_paths, hours))
    with Service(settings, source, build_routes(settings)) as service:
        service.run()


def main() -> None:
    from moodprint_training.data import corpora, scenes

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--caption-model", default="parakeet")
    parser.add_argument("--data", type=Path, default=corpora.DEFAULT_DATA_DIRECTORY)
    options = parser.parse_args()
    read_rows, acted_rows, burst_rows = (corpora.load_corpus(options.data, name) for name in CORPUS_NAMES)
    rows_by_speaker = scenes.group_by_speaker([*read_rows, *acted_rows])
    speaker_paths = [[row.path for row in rows] for rows in rows_by_speaker.values()]
    arguments = (options.caption_model, speaker_paths, [row.path for row in burst_rows[::40]], options.hours)
    event_counts: Counter[str] = Counter()
    rss_mb = []  # at each turn
    with harness.isolate_user_directories():
        start_time = time.monotonic()
        process = multiprocessing.get_context("spawn").Process(
            target=run_service, args=arguments, daemon=True
        )
        process.start()
        daemon = psutil.Process(process.pid)
        with connect(wait_until(find_running_daemon).websocket + "&partials=0", proxy=None) as websocket:
            for event in map(decode, websocket):
                event_counts[event.type] += 1
                if event.type == "turn":
                    rss_mb.append(daemon.memory_info().rss / 1e6)
                    if len(rss_mb) % 100 == 0:
                        print(
                            f"{event.end / 3600:.2f} h, {len(rss_mb)} turns: {rss_mb[-1]:.1f} MB", flush=True
                        )
        process.join()
    assert process.exitcode == 0, process.exitcode
    assert event_counts["session.start"] == event_counts["session.end"] == 1, event_counts
    medians = [np.median(interval) for interval in np.array_split(rss_mb, REPORT_COUNT)]
    print(f"{options.hours:g} hours in {time.monotonic() - start_time:.0f} s: {dict(event_counts)}")
    print("Median resident memory per interval, in MB:", *(f"{median:.1f}" for median in medians))
    print(f"Growth from the first interval to the last: {medians[-1] / medians[0] - 1:+.1%}")
    print(f"Maximum: {max(rss_mb):.1f} MB")


if __name__ == "__main__":
    main()
