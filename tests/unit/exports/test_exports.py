import csv
import html
import io
import re
from itertools import pairwise
from pathlib import Path

import av
import docx
import pandas as pd
import pytest
import regex
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from praatio import textgrid
from pympi import Elan

from moodprint.events import Burst, Revision, Turn
from moodprint.io.transcripts.reader import read_transcripts
from moodprint.sessions.session_reader import Session
from moodprint.settings import Settings
from moodprint_clients import exports
from moodprint_clients.exports import Format
from moodprint_clients.exports.cues import build_cues
from moodprint_clients.exports.rttm import RecordingIds
from tests.support.logs import SessionBuilder, build_long_session, make_emotion


@pytest.fixture
def export_session(tmp_path):
    def export_session(builder, format, **options):
        file = io.BytesIO()
        exports.write_session(
            builder.save_log(tmp_path / "log.jsonl"), Format(format), file, Settings(), **options
        )
        return file if format == "docx" else file.getvalue().decode()

    return export_session


@pytest.fixture
def sample_session():
    """Three ids, of which the last is merged into the first, who is named after that."""
    builder = SessionBuilder("/calls/our talk.wav").add_turn(
        "s1", "We got the grant!", "happy", start=1, seconds=2
    )
    builder.add_burst("s1").add_turn("s2", "When do we start?", start=5, seconds=2)
    builder.add_turn("s3", "I shall miss this place.", "sad", start=3661, seconds=2)
    return builder.add_speaker("s3", "Speaker 3", merged_into="s1").add_speaker("s1", "Zoë Ng").end_session()


def test_text_format(export_session, sample_session):
    assert export_session(sample_session, "text").splitlines() == [
        "/calls/our talk.wav (1:01:04)",
        "",
        "   0:01  Zoë Ng (happy): We got the grant!",
        "           > footprint on Zoë Ng is now happy, intensity 0.6",
        "   0:03  Zoë Ng (happy): [laughs]",
        "   0:05  Speaker 2: When do we start?",
        "1:01:01  Zoë Ng (sad): I shall miss this place.",
        "           > footprint on Zoë Ng is now sad, intensity 0.6",
        "",
        "Footprints (estimates of how each speaker came across, not of what they feel)",
        "  Zoë Ng     sad, intensity 0.6  (2 turns, 0:04)",
        "  Speaker 2  neutral  (1 turn, 0:02)",
    ]


def test_jsonl_equals_log(export_session, sample_session, tmp_path):
    assert export_session(sample_session, "jsonl") == (tmp_path / "log.jsonl").read_text()


def test_rttm_format(export_session, sample_session):
    assert export_session(sample_session, "rttm").splitlines() == [
        "SPEAKER our_talk 1 1.000 2.000 <NA> <NA> Zoë_Ng <NA> <NA>",
        "SPEAKER our_talk 1 5.000 2.000 <NA> <NA> Speaker_2 <NA> <NA>",
        "SPEAKER our_talk 1 3661.000 2.000 <NA> <NA> Zoë_Ng <NA> <NA>",
    ]


def test_csv_format(export_session, sample_session):
    rows = list(csv.DictReader(io.StringIO(export_session(sample_session, "csv").removeprefix("\ufeff"))))
    assert [
        (row["type"], row["speaker"], row["text"], row["kind"], row["emotion"], row["footprint"])
        for row in rows
    ] == [
        ("turn", "Zoë Ng", "We got the grant!", "", "happy", "happy"),
        ("burst", "Zoë Ng", "", "laugh", "happy", ""),
        ("turn", "Speaker 2", "When do we start?", "", "neutral", "neutral"),
        ("turn", "Zoë Ng", "I shall miss this place.", "", "sad", "sad"),
    ]
    assert (rows[3]["start"], rows[3]["valence"][0]) == ("3661.0", "-")  # a negative number stays a number


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "\x00=1"])
def test_csv_has_no_formulas(export_session, text):
    [row] = csv.DictReader(
        io.StringIO(export_session(SessionBuilder(text).add_speaker("s1", text).add_turn("s1", text), "csv"))
    )
    assert {row[column][0] for column in ("source", "speaker", "text")} == {"'"}


def demux_cues(content, format):
    """Return the cues that FFmpeg's demuxer reads."""
    with av.open(io.BytesIO(content.encode()), format={"vtt": "webvtt"}.get(format, format)) as container:
        packets = [packet for packet in container.demux() if packet.size]
        return [
            (packet.pts / 1000, (packet.pts + packet.duration) / 1000, bytes(packet).decode())
            for packet in packets
        ]


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_subtitle_cues(export_session, sample_session, format):
    cues = [
        (start, end, re.sub("<v .*?>", "", text))
        for start, end, text in demux_cues(export_session(sample_session, format), format)
    ]
    assert cues == [
        (1, 3, "Zoë Ng (happy): We got the grant!"),
        (3.2, 4.2, "Zoë Ng (happy): [laughs]"),
        (5, 7, "Speaker 2: When do we start?"),
        (3661, 3663, "Zoë Ng (sad): I shall miss this place."),
    ]


