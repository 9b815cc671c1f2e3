"""The daemon's latency, CPU and memory, with real speech played into a virtual microphone.

python -m benchmarks.live [start viewer no_viewer idle slow_cpu busy_cores stalled_viewers recovery]
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import cycle, pairwise
from pathlib import Path

import numpy as np
from faster_whisper.vad import VadOptions, get_speech_timestamps

from benchmarks import harness
from moodprint.audio.constants import SAMPLE_RATE, Span
from moodprint_training.data import corpora
from moodprint_training.data.scenes import find_speech_bounds
from tests.support.fixtures import (
    EventCollector,
    VirtualSoundServer,
    connect_stalled_viewer,
    run_cli,
    wait_until,
)

PAUSE_SECONDS = 1.0  # between utterances
MARGIN_SAMPLES = SAMPLE_RATE // 8  # kept on each side of a recording's speech


@dataclass
class Scenario:
    server: VirtualSoundServer
    audio: np.ndarray
    spans: list[Span]  # of each utterance's speech
    data_directory: Path
    daemon_flags: tuple[str, ...]


def find_word_bounds(recording: np.ndarray) -> tuple[int, int]:
    """Return the sample range of the speech: Silero VAD excludes breaths, and energy refines the edges."""
    regions = get_speech_timestamps(recording, VadOptions(speech_pad_ms=0, min_silence_duration_ms=100))
    offset = max(0, regions[0]["start"] - SAMPLE_RATE // 10)
    start, end = find_speech_bounds(recording[offset : regions[-1]["end"]])
    return offset + start, offset + end


def build_speech(data_directory: Path, seconds: float) -> tuple[np.ndarray, list[Span]]:
    """Concatenate shuffled read utterances of under 10 s, with pauses and faint noise."""
    chunks, spans, position = [], [], 0.0
    recordings = [
        recording
        for row in corpora.load_corpus(data_directory, "librispeech_text")
        if len(recording := row.load_audio()) < 10 * SAMPLE_RATE
    ]
    for index in cycle(np.random.default_rng(0).permutation(len(recordings))):
        start, end = find_word_bounds(recordings[index])
        offset = max(0, start - MARGIN_SAMPLES)
        pause = np.zeros(round(PAUSE_SECONDS * SAMPLE_RATE) - 2 * MARGIN_SAMPLES)
        chunks += [recordings[index][offset : end + MARGIN_SAMPLES], pause]
        spans.append((position + (start - offset) / SAMPLE_RATE, position + (end - offset) / SAMPLE_RATE))
        if (position := sum(map(len, chunks)) / SAMPLE_RATE) > seconds:
            break
    audio = np.concatenate(chunks)
    return audio + np.random.default_rng(0).normal(0, 3e-4, len(audio)), spans


def print_result(name: str, value: str) -> None:
    print(f"  {name:<50}{value}", flush=True)


def format_percentiles(durations: list[float]) -> str:
    if not durations:
        return "none"
    median_ms, p95_ms = np.percentile(durations, [50, 95]) * 1000
    return f"median {median_ms:.0f} ms, 95th percentile {p95_ms:.0f} ms (n={len(durations)})"


def measure_duration(operation: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    operation()
    return time.perf_counter() - start_time


def print_cpu_usage(pid: int, player: subprocess.Popen[bytes]) -> None:
    initial_cpu_seconds = harness.get_cpu_seconds(pid)
    elapsed_seconds = measure_duration(player.wait)
    usage = (harness.get_cpu_seconds(pid) - initial_cpu_seconds) / elapsed_seconds
    print_result("CPU, of one core", f"{usage.sum():.2%} (capture process {usage[1]:.2%})")


def measure_with_viewer(scenario: Scenario, stalled_viewer_count: int = 0, cpu_share: float = 1.0) -> None:
    with harness.run_daemon(*scenario.daemon_flags) as daemon, ExitStack() as stack:
        for _ in range(stalled_viewer_count):
            stack.enter_context(connect_stalled_viewer(daemon.addresses.websocket))
        viewer = EventCollector(daemon.addresses.websocket)
        if cpu_share < 1:
            stack.enter_context(harness.limit_cpu_share(daemon.process, cpu_share))
        playback_time, player = harness.start_timed_playback(scenario.server, scenario.audio)
        print_cpu_usage(daemon.process.pid, player)
        rss_mb = [process.memory_info().rss / 1e6 for process in harness.get_process_tree(daemon.process.pid)]
        time.sleep(1 / cpu_share)
    arrivals = [(arrival - playback_time, event) for arrival, event in viewer.wait_until_closed().arrivals]
    session_offset = viewer.get_events("session.start")[0].time - playback_time
    turn_latencies, partial_latencies, partial_intervals = [], [], []
    for start, end in scenario.spans:
        utterance_arrivals = [
            (arrival, event)
            for arrival, event in arrivals
            if event.type in ("turn", "partial")
            and start < session_offset + (event.start + event.end) / 2 + 0.1 < end + PAUSE_SECONDS / 2
        ]
        turn_latencies += [arrival - end for arrival, event in utterance_arrivals if event.type == "turn"][
            -1:
        ]
        partial_times = [
            arrival for arrival, event in utterance_arrivals if event.type == "partial" and event.text
        ]
        partial_latencies += [arrival - start for arrival in partial_times[:1]]
        partial_intervals += [second - first for first, second in pairwise(partial_times)]
    statuses = viewer.get_events("status")
    print_result("Last word to final turn", format_percentiles(turn_latencies))
    print_result("Utterances with a turn", f"{len(turn_latencies)} of {len(scenario.spans)}")
    print_result("First sound to first partial", format_percentiles(partial_latencies))
    print_result("Between partials", format_percentiles(partial_intervals))
    print_result("Audio dropped", f"{sum(status.dropped for status in statuses):.1f} s")
    print_result("Status messages", " | ".join({status.message for status in statuses} - {""}) or "none")
    print_result("Resident memory", f"{sum(rss_mb):.0f} MB (capture process {sum(rss_mb[1:]):.0f} MB)")


def measure_with_busy_cores(scenario: Scenario) -> None:
    with ExitStack() as stack:
        for _ in os.sched_getaffinity(0):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(process.kill)
        measure_with_viewer(scenario)


def measure_without_viewer(scenario: Scenario, audio: np.ndarray | None = None) -> None:
    with harness.run_daemon(*scenario.daemon_flags) as daemon:
        player = scenario.server.play_audio(scenario.audio if audio is None else audio, wait=False)
        print_cpu_usage(daemon.process.pid, player)


def measure_idle(scenario: Scenario) -> None:
    rows = corpora.load_corpus(scenario.data_directory, "backgrounds", "test")
    noises = [row.load_audio() for row in rows if row.label == "noise"]
    sample_count = len(scenario.audio) // 2 // len(noises)
    audio = np.concatenate([np.resize(noise, sample_count) * 0.02 / noise.std() for noise in noises])
    measure_without_viewer(scenario, audio)


def measure_start(scenario: Scenario) -> None:
    ready_durations = []
    for _ in range(3):
        start_time = time.perf_counter()
        with harness.run_daemon(*scenario.daemon_flags):
            ready_durations.append(time.perf_counter() - start_time)
    print_result("Ready, from a warm cache", f"median {np.median(ready_durations):.2f} s")
    with harness.run_daemon(*scenario.daemon_flags):
        for argument in ("--help", "status"):
            durations = [measure_duration(partial(run_cli, argument, check=True)) for _ in range(9)]
            print_result(f"moodprint {argument}", f"median {np.median(durations):.3f} s")


def measure_recovery(scenario: Scenario) -> None:
    server = scenario.server
    failures = {
        "Microphone removed": (server.remove_microphone, server.add_microphone),
        "Sound server restarted": (server.stop, server.start),
        "Sound server stalled": (
            lambda: server.process.send_signal(signal.SIGSTOP),
            lambda: server.process.send_signal(signal.SIGCONT),
        ),
    }
    with harness.run_daemon("--device", "mic", *scenario.daemon_flags) as daemon:

        def wait_for_state(state: str) -> None:
            wait_until(lambda: daemon.get_status().state == state)

        for name, (cause_failure, restore_device) in failures.items():
            durations = []
            for outage_seconds in (0.3, 2.5):
                cause_failure()
                wait_for_state("device_lost")
                time.sleep(outage_seconds)
                restore_device()
                durations.append(measure_duration(partial(wait_for_state, "listening")))
            print_result(f"{name}: listening again after", f"at most {max(durations):.1f} s")
        server.play_audio(scenario.audio, wait=False)
        time.sleep(3)
        server.process.send_signal(signal.SIGSTOP)
        print_result(
            "SIGTERM to exit, in a turn, with a stalled server", f"{measure_duration(daemon.stop):.2f} s"
        )


BENCHMARKS: dict[str, Callable[[Scenario], None]] = {
    "start": measure_start,
    "viewer": measure_with_viewer,
    "no_viewer": measure_without_viewer,
    "idle": measure_idle,
    "slow_cpu": partial(measure_with_viewer, cpu_share=1 / 3),
    "busy_cores": measure_with_busy_cores,
    "stalled_viewers": partial(measure_with_viewer, stalled_viewer_count=99),
    "recovery": measure_recovery,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmarks", nargs="*", choices=list(BENCHMARKS))
    parser.add_argument("--seconds", type=float, default=90, help="duration of speech per benchmark")
    parser.add_argument("--caption-model", default="parakeet")
    parser.add_argument("--data", type=Path, default=corpora.DEFAULT_DATA_DIRECTORY)
    options = parser.parse_args()
    audio, spans = build_speech(options.data, options.seconds)
    for name in options.benchmarks or BENCHMARKS:
        print(name, flush=True)
        with harness.isolate_user_directories(), harness.run_sound_server() as server:
            BENCHMARKS[name](
                Scenario(server, audio, spans, options.data, ("--caption-model", options.caption_model))
            )


if __name__ == "__main__":
    main()
