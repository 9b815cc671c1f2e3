import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodprint.errors import MoodprintError
from moodprint.io.csv_reader import Row, normalize_keyword, parse_table, read_table

REQUIRED, OPTIONAL = {"file": ["path"], "label": ["emotion"]}, {"start": []}


def read_content(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, REQUIRED, OPTIONAL)


@pytest.mark.parametrize(
    "content",
    [
        'file,label,start\n"a, b.wav",happy,1.5\né.wav,sad,\n',
        "\ufeffFile;Label;Start\r\na, b.wav;happy;1,5\r\né.wav;sad;\r\n;;\r\n",
        "Start (s)\tEMOTION \tnotes\tPath\r1.5\thappy\tx\ta, b.wav\r\tsad\t\te\u0301.wav",
        'My "clips, 2026\n\nsep=,\nfile, label, start,\n"a, b.wav", happy , 0:01.5,\n\n   \né.wav, sad\n',
        '```csv\nfile,label,start\n"a, b.wav",happy,１.５\nfile,label,start\né.wav,sad,\n```\n',
    ],
    ids=["clean", "european excel", "tabs and other names", "typed", "pasted and joined"],
)
def test_saved_variants_give_same_rows(tmp_path, content):
    rows = [
        (row["file"], row["label"], row.parse_seconds("start")) for row in read_content(tmp_path, content)
    ]
    assert rows == [("a, b.wav", "happy", 1.5), ("é.wav", "sad", None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "the file is empty"),
        ("a.wav,happy\n", "no header row names the columns file, label"),
        ("file,label\né,sad".encode("cp1252"), "not UTF-8"),
        ("file,label\na,sad".encode("utf-16"), "not UTF-8"),
        ("Title\nfile,label\na,sad\nb, c,sad\n", "line 4: more cells than the header"),
        ('file,label\n"a,sad\nb,sad\nc,sad\n', "line 2: a quotation mark opens"),
        ('file,label\na,"sad\nb,"happy"\n', "line 2: a quotation mark opens"),
    ],
)
def test_malformed_table_error_names_cause(tmp_path, content, cause):
    with pytest.raises(MoodprintError, match=cause):
        read_content(tmp_path, content)


@pytest.mark.parametrize("cell", ["n/a", "nan", "inf", "#DIV/0!", "-1", "1:2:3:4", "1,234.5"])
def test_invalid_time_error_names_line(cell):
    with pytest.raises(MoodprintError, match=r"t\.csv, line 7: start is"):
        Row("t.csv", 7, {"start": cell}).parse_seconds("start")


def test_time_and_keyword_normalization():
    assert Row("t.csv", 2, {"start": "1:02:03,5"}).parse_seconds("start") == 3723.5
    assert normalize_keyword(" Ｈappy. ") == "happy"


@settings(derandomize=True)
@given(st.lists(st.tuples(st.text(' ,;\t"\nx|'), st.text(' ,;\t"\nx|')), max_size=5), st.sampled_from(",;\t"))
def test_csv_writer_round_trip(cells, delimiter):
    rows = [(f"a{file}a", f"b{label}b") for file, label in cells]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows([("file", "label"), *rows])
    assert [(row["file"], row["label"]) for row in parse_table(text.getvalue(), "t", REQUIRED)] == rows
