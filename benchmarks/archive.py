"""Time and memory of analysing files and exporting logs, through the command line and from Python.

python -m benchmarks.archive [length] [jobs] [python] [exports] [text] [sessions] [--minutes 60] [--files 4]

The recordings are the calls and meetings of the data directory, as MP3, repeated to length. The logs are
synthetic.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.harness import isolate_user_directories
from moodprint.audio.constants import SAMPLE_RATE
from moodprint.audio.file_reader import read_audio
from moodprint.paths import get_sessions_directory
from moodprint_clients.exports import Format
from moodprint_training.data import corpora
from tests.support.fixtures import MOODPRINT
from tests.support.logs import build_long_session
from tests.support.media import write_media

MAX_ENCODED_MINUTES = 10
SESSION_COUNT = 10_000
EPISODE_PATH = Path(__file__).parents[1] / "tests/support/episode.txt"
THREAD_LIMIT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def measure_command(title: str, *arguments: object, program: list[str] = MOODPRINT) -> float:
    """Print a table row, and return the wall-clock seconds. Memory is the peak RSS of the main process."""
    environment = {name: value for name, value in os.environ.items() if name not in THREAD_LIMIT_VARIABLES}
    start_usage, start_time, peak_kib = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), 0
    process = subprocess.Popen([*program, *map(str, arguments)], stdout=subprocess.DEVNULL, env=environment)
    while process.returncode is None:
        # Not ru_maxrss, which a child inherits from this process.
        if match := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            peak_kib = int(match[1])
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(0.01, min(0.25, (time.perf_counter() - start_time) / 50)))
    wall_seconds, end_usage = time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN)
    if process.returncode:
        sys.exit(f"{title} failed with exit status {process.returncode}")
    cpu_seconds = end_usage.ru_utime + end_usage.ru_stime - start_usage.ru_utime - start_usage.ru_stime
    print(f"| {title} | {wall_seconds:.2f} | {cpu_seconds:.2f} | {peak_kib * 1024 / 1e6:.0f} |", flush=True)
    return wall_seconds


def create_recording(options: argparse.Namespace, name: str, minutes: float) -> Path:
    """MP3 frames can be concatenated, so a longer file repeats the first `MAX_ENCODED_MINUTES`."""
    encoded_minutes = min(minutes, MAX_ENCODED_MINUTES)
    encoded_path = options.directory / f"{encoded_minutes}.encoded.mp3"
    if not encoded_path.exists():
        paths = sorted((options.data / "conversations").glob("*.opus"), key=lambda path: path.stem[::-1])
        samples = np.resize(
            np.concatenate(list(map(read_audio, paths))), round(60 * encoded_minutes * SAMPLE_RATE)
        )
        write_media(encoded_path, samples, "libmp3lame", 44_100, write_xing="0", id3v2_version="0")
    path = options.directory / f"{name}.mp3"
    with path.open("wb") as file:
        for _ in range(round(minutes / encoded_minutes)):
            file.write(encoded_path.read_bytes())
    return path


def measure_length(options: argparse.Namespace) -> None:
    for minutes in (0.1, options.minutes / 10, options.minutes):
        measure_command(
            f"`analyze`, {minutes:g} min", "analyze", create_recording(options, "length", minutes)
        )


def measure_jobs(options: argparse.Namespace) -> None:
    paths = [create_recording(options, f"file{index}", 2) for index in range(options.files)]
    serial_seconds, parallel_seconds = (
        measure_command(
            f"`analyze --jobs {job_count}`, {len(paths)} files of 2 min", "analyze", "-j", job_count, *paths
        )
        for job_count in (1, 2)
    )
    print(f"| Speed-up of two jobs | {serial_seconds / parallel_seconds:.2f} | | |")


def measure_python(options: argparse.Namespace) -> None:
    script = "import sys, moodprint\nfor _ in range(int(sys.argv[2])): moodprint.analyze(sys.argv[1])"
    for title, minutes, call_count in [("6 s, 10 calls", 0.1, 10), ("1 min", 1, 1)]:
        path = create_recording(options, "python", minutes)
        measure_command(
            f"`moodprint.analyze`, {title}", path, call_count, program=[sys.executable, "-c", script]
        )


def measure_exports(options: argparse.Namespace) -> None:
    for minutes in (48, 480):
        log_path = build_long_session(minutes).save_log(options.directory / "session.jsonl")
        for format in Format:
            measure_command(f"`export -f {format}`, {minutes} min", "export", log_path, "-f", format)


def measure_text(options: argparse.Namespace) -> None:
    lines = [line for line in EPISODE_PATH.read_text().splitlines(keepends=True) if ": " in line]
    for repeat_count in (1, 100):
        (path := options.directory / "transcript.txt").write_text("".join(lines) * repeat_count)
        measure_command(f"`analyze --text`, {len(lines) * repeat_count:,} turns", "analyze", "--text", path)


def measure_sessions(options: argparse.Namespace) -> None:
    builder = build_long_session(5, start_time=time.time()).add_speaker("s1", "Ann")
    content = builder.save_log(options.directory / "session.jsonl").read_bytes()
    for session_count in (10, SESSION_COUNT):
        for index in range(session_count):
            (get_sessions_directory() / f"{index:08}.jsonl").write_bytes(content)
        for command in ("sessions", "sessions --all", "export last", "report --since 1d -o -"):
            title = f"`{command.removesuffix(' -o -')}`, {session_count:,} sessions of 5 min"
            measure_command(title, *command.split())


def main() -> None:
    functions = (
        measure_length,
        measure_jobs,
        measure_python,
        measure_exports,
        measure_text,
        measure_sessions,
    )
    benchmarks = {function.__name__.removeprefix("measure_"): function for function in functions}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", choices=benchmarks, help="by default, all")
    parser.add_argument("--minutes", type=float, default=60, help="the duration of the longest recording")
    parser.add_argument("--files", type=int, default=4, help="the number of recordings for --jobs")
    parser.add_argument("--data", type=Path, default=corpora.DEFAULT_DATA_DIRECTORY)
    options = parser.parse_args()
    print("| Command | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|")
    with isolate_user_directories(), tempfile.TemporaryDirectory() as directory:
        options.directory = Path(directory)
        for name in options.names or benchmarks:
            benchmarks[name](options)


if __name__ == "__main__":
    main()
