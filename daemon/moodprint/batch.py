"""Analysing recordings from Python: one at a time, or an archive on any executor."""

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from moodprint.archive_key import build_log_name, compute_analysis_key, get_custom_model_versions
from moodprint.audio.byte_source import STDIN
from moodprint.audio.constants import Span
from moodprint.audio.file_reader import AudioFile
from moodprint.audio.gain import normalize_gain
from moodprint.blas_threads import iterate_with_blas_limit
from moodprint.errors import MoodprintError
from moodprint.events import Event, SessionEnd, SessionStart, encode
from moodprint.io.atomic_write import open_atomic, write_atomic
from moodprint.io.sanitize import decode_path
from moodprint.settings import Settings
from moodprint.stamp import Stamper
from moodprint_models import ModelError

if TYPE_CHECKING:
    from moodprint.pipeline.model_bundle import ModelBundle

type FilePath = str | os.PathLike[str]
type ProgressCallback = Callable[[float, float | None], None]
"""Receives the seconds processed, and the total seconds if the file states them."""

END_OF_FILE_REASON = "end of file"
"""The `reason` of a `session.end` if all audio was analysed. Any other reason says what was not."""
SEGMENT_FAILURE_PREFIX = "analysis failed for "
INCOMPLETE_SUFFIX = ".incomplete"


class Result(NamedTuple):
    """The outcome for one file of an archive."""

    source: Path
    log: Path | None  # its events as JSON Lines; None if the file failed
    problem: str | None = None  # why the file failed, or which part of it was not analysed
    skipped: bool = False  # the log existed already

    @property
    def failed(self) -> bool:
        """Whether the file or one of its segments failed, so that the next run analyses it again."""
        return self.log is None or self.log.stem.endswith(INCOMPLETE_SUFFIX)


def analyze(path: FilePath, settings: Settings | None = None, **options: Any) -> list[Event]:
    """Return the events of a recording. `options` are those of `stream`, such as `language="en"`.

    Raises `MoodprintError` if the file cannot be read. Warns if a part of it was not analysed.
    """
    events = list(stream(path, settings, **options))
    if problem := describe_problem(path, events[-1]):
        warnings.warn(problem, stacklevel=2)
    return events