def test_subtitle_markup_is_escaped(export_session):
    text = "<i>a</i> {\\an8} \\N &amp; R&D\n\n9\n00:00:09,000 --> 00:00:10,000"
    builder = SessionBuilder().add_speaker("s1", "<b>\n\nA>").add_turn("s1", text)
    [(_, _, srt)] = demux_cues(export_session(builder, "srt"), "srt")
    assert not re.search(r"[<>{\\]|&amp;", srt) and "R&D" in srt
    [(_, _, vtt)] = demux_cues(export_session(builder, "vtt"), "vtt")
    assert (vtt.count("<"), vtt.count(">")) == (1, 1)
    assert html.unescape(vtt.split(">")[1]).split() == f"<b> A>: {text}".split()


def test_cues_follow_word_times_and_sentences(tmp_path):
    words = (
        "We walked to the harbour and waited for the ferry. It never came, so we went home by train instead."
    )
    starts = [1 + 0.2 * index + 3 * (index >= 10) for index in range(20)]
    builder = (
        SessionBuilder()
        .add_speaker("s1", "Ann")
        .add_turn("s1", words, start=1, seconds=7.2, word_starts=starts)
        .end_session()
    )
    first, second = build_cues(Session(builder.save_log(tmp_path / "log.jsonl")))
    assert first.lines == ["Ann: We walked to the harbour", "and waited for the ferry."]
    assert (first.start, second.start, second.end) == pytest.approx((1, 6, 8.2))
    assert first.end < 5


def test_invalid_word_times_are_ignored(export_session):
    builder = (
        SessionBuilder()
        .add_turn("s1", "Sure, I can help.", start=12, seconds=2, word_starts=[14.0] * 4)
        .end_session()
    )
    assert demux_cues(export_session(builder, "srt"), "srt") == [(12, 14, "Speaker 1: Sure, I can help.")]


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    words=st.lists(
        st.text("ab.,", min_size=1, max_size=14) | st.sampled_from(["x" * 42, "y" * 99, "差" * 50]),
        min_size=1,
        max_size=40,
    ),
    seconds=st.floats(0.3, 40),
    name=st.text("Nn ", min_size=1, max_size=80),
    starts=st.none() | st.lists(st.floats(-1, 45), min_size=40, max_size=40),
)
def test_cues_respect_limits_and_keep_all_words(export_session, words, seconds, name, starts):
    word_starts = sorted(starts[: len(words)]) if starts else []
    builder = (
        SessionBuilder()
        .add_speaker("s1", name)
        .add_turn("s1", " ".join(words), "surprised", seconds, word_starts=word_starts)
        .end_session()
    )
    cues = demux_cues(export_session(builder, "srt"), "srt")
    for start, end, text in cues:
        assert 0 < round(end - start, 3) <= 7
        assert len(text.split("\n")) <= 2 and max(map(len, text.split("\n"))) <= 42
    assert all(before[1] <= after[0] for before, after in pairwise(cues))
    assert "".join("".join(text for *_, text in cues).split()).endswith("".join(words))


def test_channels_are_ordered_by_start(export_session):
    builder = (
        SessionBuilder()
        .add_turn("s2", "Mhm.", start=3, seconds=1, channel=1)
        .add_turn("s1", "A long story.", start=1, seconds=5)
    )
    assert [line.split()[3] for line in export_session(builder, "rttm").splitlines()] == ["1.000", "3.000"]


@pytest.mark.parametrize("format", ["text", "srt", "vtt", "csv", "rttm", "speakers", "words", "markers"])
def test_empty_session(export_session, format):
    lines = export_session(SessionBuilder().end_session(), format).split()
    assert len(lines) == {"text": 6, "vtt": 1, "csv": 1, "speakers": 1, "words": 1}.get(format, 0)


def read_dataframe(content):
    return pd.read_csv(io.StringIO(content))


def get_turns(builder):
    return [event for event in builder.events if isinstance(event, Turn)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("a.b.CSV", "csv"),
        ("a.speakers.csv", "speakers"),
        ("a.textgrid", "textgrid"),
        ("a.markers.txt", "markers"),
        ("a", "text"),
    ],
)
def test_suffix_selects_format(name, expected):
    assert exports.resolve_format(None, Path(name)) == expected


