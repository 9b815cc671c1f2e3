"""Writing a session in other formats."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from moodprint.errors import MoodprintError
from moodprint.io.atomic_write import open_atomic
from moodprint.sessions.session_log import read_log_lines
from moodprint.sessions.session_reader import Session
from moodprint.settings import Settings
from moodprint_clients.exports.rttm import RecordingIds, format_rttm

type FileIdentity = tuple[int, int]  # device and inode


class Format(StrEnum):
    TEXT = "text"
    JSONL = "jsonl"
    SRT = "srt"
    VTT = "vtt"
    CSV = "csv"
    SPEAKERS = "speakers"
    WORDS = "words"
    RTTM = "rttm"
    TEXTGRID = "textgrid"
    EAF = "eaf"
    DOCX = "docx"
    MARKERS = "markers"
    HTML = "html"

    @property
    def suffix(self) -> str:
        return _IRREGULAR_SUFFIXES.get(self, f".{self}")

    @property
    def supports_multiple_sessions(self) -> bool:
        return self in (Format.TEXT, Format.JSONL, Format.CSV, Format.SPEAKERS, Format.WORDS, Format.RTTM)


_IRREGULAR_SUFFIXES = {
    Format.TEXT: ".txt",
    Format.SPEAKERS: ".speakers.csv",
    Format.WORDS: ".words.csv",
    Format.TEXTGRID: ".TextGrid",
    Format.MARKERS: ".markers.txt",
}


def resolve_format(format: Format | None, output_path: Path | None) -> Format:
    """Return `format`, or else the format that the suffix of `output_path` implies."""
    if format or not output_path or not output_path.suffix:
        return format or Format.TEXT
    formats_by_suffix = {format.suffix.lower(): format for format in Format} | {".htm": Format.HTML}
    for suffix in ("".join(output_path.suffixes[-2:]), output_path.suffix):
        if suffix.lower() in formats_by_suffix:
            return formats_by_suffix[suffix.lower()]
    raise MoodprintError(
        f"{output_path}: {output_path.suffix} is not a known format; give --format {'|'.join(Format)}"
    )


def get_file_identities(paths: Iterable[Path | str]) -> set[FileIdentity]:
    """Return the identities of the regular files among `paths`. "-" is standard input."""
    identities = set()
    for path in paths:
        with suppress(OSError, ValueError):
            stat_result = os.fstat(0) if path == "-" else Path(path).stat()
            if stat.S_ISREG(stat_result.st_mode):
                identities.add((stat_result.st_dev, stat_result.st_ino))
    return identities


def check_output_is_not_input(output_path: Path, input_identities: set[FileIdentity]) -> None:
    """This applies with --force as well."""
    if get_file_identities([output_path]) & input_identities:
        raise MoodprintError(f"{output_path} is the input; choose another name for the output")


@contextmanager
def open_output(
    output_path: Path | None, *, force: bool, sources: Iterable[Path | str] = ()
) -> Iterator[BinaryIO]:
    """Open `output_path` atomically, or standard output for None or "-". It must be none of `sources`."""
    is_stdout = output_path is None or str(output_path) == "-"
    check_output_is_not_input(
        output_path if output_path and not is_stdout else Path("/dev/stdout"), get_file_identities(sources)
    )
    if output_path and not is_stdout:
        with open_atomic(output_path, overwrite=force) as file:
            yield file
        return
    try:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise MoodprintError(f"cannot write the output: {error.strerror}") from error


def write_session(
    log_path: Path,
    format: Format,
    file: BinaryIO,
    settings: Settings,
    *,
    first: bool = True,
    plain: bool = False,
    recording_ids: RecordingIds | None = None,
) -> None:
    """Write the session in `log_path` to `file`. Text formats are UTF-8.

    `first` is false if another session precedes it in `file`. `plain` omits names, labels and bursts from
    subtitles. `recording_ids` keeps the RTTM ids of several sessions distinct.
    """
    if format is Format.JSONL:
        lines = read_log_lines(log_path)
        if (first_line := next(lines, None)) is None:
            raise MoodprintError(f"{log_path} is empty")
        file.writelines(line + b"\n" for line in chain([first_line], lines))
    elif format is Format.HTML:
        from moodprint_clients.report import render_report

        file.write(render_report(log_path, settings).encode())
    elif format is Format.DOCX:
        from moodprint_clients.exports.word_document import build_docx

        file.write(build_docx(Session(log_path)))
    else:
        # Excel needs the byte-order mark to read UTF-8.
        if first and format.suffix.endswith(".csv") and file is not sys.stdout.buffer:
            file.write("\ufeff".encode())
        chunks = _format_session(Session(log_path), format, first, plain, recording_ids or RecordingIds([]))
        file.writelines(chunk.encode() for chunk in chunks)


def _format_session(
    session: Session, format: Format, is_first: bool, is_plain: bool, recording_ids: RecordingIds
) -> Iterable[str]:
    """Each format's module is imported on demand, since some of their libraries are slow to load."""
    match format:
        case Format.SRT | Format.VTT:
            from moodprint_clients.exports.subtitles import format_srt, format_vtt

            return (format_srt if format is Format.SRT else format_vtt)(session, is_plain)
        case Format.CSV | Format.WORDS:
            from moodprint_clients.exports.tables import format_entry_table, format_word_table

            return (format_entry_table if format is Format.CSV else format_word_table)(session, is_first)
        case Format.SPEAKERS:
            from moodprint_clients.exports.speaker_table import format_speaker_table

            return format_speaker_table(session, is_first)
        case Format.TEXTGRID | Format.EAF:
            from moodprint_clients.exports.annotations import format_eaf, format_textgrid

            return [(format_eaf if format is Format.EAF else format_textgrid)(session)]
        case Format.MARKERS:
            from moodprint_clients.exports.markers import format_markers

            return format_markers(session)
        case Format.RTTM:
            return format_rttm(session, recording_ids)
        case _:
            from moodprint_clients.exports.text_transcript import format_transcript

            return format_transcript(session, is_first)