def stream(
    path: FilePath,
    settings: Settings | None = None,
    *,
    track: int | None = None,
    model_bundle: ModelBundle | None = None,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> Iterator[Event]:
    """Yield the events of a recording as they are computed, in constant memory.

    `track` is the number of an audio track, from 1. `options` override fields of `settings`.
    """
    settings = apply_options(settings, options)
    return iterate_with_blas_limit(_iter_events(path, settings, track, model_bundle, progress))


def _iter_events(
    path: FilePath,
    settings: Settings,
    track: int | None,
    model_bundle: ModelBundle | None,
    progress: ProgressCallback | None,
) -> Iterator[Event]:
    with open_recording(path, settings, track) as audio:
        from moodprint.pipeline.analyzer import Analyzer  # after the open, so that a bad file fails at once

        model_bundle = model_bundle or get_shared_models(settings)
        lookahead = path != STDIN  # a pipe may deliver audio in real time
        analyzer = Analyzer(settings, channels=audio.channels, model_bundle=model_bundle, lookahead=lookahead)
        stamp = Stamper()
        source = audio.name if path == STDIN else decode_path(os.path.abspath(path))  # noqa: PTH100
        yield stamp(SessionStart(source=source, models=model_bundle.versions))
        for block in normalize_gain(audio.iter_blocks()):
            yield from map(stamp, analyzer.feed(block))
            if progress:
                progress(audio.position, audio.duration)
        yield from map(stamp, analyzer.finish())
        reason = build_end_reason(analyzer.failed_segments, audio.decode_warning)
        yield stamp(SessionEnd(reason=reason, duration=round(audio.position, 3)))


def open_recording(path: FilePath, settings: Settings, track: int | None) -> AudioFile:
    return AudioFile(path, split=settings.channels == "split" or settings.call, track=track)


def build_end_reason(failed_segments: list[Span], warning: str | None) -> str:
    """Return the `reason` of a file's `session.end`."""
    if not failed_segments:
        return warning or END_OF_FILE_REASON
    failure = (
        f"{SEGMENT_FAILURE_PREFIX}{len(failed_segments)} segment{'s' * (len(failed_segments) > 1)} "
        f"({sum(end - start for start, end in failed_segments):.1f} s, from {min(failed_segments)[0]:.1f} s)"
    )
    return f"{failure}; {warning}" if warning else failure


def has_failed_segments(last_event: Event) -> bool:
    return isinstance(last_event, SessionEnd) and last_event.reason.startswith(SEGMENT_FAILURE_PREFIX)


def describe_problem(path: FilePath, last_event: Event) -> str | None:
    """Return one line on the part of a file that was not analysed, or None if all of it was."""
    if isinstance(last_event, SessionEnd) and last_event.reason != END_OF_FILE_REASON:
        return f"{os.fspath(path)}: {last_event.reason}"
    return None


def describe_error(path: FilePath, error: Exception) -> str:
    """Return one line on why a file failed. Raise `error` if every other file would fail as well."""
    if isinstance(error, ModelError | BrokenExecutor | CancelledError):
        raise error
    if isinstance(error, MoodprintError):
        return str(error)
    return f"{os.fspath(path)}: analysis failed with {type(error).__name__}: {error}"


def get_incomplete_path(path: Path) -> Path:
    """Return the path for an output with failed segments, so that `path` does not mark its input as done."""
    return path.with_suffix(INCOMPLETE_SUFFIX + path.suffix)


def analyze_many(
    paths: Iterable[FilePath],
    folder: FilePath,
    settings: Settings | None = None,
    *,
    executor: Executor | None = None,
    done: Callable[[Result], None] | None = None,
    track: int | None = None,
    **options: Any,
) -> list[Result]:
    """Write a log into the directory `folder` for each file that has none, and return results in input order.

    Logs are written atomically, so an interrupted run can be repeated. A failed file stops no other.
    `done` is called with each result. The workers of `executor` must see the files and the directory at the
    same paths; without an executor, the calling thread does the work.
    """
    if isinstance(paths, str | os.PathLike):
        raise TypeError("analyze_many takes a list of files; analyze takes one")
    settings = apply_options(settings, options)
    analysis_key = compute_analysis_key(settings, track)
    sources = [Path(path) for path in paths]
    log_paths = [Path(folder).absolute() / build_log_name(source, analysis_key) for source in sources]
    tasks = {
        log_path: partial(_analyze_to_log, source.absolute(), log_path, settings, track)
        for source, log_path in zip(sources, log_paths, strict=True)
        if not log_path.exists()
    }
    futures: dict[Path, Future[Result]] = {}
    results = []
    try:
        if executor:
            futures.update((log_path, executor.submit(task)) for log_path, task in tasks.items())
        for source, log_path in zip(sources, log_paths, strict=True):
            get_result = futures[log_path].result if log_path in futures else tasks.get(log_path)
            try:
                result = get_result() if get_result else Result(source, log_path, skipped=True)
            except Exception as error:  # includes Dask's KilledWorker, for a file that crashes every worker
                result = Result(source, None, describe_error(source, error))
            results.append(result._replace(source=source))
            if done:
                done(results[-1])
    finally:
        for future in futures.values():
            future.cancel()
    return results


class _SegmentFailure(Exception):
    """Aborts the write of the log that would mark a file as done."""


def _analyze_to_log(source: Path, log_path: Path, settings: Settings, track: int | None) -> Result:
    if log_path.exists():  # Dask repeats a finished task if its worker died before delivering the result
        return Result(source, log_path, skipped=True)
    incomplete_path = get_incomplete_path(log_path)
    try:
        with open_atomic(log_path, overwrite=True) as file:
            for event in stream(source, settings, track=track):
                file.write(encode(event) + b"\n")
            if has_failed_segments(event):
                file.seek(0)
                write_atomic(incomplete_path, file.read())
                raise _SegmentFailure
    except _SegmentFailure:
        return Result(source, incomplete_path, describe_problem(source, event))
    incomplete_path.unlink(missing_ok=True)
    return Result(source, log_path, describe_problem(source, event))


def apply_options(settings: Settings | None, options: dict[str, Any]) -> Settings:
    """Return `settings` with the fields in `options` replaced and validated."""
    values = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in options.items()
    }
    try:
        return msgspec.convert(msgspec.structs.asdict(settings or Settings()) | values, Settings)
    except msgspec.ValidationError as error:
        raise MoodprintError(f"invalid option: {error}") from None


_model_lock = threading.Lock()


def get_shared_models(settings: Settings) -> ModelBundle:
    """Return the models for `settings`. The latest bundle is cached, so a process loads it once."""
    with _model_lock:
        return _load_models(msgspec.json.encode(settings), get_custom_model_versions(settings))


@lru_cache(maxsize=1)
def _load_models(settings_json: bytes, _model_versions: object) -> ModelBundle:
    from moodprint.pipeline.model_bundle import ModelBundle

    try:
        return ModelBundle(msgspec.json.decode(settings_json, type=Settings))
    except MoodprintError as error:  # not caused by one file, so it must stop the whole batch
        raise ModelError(str(error)) from error
