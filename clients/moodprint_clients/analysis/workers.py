"""Analysing recordings in worker processes, for `--jobs`."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial

from moodprint import batch
from moodprint.errors import MoodprintError
from moodprint.events import Event

type EventSource = Callable[[str], Iterator[Event]]

MAX_PENDING_FILES_PER_WORKER = 16  # bounds the results that wait behind a long file


@contextmanager
def map_in_workers(
    stream_events: EventSource, paths: list[str], worker_count: int
) -> Iterator[Iterator[Iterator[Event]]]:
    """Yield the equivalent of `map(stream_events, paths)`. Results travel through pipes, never files."""
    with ProcessPoolExecutor(worker_count, multiprocessing.get_context("spawn"), _initialize_worker) as pool:
        try:
            buffer_size = MAX_PENDING_FILES_PER_WORKER * worker_count
            yield map(
                _replay_events,
                pool.map(partial(_collect_events, stream_events), paths, buffersize=buffer_size),
            )
        except BrokenExecutor:
            raise MoodprintError(
                "a worker was killed, perhaps for lack of memory; try fewer --jobs"
            ) from None
        except BaseException:
            pool.terminate_workers()
            raise


def _initialize_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent terminates its workers
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A parent that receives SIGKILL or SIGHUP cannot terminate its workers."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _collect_events(stream_events: EventSource, path: str) -> list[Event] | MoodprintError:
    try:
        return list(stream_events(path))
    except Exception as error:
        return MoodprintError(batch.describe_error(path, error))


def _replay_events(result: list[Event] | MoodprintError) -> Iterator[Event]:
    if isinstance(result, MoodprintError):
        raise result
    yield from result
