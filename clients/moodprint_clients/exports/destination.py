"""The output of `analyze` and `export`: standard output, one file, or a directory with a file per input."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from moodprint.errors import MoodprintError
from moodprint.io.atomic_write import check_not_exists
from moodprint.settings import Settings
from moodprint_clients import exports
from moodprint_clients.exports import Format
from moodprint_clients.exports.rttm import RecordingIds


class _EmptyOutput(Exception):
    """Aborts an output without sessions, so that it neither creates nor replaces a file."""


class Destination:
    """Call `plan_outputs`, then `write_session` for each session within `open_outputs`."""

    def __init__(
        self, output: str | None, format: Format | None, settings: Settings, *, force: bool, plain: bool
    ) -> None:
        self.path = Path(output) if output and output != "-" else None
        self.is_directory = bool(output and self.path and (output.endswith(os.sep) or self.path.is_dir()))
        self.format = exports.resolve_format(format, None if self.is_directory else self.path)
        if plain and self.format not in (Format.SRT, Format.VTT):
            raise MoodprintError(f"--plain applies to the formats srt and vtt, not to {self.format}")
        if self.format is Format.DOCX and self.path is None and sys.stdout.isatty():
            raise MoodprintError("docx is a binary format; give -o FILE")
        self._settings, self._force, self._is_plain = settings, force, plain
        self._output_paths: dict[str, Path] = {}
        self._recording_ids = RecordingIds([])
        self._file_stack = ExitStack()
        self._file: BinaryIO | None = None
        self._session_count = 0  # in `_file`

    def plan_outputs(
        self,
        names: Mapping[str, Path],
        sources: Iterable[str],
        *,
        other_inputs: Iterable[str] = (),
        skip_existing: bool = False,
    ) -> list[str]:
        """Return the inputs to process. Raise now for any output that would be refused after the work.

        `names` maps each input's path to its output's relative path without a suffix. `sources` are the
        values of `session.start`. Neither these inputs nor `other_inputs` are ever replaced.
        """
        self._recording_ids = RecordingIds(sources)
        self._input_paths = [*names, *other_inputs]
        if not (self.path and self.is_directory):
            if skip_existing:
                raise MoodprintError("--skip-existing needs a directory: give -o DIRECTORY/")
            if len(names) > 1:
                self._check_multiple_sessions()
            return list(names)
        input_identities = exports.get_file_identities(self._input_paths)
        inputs_by_output: dict[Path, str] = {}
        for input_path, name in names.items():
            output_path = self.path / f"{name}{self.format.suffix}"
            if (other_path := inputs_by_output.setdefault(output_path, input_path)) != input_path:
                raise MoodprintError(f"{other_path} and {input_path} would both be written to {output_path}")
            exports.check_output_is_not_input(output_path, input_identities)
            if not (skip_existing and output_path.is_file()):
                if not self._force:
                    check_not_exists(output_path)
                self._output_paths[input_path] = output_path
        return list(self._output_paths)

    @contextmanager
    def open_outputs(self) -> Iterator[None]:
        with suppress(_EmptyOutput), self._file_stack:
            if not self.is_directory:
                output = exports.open_output(self.path, force=self._force, sources=self._input_paths)
                self._file = self._file_stack.enter_context(output)
            yield
            if not self._session_count:
                raise _EmptyOutput

    def write_session(self, input_path: str, log_path: Path, incomplete_path: Path | None = None) -> None:
        """Write one session of `input_path`. In a directory, `incomplete_path` overrides its output."""
        if self._file is None:
            output_path = incomplete_path or self._output_paths[input_path]
            output = exports.open_output(output_path, force=self._force or bool(incomplete_path))
            self._file, self._session_count = self._file_stack.enter_context(output), 0
        if self._session_count:
            self._check_multiple_sessions(input_path)
        exports.write_session(
            log_path,
            self.format,
            self._file,
            self._settings,
            first=not self._session_count,
            plain=self._is_plain,
            recording_ids=self._recording_ids,
        )
        self._file.flush()
        self._session_count += 1

    def get_output_path(self, input_path: str) -> Path | None:
        """Return the output of `input_path` in the directory, or None if all inputs share one output."""
        return self._output_paths.get(input_path)

    def finish_input(self) -> None:
        """Commit the current input's file, if each input has its own."""
        if self.is_directory:
            self._file = None
            self._file_stack.close()

    def _check_multiple_sessions(self, input_path: str | None = None) -> None:
        if self.format.supports_multiple_sessions:
            return
        advice = f"{input_path} has several" if input_path else "give -o DIRECTORY/ to get a file for each"
        raise MoodprintError(f"one {self.format} file holds one session; {advice}")
