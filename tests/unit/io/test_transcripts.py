from dataclasses import astuple

import pytest

from moodprint.errors import MoodprintError
from moodprint.io.transcripts.reader import MAX_FILE_BYTES, read_transcripts

FIRST, SECOND, THIRD = "Here is the thing: we meet at 10:30.", "See https://example.org, please.", "Fine."
EXPECTED_TURNS = [("Ann", FIRST), ("Dr. José van Dyk", SECOND), ("Ann", THIRD)]
EXPECTED_STARTS = [1, 65, 3601.5]


def read_turns(tmp_path, content, name="transcript.txt"):
    (tmp_path / name).write_bytes(content.encode())
    [transcript] = read_transcripts(tmp_path / name)
    return transcript.turns


def format_turns(pattern, header=""):
    times = ["0:01", "01:05", "1:00:01.5"]
    turns = (
        pattern.format(name=name, text=text, time=time, number=number)
        for number, ((name, text), time) in enumerate(zip(EXPECTED_TURNS, times, strict=True), 1)
    )
    return header + "".join(turns)


@pytest.mark.parametrize(
    "content",
    [
        format_turns("{name}: {text}\n"),
        format_turns(
            "  {name} :{text}\r\n\r\n",
            "\ufeffWeekly call\r\nDate: 4 January\r\nAttendees: Ann, José\r\n\r\n",
        ),
        format_turns("{name}：\u00a0{text}\r"),
        format_turns("**{name}:** {text}\n\n", "# Minutes: week 1\n"),
        format_turns("- **{name}**: {text}\n"),
        format_turns("{number}. {name} (smiling): {text}\n", "```\n") + "```\n",
        format_turns("{name}:\n{text}\n\n"),
        format_turns("{name}:\t{text}\n").replace("Ann:\tFine", "ANN:\tFine").replace("é", "e\u0301"),
        format_turns("{name}: {text}\n").replace(" meet ", "\nmeet\n").replace("Ann: Here", "Ann:\nHere"),
        format_turns('"{name}","{text}"\n', "Name,Utterance\n"),
        format_turns("4 Jan 9:00, {name}, {text}\n", "time, speaker, text\n"),
        format_turns("\x1b[1m{name}\x1b[0m: {text}\n"),
    ],
)
def test_script_variants_give_same_turns(tmp_path, content):
    assert [(turn.speaker, turn.text) for turn in read_turns(tmp_path, content)] == EXPECTED_TURNS


@pytest.mark.parametrize(
    "content",
    [
        format_turns("[{time}] {name}: {text}\n"),
        format_turns("{time} - {name}: {text}\n"),
        format_turns("{name} ({time}): {text}\n"),
        format_turns("{name}  {time}\n{text}\n\n"),
        format_turns("{time}\n{name}: {text}\n"),
        format_turns("{number}\n{time} --> 2:00:00.000\n{name}: {text}\n\n"),
        format_turns("{name}: [{time}] {text}\n"),
        format_turns("[{time} --> 2:00:00] [{name}]: {text}\n"),
        format_turns("{time};{name};{text}\n", "Start time;Speaker;Text\n"),
        format_turns("{name}\t{time}\t{text}\n", "Who\tTimestamp\tMessage\n"),
    ],
)
def test_time_variants_give_same_starts(tmp_path, content):
    turns = read_turns(tmp_path, content)
    assert [(turn.speaker, turn.text) for turn in turns] == EXPECTED_TURNS
    assert [turn.start for turn in turns] == EXPECTED_STARTS


def test_late_first_time_is_kept_and_continues_past_midnight(tmp_path):
    turns = read_turns(tmp_path, "[23:59:50] Ann: Nearly.\n[00:00:05] Ben: Happy new year!\n")
    assert [turn.start for turn in turns] == [86_390, 86_405]


def test_empty_speaker_cell_repeats_previous_speaker(tmp_path):
    turns = read_turns(tmp_path, "speaker,text\nAnn,One\n,'=Two\nBen,\nben,Three\n", "transcript.csv")
    assert [(turn.speaker, turn.text) for turn in turns] == [
        ("Ann", "One"),
        ("Ann", "=Two"),
        ("ben", "Three"),
    ]