@pytest.mark.parametrize("format", ["text", "srt", "vtt", "csv", "words", "textgrid", "eaf", "html"])
def test_revision_is_applied(export_session, format):
    builder = SessionBuilder().add_turn("s1", "misheard")
    builder.events.append(Revision(seq=99, target=get_turns(builder)[0].seq, source="user", text="corrected"))
    content = export_session(builder, format)
    assert "corrected" in content and "misheard" not in content


def test_rttm_ids_are_distinct(export_session):
    sources = [
        "/study/a/call.wav",
        "/study/b/call.wav",
        "/study/b/call.mp3",
        "/study/b/other.wav",
        "mic",
        "mic",
    ]
    recording_ids = RecordingIds(sources)
    builders = [SessionBuilder(source).add_turn("s1", "Hello") for source in sources]
    ids = [export_session(builder, "rttm", recording_ids=recording_ids).split()[1] for builder in builders]
    assert ids[0].endswith("a_call") and ids[3:5] == ["other", "mic"]
    assert len(set(ids)) == len(sources)


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_plain_subtitles_have_only_words(export_session, sample_session, format):
    assert demux_cues(export_session(sample_session, format, plain=True), format) == [
        (1, 3, "We got the grant!"),
        (5, 7, "When do we start?"),
        (3661, 3663, "I shall miss this place."),
    ]


def test_burst_cue_never_overlaps_speech_cue(export_session):
    builder = (
        SessionBuilder()
        .add_turn("s1", "One two.", start=1, seconds=3)
        .add_turn("s1", "Three.", start=6, seconds=2)
    )
    for start, end in [(1.5, 2.5), (3.5, 6.5)]:
        builder.add_event(Burst(1, start, end, None, "laugh", make_emotion("neutral")))
    assert demux_cues(export_session(builder.end_session(), "srt"), "srt") == [
        (1, 4, "Speaker 1: One two."),
        (4, 6, "[laughs]"),
        (6, 8, "Speaker 1: Three."),
    ]


@pytest.mark.parametrize(
    "word", ["Straßenverkehrsordnungsänderung", "достопримечательностями,", "अंतर्राष्ट्रीयकरणीयताओं"]
)
def test_long_word_is_not_broken(export_session, word):
    builder = SessionBuilder().add_turn("s1", " ".join([word] * 7), seconds=9).end_session()
    cues = demux_cues(export_session(builder, "srt", plain=True), "srt")
    assert " ".join(text for *_, text in cues).split() == [word] * 7


@pytest.mark.parametrize(
    "text", ["ที่นี่เป็นร้านที่ดีที่สุดในเมืองนี้" * 5, "か\u3099っこうへiPhoneを、「もって」いく。" * 9]
)
def test_unspaced_text_breaks_between_graphemes(export_session, text):
    cues = demux_cues(
        export_session(SessionBuilder().add_turn("s1", text, seconds=20).end_session(), "srt", plain=True),
        "srt",
    )
    lines = [line for *_, cue_text in cues for line in cue_text.split("\n")]
    assert "".join(lines) == text and max(map(len, lines)) <= 42
    assert not [line for line in lines if regex.search(r"^[\p{M}、。」]|[เแโใไ「]$", line)]
    assert sum(line.count("iPhone") for line in lines) == text.count("iPhone")


def test_speaker_table(export_session):
    builder = SessionBuilder().add_speaker("s1", "Ann").add_speaker("s2", "Ben")
    builder.add_turn("s1", "one two three four five six", "happy", start=0, seconds=6)
    builder.add_turn("s2", "mhm", start=2, seconds=1, channel=1)  # an overlap
    builder.add_turn("s2", "but wait", "angry", start=5, seconds=3, channel=1)  # an interruption
    builder.add_turn("s1", "yes", start=8.5, seconds=2).add_burst("s1").add_burst("s1", "sigh", "sad")
    table = read_dataframe(export_session(builder.end_session(), "speakers")).set_index("speaker")
    expected = {
        "talk_seconds": [8, 4],
        "talk_share": [0.667, 0.333],
        "turns": [2, 2],
        "words": [7, 3],
        "words_per_minute": [52.5, 45],
        "laughs": [1, 0],
        "bursts": [2, 0],
        "share_happy": [0.75, 0],
        "share_angry": [0, 0.75],
        "footprint": ["happy", "angry"],
        "responses": [1, 1],
        "median_response_gap": [0.5, -1],
        "overlaps": [0, 2],
        "overlap_seconds": [0, 2],
        "interruptions": [0, 1],
    }
    assert table.loc[["Ann", "Ben"], list(expected)].to_dict("list") == expected


def test_speaker_table_has_no_overlap_counts_for_mono(export_session, sample_session):
    table = read_dataframe(export_session(sample_session, "speakers"))
    assert list(table["speaker"]) == ["Zoë Ng", "Speaker 2"]
    assert table[["overlaps", "interruptions"]].isna().all(axis=None)


