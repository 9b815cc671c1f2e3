"""A report's statistics and charts, on sessions with known contents."""

import random

import pytest

from moodprint.events import Prosody
from moodprint.sessions.session_reader import Session
from moodprint_clients.report import charts, dynamics, transcript
from moodprint_clients.report.sections import build_sections
from tests.support.logs import SessionBuilder, build_long_session


def read_entries(builder):
    return transcript.build_entries(Session(builder.events).iter_entries())


def list_speakers(entries):
    return transcript.summarize_speakers(entries, {})


def test_sections_begin_where_the_tone_and_the_topic_change():
    builder = SessionBuilder()
    for label, topic, turns in [("neutral", "budget", 5), ("angry", "landlord", 8), ("happy", "holiday", 4)]:
        for index in range(turns):
            builder.add_turn(f"s{index % 2 + 1}", f"Well, about the {topic}.", label)
    turns = read_entries(builder)
    sections = [
        (turns.index(s.first_turn), s.heading, s.keywords, s.quote.label) for s in build_sections(turns)
    ]
    assert sections == [
        (0, "Even-toned", ["budget"], "neutral"),
        (5, "Mostly angry", ["landlord"], "angry"),
        (13, "Mostly happy", ["holiday"], "happy"),
    ]


@pytest.mark.parametrize("minutes", [0.01, 0.4, 0.8, 1, 3, 20, 300])
def test_sections_cover_a_session_of_any_length(minutes):
    turns = [entry for entry in read_entries(build_long_session(minutes)) if not entry.kind]
    sections = build_sections(turns)
    assert 1 <= len(sections) <= 12 and (sections[0].start, sections[-1].end) == (
        turns[0].start,
        turns[-1].end,
    )
    assert [s.start for s in sections] == sorted({s.start for s in sections})


def test_turning_points_have_every_stage_a_quote_and_the_preceding_turn():
    builder = (
        SessionBuilder()
        .add_turn("s1", "Hello.")
        .add_turn("s1", "Ha.", "happy")
        .add_turn("s2", "The shop has closed.")
    )
    builder.add_turn("s1", "I loved that place.", "sad").add_turn("s2", "Yes.").add_turn("s1", "Well.")
    entries = read_entries(builder)
    first_point, point = dynamics.find_turning_points(list_speakers(entries), entries)
    assert (first_point.label, point.previous_label) == ("happy", "happy")  # the chart shows both stages
    assert (point.entry.text, point.preceding_turn.text) == ("I loved that place.", "The shop has closed.")
    assert (point.label, point.end) == ("sad", None)


def find_followers(builder):
    entries = read_entries(builder)
    return [
        (p.follower, p.leader)
        for p in dynamics.compute_mirroring(list_speakers(entries), entries)
        if p.is_significant
    ]


def test_mirroring_distinguishes_follower_from_leader():
    rng, builder = random.Random(0), SessionBuilder()
    for _ in range(40):
        label = rng.choice(["neutral", "neutral", "happy", "sad", "angry"])
        builder.add_turn("s1", "So.", label).add_turn("s2", "So.", label)
    assert find_followers(builder) == [("Speaker 2", "Speaker 1")]


def test_shared_emotion_is_not_mirroring():
    rng, builder = random.Random(0), SessionBuilder()
    for shared_label in ["happy", "sad", "angry", "neutral"]:
        for index in range(150):
            builder.add_turn(f"s{index % 2 + 1}", "So.", rng.choice([shared_label, "neutral"]))
    assert find_followers(builder) == []


def test_talk_time_follows_merges():
    builder = (
        SessionBuilder()
        .add_turn("s1", "One two?", "happy", 3)
        .add_turn("s2", "Three four.", seconds=4)
        .add_turn("s3", "A b", seconds=9)
    )
    first, second = list_speakers(read_entries(builder.add_speaker("s3", "Speaker 3", merged_into="s1")))
    assert (first.name, first.question_count, second.name) == ("Speaker 1", 1, "Speaker 2")
    assert (first.speaking_seconds, first.words_per_minute) == pytest.approx((12, 20))
    assert transcript.compute_emotion_shares(first.turns) == pytest.approx({"happy": 0.25, "neutral": 0.75})


def test_charts_put_each_emotion_at_its_time_and_side():
    entries = read_entries(
        SessionBuilder().add_turn("s1", "A", "happy", 50, start=0).add_turn("s1", "B", "sad", 25, start=75)
    )
    assert charts.build_activity_lane(entries, 100) == {
        "happy": "M0,100v-100h500V100Z",
        "sad": "M750,100v-100h250V100Z",
    }
    assert charts.build_footprint_chart(list_speakers(entries)[0], 100)["sad"].endswith("v-60h252V100Z")
    paths = charts.build_stream_chart(entries, 100).paths
    assert " 200,0.0 " in paths["happy"] and " 900,100.0 " in paths["sad"]


def test_words_per_minute_includes_one_word_turns_and_skips_turns_without_countable_words():
    builder = SessionBuilder().add_turn("s1", "One two three.", seconds=1).add_turn("s1", "Yes.", seconds=1)
    builder.add_turn("s1", "", seconds=9).add_turn("s2", "今天天气很好。", seconds=2)
    assert [speaker.words_per_minute for speaker in list_speakers(read_entries(builder))] == [
        pytest.approx(120),
        None,
    ]


def test_question_count_is_of_questions_and_unknown_without_captions():
    builder = (
        SessionBuilder()
        .add_turn("s1", "Who? Why?? Never mind.")
        .add_turn("s2", "No more.")
        .add_turn("s3", "")
    )
    assert [speaker.question_count for speaker in list_speakers(read_entries(builder))] == [2, 0, None]


def test_prosody_charts_span_the_measured_values():
    builder = SessionBuilder().add_turn("s1", "a b", seconds=1, start=0, prosody=Prosody(-2.0, None, 120.0))
    builder.add_turn("s1", "a b c", seconds=1, start=9, prosody=Prosody(4.0, None, 180.0))
    line_charts = charts.build_prosody_charts(read_entries(builder), 10)
    assert [(chart.title, chart.minimum, chart.maximum) for chart in line_charts] == [
        ("Loudness", -2, 4),
        ("Pace", 120, 180),
    ]
