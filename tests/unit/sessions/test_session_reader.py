"""Merges, names and revisions, as the reader, the scanner and `read_session` resolve them."""

import random

import pandas
import pytest
from msgspec import structs

import moodprint
from moodprint.errors import MoodprintError
from moodprint.events import Footprint, Revision, SessionStart, Speaker, Turn, encode
from moodprint.sessions.session_reader import Session
from moodprint.sessions.session_scanner import scan_session
from moodprint.sessions.speaker_registry import SpeakerRegistry
from tests.support.logs import SessionBuilder, build_long_session, make_emotion


def append_events(builder, *events):
    """Append events whose `target` is a logged `seq`, which the stamper would map again."""
    for event in events:
        builder.events.append(structs.replace(event, seq=builder.events[-1].seq + 1))
    return builder


def list_turns(builder):
    return [entry.event for entry in Session(builder.events).iter_entries()]


def test_registry_follows_merge_chains_and_ignores_a_cycle():
    speakers = [Speaker(speaker, speaker.upper()) for speaker in "abc"]
    registry = SpeakerRegistry(
        [*speakers, Speaker("a", "A", "b"), Speaker("b", "B", "c"), Speaker("c", "C", "a")]
    )
    assert (registry.resolve_id("a"), registry.get_name("a"), registry.names) == ("c", "C", {"c": "C"})


def test_registry_reverts_one_link_of_a_merge_chain():
    registry = SpeakerRegistry(
        [Speaker("c", "C"), Speaker("a", "A", "b"), Speaker("b", "B", "c"), Speaker("b", "Bo")]
    )
    assert (registry.get_name("a"), registry.names) == ("Bo", {"b": "Bo", "c": "C"})


def test_last_revision_wins_but_a_model_does_not_override_a_user():
    builder = SessionBuilder().add_turn("s1", "one two", word_starts=[0.4, 0.8])
    append_events(
        builder,
        Revision(3, "model", speaker="s2"),
        Revision(3, "user", text="one too", word_starts=[0.4, 0.9]),
        Revision(3, "model", speaker="s3", text="won", word_starts=[0.5]),
    )
    [turn] = list_turns(builder)
    assert (turn.speaker, turn.text, turn.word_starts) == ("s3", "one too", [0.4, 0.9])
    assert (builder.events[2].speaker, builder.events[2].text) == ("s1", "one two")


def test_word_data_are_dropped_when_a_revision_changes_only_the_word_count():
    builder = SessionBuilder().add_turn("s1", "a b", word_starts=[0.4, 0.8], word_confidences=[1.0, 0.5])
    [turn] = list_turns(append_events(builder, Revision(3, "user", text="a b c")))
    assert (turn.word_starts, turn.word_confidences) == ([], [])


def test_moved_turn_loses_the_old_speakers_footprint_until_one_targets_it():
    builder = append_events(
        SessionBuilder().add_turn("s1", "Hi.", "happy"), Revision(3, "model", speaker="s2")
    )
    assert next(Session(builder.events).iter_entries()).footprint is None
    append_events(builder, Footprint("s2", make_emotion("sad"), [3], target=3))
    assert next(Session(builder.events).iter_entries()).footprint.emotion.label == "sad"


def test_merge_without_a_later_footprint_keeps_that_of_the_id_with_most_turns():
    builder = (
        SessionBuilder().add_turn("s1", "No!", "angry").add_turn("s1", "No!", "angry").add_turn("s2", "Bye.")
    )
    assert Session(builder.add_speaker("s2", "", "s1").events).footprints["s1"].label == "angry"
    builder.add_event(Footprint("s1", make_emotion("sad"), []))
    assert Session(builder.events).footprints["s1"].label == "sad"


def test_events_appended_after_indexing_are_not_read():
    builder = SessionBuilder().add_turn("s1", "Early.")
    session = Session(builder.save_log())
    builder.add_turn("s2", "Late.").save_log()
    assert [entry.event.text for entry in session.iter_entries()] == ["Early."]


def test_invalid_event_lists_are_refused():
    start = SessionStart("a")
    for events, cause in [
        ([], "is empty"),
        ([Speaker("a", "A")], "no session.start"),
        ([start, start], "several"),
    ]:
        with pytest.raises(MoodprintError, match=cause):
            Session(events)


@pytest.mark.parametrize("seed", range(6))
def test_scanner_agrees_with_the_reader(seed):
    rng, builder = random.Random(seed), build_long_session(3, seed, speaker_count=4)
    turn_seqs = [event.seq for event in builder.events if isinstance(event, Turn)]
    for _ in range(20):
        speaker, other = rng.sample(["s1", "s2", "s3", "s4"], 2)
        target, source = rng.choice(turn_seqs), rng.choice(["user", "model"])
        candidates = [
            Speaker(speaker, speaker, rng.choice([other, None])),
            Revision(target, source, speaker=speaker, emotion=make_emotion("sad")),
            Revision(target, source, split=True, text="part"),
            Revision(target, source, removed=True),
            Footprint(speaker, make_emotion("fearful"), []),
        ]
        append_events(builder, rng.choice(candidates))
    path = builder.save_log()
    if seed % 2:  # an unknown type and a torn last line
        path.write_bytes(path.read_bytes() + b'{"type":"new","v":1,"seq":999}\n' + encode(candidates[0])[:20])
    session, scan = Session(path), scan_session(path)
    expected = {
        (event.seq, event.speaker, event.text, event.emotion.label)
        for event, _, _ in session.iter_entries()
        if isinstance(event, Turn)
    }
    scanned = {
        (t.seq, speaker, t.text, t.emotion.label) for speaker, turns in scan.turns.items() for t in turns
    }
    assert len(expected) > 20 and scanned == expected
    assert (scan.footprints, scan.speakers.names) == (session.footprints, session.speakers.names)


def test_read_session_gives_the_same_data_frames_for_events_path_and_id():
    builder = (
        SessionBuilder()
        .add_turn("s1", "Good news.", "happy", 2)
        .add_burst(None)
        .add_turn("s2", "Oh.", seconds=1)
    )
    builder.add_speaker("s1", "Ann").add_speaker("s2", "Speaker 2", "s1").end_session()
    path = append_events(builder, Revision(3, "user", text="Great news.")).save_log()
    tables = moodprint.read_session(builder.events)
    assert (
        tables
        == moodprint.read_session(path)
        == moodprint.read_session(builder.id)
        == moodprint.read_session()
    )
    turns, speakers = pandas.DataFrame(tables.turns), pandas.DataFrame(tables.speakers)
    assert turns[["speaker", "text", "emotion"]].to_numpy().tolist() == [
        ["Ann", "Great news.", "happy"],
        ["Ann", "Oh.", "neutral"],
    ]
    assert turns.p_happy.dtype == float
    assert speakers[["speaker", "turn_count", "speaking_seconds"]].to_numpy().tolist() == [["Ann", 2, 3.0]]
    assert [(row["kind"], row["speaker"]) for row in tables.bursts] == [("laugh", None)]