def test_line_ending_in_time_is_not_a_label(tmp_path):
    turns = read_turns(tmp_path, "Ann: Shall we meet\nat 10:30\nBen: Yes, on\nMonday 10:30\n")
    assert [turn.text for turn in turns] == ["Shall we meet at 10:30", "Yes, on Monday 10:30"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", " \n", "the file is empty"),
        ("a.txt", "Just some prose.\nAnd more.\n", "no turns found"),
        ("a.csv", "speaker,text\n", "no turns found"),
        ("a.tsv", "start\tend\tspeaker\ttext\n500\t2250\tAnn\tI got the job!\n", "start_ms and end_ms"),
        ("a.csv", "speaker,start,text\nAnn,0,Hello there\nBen,1500,Hi\n", "start_ms and end_ms"),
        ("a.txt", "@Begin\n*CHI:\tI want it .\n%mor:\tpro|I\n", "CHAT is not a supported"),
        ("a.txt", '[\n {"speaker": "Ann", "text": "Hi"}]', "JSON is not a supported"),
        ("a.txt", "[Script Info]\nTitle: x\nDialogue: 0,0:00:01.00", "SubStation Alpha is not"),
        ("a.txt", "*CHI:\tI want it .\n%mor:\tpro|I\n", "CHAT is not a supported"),
        ("a.srt", "1\n00:00:05,000 --> 00:00:03,000\nHello\n", "ends before it starts"),
        ("a.docx", "PK", "word processor format is not a supported"),
        (
            "a.vtt",
            "WEBVTT\n\n00:01.000 --> 00:02.000\nA\n\n00:03 --> 00:04\nB\n",
            "line 6: not a valid VTT cue",
        ),
        ("a.CSV", "Ann,Hello\nBen,Hi\n", "no header row names the columns speaker and text"),
        ("a.csv", "speaker,text\n,Hello\n", "line 2: the first turn has no speaker"),
        ("a.csv", "speaker,text,start,end\nAnn,Hello,5,4\n", r"line 2: end \(4\) is before start \(5\)"),
        ("a.csv", "speaker,text,start\nAnn,Hello,1e300\n", "line 2: .* more than a week"),
    ],
)
def test_error_names_file_and_cause(tmp_path, name, content, cause):
    with pytest.raises(MoodprintError, match=f"{name}.*{cause}"):
        read_turns(tmp_path, content, name)


def test_oversized_file_is_rejected(tmp_path):
    with (tmp_path / "big.txt").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(MoodprintError, match="the limit is 50 MB"):
        read_transcripts(tmp_path / "big.txt")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("notes-and-style.vtt", [("Ann", "Hello", 1, 3), ("Ben", "Hi", 3, 5)]),
        ("tags.srt", [("Ann", "Hello there", 1, 3), ("Ben", "Hi", 3, 5)]),
        ("no-names.srt", [("Speaker 1", "Hello there", 1, 3), ("Speaker 1", "Hi", 3, 5)]),
        (
            "bracketed-names.srt",
            [("SPEAKER_00", "I got the job!", 0.5, 2), ("SPEAKER_01", "That is wonderful.", 2.5, 4)],
        ),
        (
            "time-after-name.txt",
            [("S00", "I got the job!", 1, None), ("S01", "That is wonderful.", 125, None)],
        ),
    ],
)
def test_regression_transcript(data, name, expected):
    [transcript] = read_transcripts(data.parent / "regressions" / name)
    assert list(map(astuple, transcript.turns)) == expected


@pytest.mark.parametrize("header", ["start_ms,end_ms", "Start (ms),End (ms)"])
def test_millisecond_columns(tmp_path, header):
    [turn] = read_turns(tmp_path, f"{header},speaker,text\n500,2250,Ann,Hello\n", "a.csv")
    assert (turn.start, turn.end) == (0.5, 2.25)


@pytest.mark.parametrize(
    "content",
    [
        "WEBVTT\n\n00:01.000 --> 00:03.000\n<v Ann>Hello\nthere</v> <v Ben>Hi &amp; bye</v>\n",
        "Episode 1\r\n\r\n1\r\n00:00:01,000 --> 00:00:03,000\r\n- Ann: Hello\r\nthere\r\n- Ben: Hi & bye\r\n",
    ],
    ids=["vtt", "srt"],
)
def test_cue_with_two_speakers(tmp_path, content):
    assert list(map(astuple, read_turns(tmp_path, content))) == [
        ("Ann", "Hello there", 1, 3),
        ("Ben", "Hi & bye", 1, 3),
    ]


def test_srt_without_cue_numbers_and_colons(tmp_path):
    content = "00:00:01,000 --> 00:00:03,000\n[Ann] Hello\n\n00:00:03,000 --> 00:00:05,000\n[Ben] Hi\n"
    assert list(map(astuple, read_turns(tmp_path, content))) == [("Ann", "Hello", 1, 3), ("Ben", "Hi", 3, 5)]


def test_colon_in_unnamed_subtitles_is_not_a_label(tmp_path):
    texts = ["[Music]", "It is late.", "Look: a ferry.", "Yes."]
    cues = (
        f"{index}\n00:00:0{index},000 --> 00:00:0{index},900\n{text}\n\n"
        for index, text in enumerate(texts, 1)
    )
    turns = read_turns(tmp_path, "".join(cues))
    assert [(turn.speaker, turn.text) for turn in turns] == [("Speaker 1", text) for text in texts[1:]]
