"""Kills a daemon at random times. It forks to load the models only once, so it runs as its own process."""

import itertools
import os
import random
import signal
import sys
import time

import numpy as np
import zmq

from moodprint.audio.file_reader import read_audio
from moodprint.events import decode
from moodprint.pipeline.model_bundle import ModelBundle
from moodprint.publish.service import Service
from moodprint.sessions.session_log import get_log_path, read_log
from moodprint.settings import Settings
from tests.support.fixtures import UnpacedSource, find_running_daemon, wait_until

KILL_COUNT = 20


def run_and_kill_daemon(settings, model_bundle, blocks, delay_seconds):
    """Kill a daemon `delay_seconds` after its first turn, check its log, and return its turn count."""
    if not (child_pid := os.fork()):
        try:
            source = UnpacedSource(itertools.cycle(blocks))
            with Service(settings, source, model_bundle=model_bundle) as service:
                service.run()
        finally:
            os._exit(1)
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        try:
            subscriber.subscribe(b"turn")
            subscriber.connect(wait_until(find_running_daemon, interval_seconds=0.005).zmq)
            assert subscriber.poll(60_000)
            time.sleep(delay_seconds)
        finally:
            os.kill(child_pid, signal.SIGKILL)
            os.waitpid(child_pid, 0)
        published_turns = [
            decode(subscriber.recv_multipart()[1]) for _ in iter(lambda: subscriber.poll(10), 0)
        ]
    logged_events = list(read_log(get_log_path(published_turns[0].session)))
    assert all(turn in logged_events for turn in published_turns)
    assert logged_events[-1].type != "session.end"
    assert not find_running_daemon()
    return len(published_turns)


if __name__ == "__main__":
    rng, settings = random.Random(0), Settings(port=0, caption_model="base")
    blocks = np.split(np.pad(read_audio(sys.argv[1])[:24_000], (0, 16_000)), 5)
    model_bundle = ModelBundle(settings)
    # A third of the delays are 0, which would expose a log that is written after publication.
    delays = [max(0.0, rng.uniform(-0.05, 0.1)) for _ in range(KILL_COUNT)]
    print(sum(run_and_kill_daemon(settings, model_bundle, blocks, delay) for delay in delays))
