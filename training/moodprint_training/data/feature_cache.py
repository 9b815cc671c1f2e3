"""A resumable on-disk cache of features, filled by worker processes."""

import hashlib
import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

from moodprint.encoders.parakeet import ParakeetEncoder
from moodprint.encoders.protocol import PARAKEET_ENCODER_ID, WHISPER_ENCODER_ID, FeatureEncoder
from moodprint.encoders.whisper import WhisperEncoder
from moodprint_training.data.corpora import Recording

Arrays = dict[str, NDArray[Any]]
# An extractor is pickled for the workers, so it is a module-level function, a `partial` or a bound method.
Extractor = Callable[[Recording, int, Generator], Arrays]  # (recording, copy_index, rng)
GroupExtractor = Callable[[Sequence[Recording], int, Generator], list[Arrays]]  # one result per recording

MIN_RECORDINGS_PER_WORKER = 100  # fewer do not amortise a worker's start
HEAD_BLOCK_COUNT = 10  # no emotion head reads a later block of Parakeet


class RecordingGroup(NamedTuple):
    """Recordings that are extracted in one call and cached in one file."""

    recordings: Sequence[Recording]
    copy_index: int = 0  # by convention, copy 0 is not augmented


def get_worker_count() -> int:
    """Return OMP_NUM_THREADS if it is set, or else the number of cores."""
    return int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)


@cache
def get_encoder(encoder_id: str = WHISPER_ENCODER_ID, block_count: int = HEAD_BLOCK_COUNT) -> FeatureEncoder:
    """Return the daemon's encoder, loaded once per process. `block_count` applies to Parakeet."""
    if encoder_id == PARAKEET_ENCODER_ID:
        return ParakeetEncoder(block_count=block_count)
    return WhisperEncoder()


def get_cache_directory() -> Path:
    return user_cache_path("moodprint") / "features"


def track_progress(items: Any, description: str, total: int | None = None) -> Iterator[Any]:
    """Iterate over `items` with a progress bar on standard error."""
    return iter(track(items, description, total, console=Console(stderr=True)))


def extract_cached(
    name: str, extractor: Extractor, recordings: Sequence[Recording], copy: int | Sequence[int] = 0
) -> Iterator[Arrays]:
    """Return the features of one copy of each recording, in order, computing only those not yet cached.

    `name` identifies the extractor and its settings: change it when they change.
    """
    copy_indices = copy if isinstance(copy, Sequence) else [copy] * len(recordings)
    groups = [RecordingGroup([r], index) for r, index in zip(recordings, copy_indices, strict=True)]
    return _extract_groups(name, partial(_extract_each, extractor), groups)


def extract_encoded(
    name: str, encoder_id: str, extractor: GroupExtractor, groups: Sequence[RecordingGroup]
) -> Iterator[Arrays]:
    """As `extract_cached`, for groups whose features come from an encoder. Each encoder has its own cache."""
    return _extract_groups(f"{name}/{encoder_id}", extractor, groups)


def stack_features(features: Iterator[Arrays], key: str) -> NDArray[Any]:
    """Return [recordings, ...] from features of one shape."""
    return np.stack([arrays[key] for arrays in features])


def _extract_each(
    extractor: Extractor, recordings: Sequence[Recording], copy_index: int, rng: Generator
) -> list[Arrays]:
    return [extractor(recording, copy_index, rng) for recording in recordings]


def _extract_groups(
    name: str, extractor: GroupExtractor, groups: Sequence[RecordingGroup]
) -> Iterator[Arrays]:
    jobs = [(group, _get_cache_path(name, group)) for group in groups]
    if pending := list({path: (group, path) for group, path in jobs if not path.exists()}.values()):
        for _ in track_progress(_run_jobs(extractor, pending), "Features", len(pending)):
            pass
    return (arrays for _, path in jobs for arrays in _load_group(path))


def _get_cache_path(name: str, group: RecordingGroup) -> Path:
    identity = [
        (r.path, (stat := r.path.stat()).st_size, stat.st_mtime_ns, r.start, r.end) for r in group.recordings
    ]
    digest = hashlib.sha256(repr((identity, group.copy_index)).encode()).hexdigest()
    return get_cache_directory() / name / digest[:2] / f"{digest[2:32]}.npz"


def _load_group(path: Path) -> list[Arrays]:
    results: dict[str, Arrays] = {}
    with np.load(path) as archive:
        for key, values in archive.items():
            recording_index, _, array_name = key.partition("_")
            results.setdefault(recording_index, {})[array_name] = values
    return list(results.values())


Job = tuple[RecordingGroup, Path]
_worker_extractor: GroupExtractor  # set once per worker, so that what it loads is loaded once


def _run_jobs(extractor: GroupExtractor, jobs: list[Job]) -> Iterator[None]:
    recording_count = sum(len(group.recordings) for group, _ in jobs)
    worker_count = min(get_worker_count(), recording_count // MIN_RECORDINGS_PER_WORKER)
    if worker_count <= 1:
        for job in jobs:
            _run_job(job, extractor)
            yield
        return
    context = multiprocessing.get_context("spawn")  # forking a process that has run torch can hang
    with ProcessPoolExecutor(worker_count, context, _initialize_worker, (extractor,)) as executor:
        yield from executor.map(_run_job, jobs, chunksize=max(1, 16 * len(jobs) // recording_count))


def _initialize_worker(extractor: GroupExtractor) -> None:
    global _worker_extractor
    _worker_extractor = extractor
    threadpool_limits(1)


def _run_job(job: Job, extractor: GroupExtractor | None = None) -> None:
    (recordings, copy_index), path = job
    # The seed excludes the directory, so that the copies do not depend on where the data is stored.
    seed = f"{recordings[0].corpus} {recordings[0].path.name} {recordings[0].start} {copy_index}"
    rng = np.random.default_rng(list(hashlib.sha256(os.fsencode(seed)).digest()))
    results = (extractor or _worker_extractor)(recordings, copy_index, rng)
    archive: dict[str, Any] = {
        f"{index}_{name}": values for index, arrays in enumerate(results) for name, values in arrays.items()
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix(f".{os.getpid()}.npz")  # a cache needs no fsync
    np.savez(temporary_path, **archive)
    temporary_path.replace(path)
