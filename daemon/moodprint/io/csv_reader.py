"""Reading CSV tables as users type them and spreadsheets save them."""

import csv
import math
import os
import re
import sys
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from moodprint.errors import MoodprintError

DELIMITERS = ",;\t|"
MAX_HEADER_LINE = 20  # titles and export metadata may precede the header
CODE_FENCE = "```"  # surrounds text that was copied from Markdown

Columns = Mapping[str, Sequence[str]]
"""Each column's name, with its aliases in order of priority."""


def build_line_error(source: str, line_number: int, cause: str) -> MoodprintError:
    return MoodprintError(f"{source}, line {line_number}: {cause}")


@dataclass(frozen=True)
class Row:
    """One row. `row[column]` is the stripped cell, or "" if the table has no such column."""

    source: str
    line_number: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def build_error(self, cause: str) -> MoodprintError:
        return build_line_error(self.source, self.line_number, cause)

    def parse_seconds(self, column: str) -> float | None:
        """Parse seconds, m:ss or h:mm:ss, with a decimal point or comma. Return None for an empty cell."""
        if not self[column]:
            return None
        text = unicodedata.normalize("NFKC", self[column]).replace(",", ".")
        try:
            fields = [float(field) for field in text.split(":", 2)]
        except ValueError:
            fields = [math.nan]
        if not all(0 <= field < math.inf for field in fields):
            raise self.build_error(f"{column} is {self[column]!r}, not a time such as 75.5 or 1:15.5")
        return sum(field * 60**power for power, field in enumerate(reversed(fields)))


def normalize_keyword(keyword: str) -> str:
    """Return a name or label without letter case, character width, extra spaces and trailing punctuation."""
    folded = unicodedata.normalize("NFKC", keyword).casefold()
    return " ".join(folded.replace("_", " ").split()).rstrip(".:")


def read_text(path: str | os.PathLike[str]) -> str:
    """Read a UTF-8 file ("-" is standard input) in NFC, with "\\n" as the line terminator."""
    try:
        with (
            open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False)
            if path == "-"
            else Path(path).open(encoding="utf-8-sig")
        ) as file:
            return unicodedata.normalize("NFC", file.read())
    except OSError as error:
        raise MoodprintError(f"{os.fspath(path)}: {(error.strerror or 'cannot be read').lower()}") from None
    except UnicodeDecodeError:
        raise MoodprintError(
            f'{os.fspath(path)}: not UTF-8 text; save it as "CSV UTF-8", or as plain text in UTF-8'
        ) from None


def read_table(path: str | os.PathLike[str], required: Columns, optional: Columns | None = None) -> list[Row]:
    """Return the non-empty rows of a CSV file with any of `DELIMITERS` and any column order."""
    text = read_text(path)
    if not text.strip():
        raise MoodprintError(f"{os.fspath(path)}: the file is empty")
    if (rows := parse_table(text, os.fspath(path), required, optional)) is None:
        raise MoodprintError(f"{os.fspath(path)}: no header row names the columns {', '.join(required)}")
    return rows


def parse_table(
    text: str, source: str, required: Columns, optional: Columns | None = None, *, free_text_column: str = ""
) -> list[Row] | None:
    """As `read_table`, but return None if there is no header. The header determines the delimiter.

    If `free_text_column` is the last column, its cells may contain the delimiter without quotes.
    """
    column_aliases = {**required, **(optional or {})}
    for header_index, line in enumerate(text.split("\n", MAX_HEADER_LINE)[:MAX_HEADER_LINE]):
        candidates = {delimiter: _find_columns(line, delimiter, column_aliases) for delimiter in DELIMITERS}
        delimiter, column_indices = max(candidates.items(), key=lambda candidate: len(candidate[1]))
        if required.keys() <= column_indices.keys():
            lines = text.split("\n")[header_index:]
            return list(_iter_rows(lines, delimiter, column_indices, source, header_index, free_text_column))
    return None


def _find_columns(line: str, delimiter: str, column_aliases: Columns) -> dict[str, int]:
    """Return the index of each column that `line` names. A unit is part of the name only in an alias."""
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
    full_names = list(map(normalize_keyword, cells))
    known_names = {alias for aliases in column_aliases.values() for alias in aliases}
    names = [name if name in known_names else re.sub(r"\s*[(\[].*[)\]]$", "", name) for name in full_names]
    column_indices = {}
    for column, aliases in column_aliases.items():
        if name := next((name for name in map(normalize_keyword, (column, *aliases)) if name in names), None):
            column_indices[column] = names.index(name)
    return column_indices


def _iter_rows(
    lines: list[str],
    delimiter: str,
    column_indices: dict[str, int],
    source: str,
    header_index: int,
    free_text_column: str,
) -> Iterator[Row]:
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    header = [cell.strip() for cell in next(reader)]
    last_index = len(header) - 1
    line_index = reader.line_num  # of the record's first line
    try:
        for record in reader:
            record_lines = lines[line_index : reader.line_num]
            if column_indices.get(free_text_column) == last_index and any(
                map(str.strip, record[len(header) :])
            ):
                *leading_cells, remainder = record_lines[0].split(delimiter, last_index)
                if len(record_lines) == 1 and '"' not in "".join([*leading_cells, remainder.lstrip()[:1]]):
                    record = [*leading_cells, remainder]
            cells = [cell.strip() for cell in record]
            cells_by_column = {
                column: cells[index] for column, index in column_indices.items() if index < len(cells)
            }
            row = Row(source, header_index + line_index + 1, cells_by_column)
            if len(record_lines) > 1 and not _has_balanced_quotes(record_lines, delimiter):
                raise row.build_error("a quotation mark opens a cell and none closes it")
            if any(cells[len(header) :]):
                raise row.build_error(
                    f"more cells than the header has; quote text that contains {delimiter!r}"
                )
            is_repeated_header = [cell.lstrip("\ufeff") for cell in cells] == header
            if any(row.cells.values()) and not is_repeated_header and not cells[0].startswith(CODE_FENCE):
                yield row
            line_index = reader.line_num
    except csv.Error as error:
        raise build_line_error(source, header_index + line_index + 1, f"not a CSV row ({error})") from None


def _has_balanced_quotes(lines: list[str], delimiter: str) -> bool:
    """Whether a multi-line record is valid. An unbalanced quotation mark consumes the following rows."""
    try:
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True
