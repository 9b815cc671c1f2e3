"""Analysing each input file, and writing its sessions to the destination."""

import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from moodprint import batch
from moodprint.audio.byte_source import STDIN
from moodprint.errors import MoodprintError
from moodprint.events import Event, SessionEnd, Turn, encode
from moodprint.io.sanitize import decode_path
from moodprint.sessions.session_log import read_log, save_log
from moodprint.settings import Settings
from moodprint_clients.analysis.inputs import RECORDING_SUFFIXES, TRANSCRIPT_SUFFIXES, find_input_files
from moodprint_clients.analysis.workers import map_in_workers
from moodprint_clients.exports import Format
from moodprint_clients.exports.destination import Destination
from moodprint_clients.exports.naming import build_relative_names
from moodprint_clients.terminal.progress import ProgressBar


@dataclass(frozen=True)
class AnalysisOptions:
    settings: Settings
    is_text: bool = False
    transcript: str | None = None
    track: int | None = None

    def stream_events(self, path: str, progress: batch.ProgressCallback | None = None) -> Iterator[Event]:
        if self.is_text:
            from moodprint.written import stream_text

            yield from stream_text(path, self.settings, progress=progress)
        elif self.transcript:
            from moodprint.reference_transcript import stream_with_transcript

            yield from stream_with_transcript(
                path, self.transcript, self.settings, track=self.track, progress=progress
            )
        else:
            yield from batch.stream(path, self.settings, track=self.track, progress=progress)


class AnalysisRunner:
    """A session is spooled before it is exported, since merges and revisions can follow its turns.

    The spool file has no name, so no transcript remains if the process is killed.
    """

    def __init__(self, options: AnalysisOptions, destination: Destination, *, save: bool) -> None:
        self._options, self._destination, self._should_save = options, destination, save
        # Events need no resolving, so a program that reads standard output gets each one immediately.
        self._is_streaming = destination.format is Format.JSONL and destination.path is None
        self._progress_bar = ProgressBar()
        self._has_failure = False

    def analyze_files(self, arguments: list[str], job_count: int, *, skip_existing: bool) -> bool:
        """Return whether every file and every segment was analysed."""
        paths = self._plan_inputs(arguments, skip_existing)
        job_count = min(job_count, len(paths))
        with self._destination.open_outputs(), self._progress_bar as progress_bar:
            if job_count > 1 and not self._options.is_text and all(map(_is_readable_by_workers, paths)):
                progress_bar.start_task(f"{len(paths)} files")
                progress_bar.update_progress(0, len(paths))
                with map_in_workers(self._options.stream_events, paths, job_count) as event_streams:
                    for number, (path, events) in enumerate(zip(paths, event_streams, strict=True), 1):
                        self._process_events(path, events)
                        progress_bar.update_progress(number, len(paths))
            else:
                for number, path in enumerate(paths, 1):
                    progress_bar.start_task(
                        Path(path).name + f" ({number} of {len(paths)})" * (len(paths) > 1)
                    )
                    self._process_events(
                        path, self._options.stream_events(path, progress_bar.update_progress)
                    )
        return not self._has_failure

    def _plan_inputs(self, arguments: list[str], skip_existing: bool) -> list[str]:
        suffixes = TRANSCRIPT_SUFFIXES if self._options.is_text else RECORDING_SUFFIXES
        inputs = find_input_files(arguments, suffixes, self._destination.path)
        transcript = self._options.transcript
        if transcript and len(inputs.paths) > 1:
            raise MoodprintError(f"--transcript applies to one recording, not to {len(inputs.paths)}")
        if inputs.ignored_suffixes:
            counts = ", ".join(f"{count} {suffix}" for suffix, count in inputs.ignored_suffixes.most_common())
            self._progress_bar.print_message(f"moodprint: ignoring other files in the directory: {counts}")
        names = build_relative_names([path for path in inputs.paths if path != STDIN], inputs.directories)
        paths = self._destination.plan_outputs(
            {path: names.get(path, Path("stdin")) for path in inputs.paths},
            [decode_path(path if self._options.is_text else os.path.abspath(path)) for path in inputs.paths],  # noqa: PTH100
            other_inputs=[transcript] if transcript else [],
            skip_existing=skip_existing,
        )
        if not paths:
            self._progress_bar.print_message("moodprint: every file has an output already")
        return paths

    def _process_events(self, path: str, events: Iterator[Event]) -> None:
        has_turns = False
        with tempfile.TemporaryFile(buffering=0) as spool_file:
            for event in self._report_errors(path, events):
                line = encode(event) + b"\n"
                if self._is_streaming:
                    self._progress_bar.hide_for_stdout()
                    sys.stdout.buffer.write(line)
                    sys.stdout.buffer.flush()
                _write_spool(spool_file, line)
                has_turns |= isinstance(event, Turn)
                if isinstance(event, SessionEnd):
                    self._finish_session(path, Path(f"/proc/self/fd/{spool_file.fileno()}"), event, has_turns)
                    spool_file.truncate(spool_file.seek(0))
        self._destination.finish_input()

    def _report_errors(self, path: str, events: Iterator[Event]) -> Iterator[Event]:
        """Yield `events`. An error in the analysis fails only this file, unlike an error in the output."""
        try:
            yield from events
        except Exception as error:
            message = batch.describe_error(path, error)
            if (
                not self._options.is_text
                and Path(path).suffix.lower() in TRANSCRIPT_SUFFIXES
                and Path(path).is_file()
            ):
                message += "; a transcript needs `analyze --text`"
            self._has_failure = True
            self._progress_bar.print_message(f"moodprint: {message}")

    def _finish_session(self, path: str, log_path: Path, end: SessionEnd, has_turns: bool) -> None:
        has_failed = batch.has_failed_segments(end)
        self._has_failure |= has_failed
        if has_turns or not has_failed:
            output_path = self._destination.get_output_path(path)
            incomplete_path = output_path and batch.get_incomplete_path(output_path)
            if self._should_save:
                self._progress_bar.print_message(
                    f"{path}: saved as session {save_log(read_log(log_path)).stem}"
                )
            if not self._is_streaming:
                self._progress_bar.hide_for_stdout()
                self._destination.write_session(path, log_path, incomplete_path if has_failed else None)
            if incomplete_path and not has_failed:
                incomplete_path.unlink(missing_ok=True)
        if problem := batch.describe_problem(path, end):
            self._progress_bar.print_message(f"moodprint: {problem}")


def _write_spool(spool_file: IO[bytes], content: bytes) -> None:
    try:
        while content:
            content = content[spool_file.write(content) :]
    except OSError as error:
        raise MoodprintError(f"cannot write in {tempfile.gettempdir()}: {error.strerror}") from error


def _is_readable_by_workers(path: str) -> bool:
    """Standard input and the pipes of `<(command)` belong to this process."""
    return path != STDIN and not path.startswith(("/dev/", "/proc/"))