def test_word_table(export_session):
    builder = SessionBuilder().add_turn(
        "s1", "Hello there", start=1, seconds=2, word_starts=[1, 1.5], word_confidences=[0.9, 0.4]
    )
    table = read_dataframe(export_session(builder.add_turn("s2", "Untimed"), "words"))
    assert table[["word", "start", "end", "confidence"]].fillna(-1).to_numpy().tolist() == [
        ["Hello", 1, 1.5, 0.9],
        ["there", 1.5, 3, 0.4],
        ["Untimed", -1, -1, -1],
    ]


def test_audacity_markers(export_session, sample_session):
    rows = [line.split("\t") for line in export_session(sample_session, "markers").splitlines()]
    assert [(float(start), float(end), label) for start, end, label in rows] == [
        (1, 3, "Turning point, neutral to happy: Zoë Ng"),
        (3.2, 4, "Laugh: Zoë Ng"),
        (3661, 3663, "Turning point, happy to sad: Zoë Ng"),
    ]


def read_tiers(path):
    """Return the intervals of each tier, in seconds."""
    if path.suffix == ".eaf":
        document = Elan.Eaf(path)
        return {
            name: [
                (start / 1000, end / 1000, label)
                for start, end, label in sorted(document.get_annotation_data_for_tier(name))
            ]
            for name in document.get_tier_names()
        }
    return {tier.name: list(map(tuple, tier.entries)) for tier in textgrid.openTextgrid(path, False).tiers}


@pytest.mark.parametrize("format", ["textgrid", "eaf"])
def test_annotation_round_trip(export_session, tmp_path, format):
    builder = SessionBuilder("/calls/a b.wav").add_speaker("s1", 'Zoë "Z"').add_speaker("s2", 'Zoë "Z"')
    builder.add_turn("s1", '"Hi" <b>&\x01', "happy", start=1, seconds=2, word_starts=[1, 2]).add_burst("s1")
    builder.add_turn("s2", "First", start=5, seconds=2).add_turn(
        "s2", "Overlapping", start=6, seconds=2
    ).end_session()
    (path := tmp_path / f"a.{format}").write_text(export_session(builder, format))
    tiers = read_tiers(path)
    assert tiers['Zoë "Z"'] == [(1, 3, '"Hi" <b>&')]
    assert tiers['Zoë "Z" - words'] == [(1, 2, '"Hi"'), (2, 3, "<b>&")]
    assert tiers['Zoë "Z" - emotion'] == [(1, 3, "happy")]
    assert tiers['Zoë "Z" - bursts'] == [(3.2, 4, "laugh")]
    assert tiers['Zoë "Z" s2'] == [(5, 6, "First"), (6, 8, "Overlapping")]
    assert ("file:///calls/a%20b.wav" in path.read_text()) == (format == "eaf")
    path.write_text(export_session(SessionBuilder().end_session(), format))
    assert not any(read_tiers(path).values())


def test_docx_round_trip(export_session, sample_session):
    paragraphs = docx.Document(export_session(sample_session, "docx")).paragraphs
    assert [paragraph.text for paragraph in paragraphs] == [
        "our talk.wav (1:01:04)",
        "0:01\tZoë Ng (happy): We got the grant!",
        "0:03\tZoë Ng (happy): [laughs]",
        "0:05\tSpeaker 2: When do we start?",
        "1:01:01\tZoë Ng (sad): I shall miss this place.",
        "Footprints (estimates of how each speaker came across, not of what they feel)",
        "Zoë Ng: sad, intensity 0.6",
        "Speaker 2: neutral",
    ]


@pytest.mark.parametrize("format", ["text", "csv", "vtt", "srt"])
def test_export_reads_back_as_same_turns_and_sessions(export_session, tmp_path, format):
    session_count = 2 if Format(format).supports_multiple_sessions else 1
    builders = [build_long_session(5, seed, source=f"{seed}.wav") for seed in range(session_count)]
    content = "".join(
        export_session(builder, format, first=not index) for index, builder in enumerate(builders)
    )
    (tmp_path / "export").write_text(content)
    for builder, transcript in zip(builders, read_transcripts(tmp_path / "export"), strict=True):
        expected = get_turns(builder)
        assert [(turn.speaker, turn.text) for turn in transcript.turns] == [
            (f"Speaker {turn.speaker[1:]}", turn.text) for turn in expected
        ]
        tolerance = 1 if format == "text" else 0.002
        assert [turn.start for turn in transcript.turns] == pytest.approx(
            [turn.word_starts[0] if format in ("srt", "vtt") else turn.start for turn in expected],
            abs=tolerance,
        )
