"""Corrections and undo, with the real footprint and text models."""

import os
import random
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from moodprint.errors import MoodprintError
from moodprint.events import Turn
from moodprint.footprints.rescoring import SessionRescorer
from moodprint.sessions import session_store
from moodprint.sessions.corrections import (
    JoinTurns,
    MergeSpeakers,
    MoveEntry,
    NameSpeaker,
    RemoveEntry,
    SetBurstKind,
    SetEmotion,
    SetText,
    SplitTurn,
    Undo,
)
from moodprint.sessions.session_editor import SessionEditor, VersionConflictError
from moodprint.sessions.session_log import read_log
from moodprint.sessions.session_reader import Session
from moodprint.settings import Settings
from tests.support.logs import SessionBuilder, build_long_session

FIRST_TURN, SECOND_TURN, BURST, LAST_TURN = 3, 6, 8, 9  # `seq` in the log of `editor`


@pytest.fixture(scope="module")
def open_editor():
    rescorer = SessionRescorer(Settings())

    def open_editor(path):
        editor = SessionEditor(path, Settings())
        editor.rescorer = rescorer
        return editor

    return open_editor


@pytest.fixture
def editor(open_editor):
    builder = SessionBuilder().add_turn("s1", "The parcel came today.").add_turn("s2", "Did it? Good.")
    return open_editor(builder.add_burst("s1").add_turn("s1", "Yes.", voice=None).end_session().save_log())


def read_state(path):
    """Return everything that reports and exports show of the log at `path`."""
    session = Session(path)
    entries = [
        (event, name, footprint and footprint.emotion) for event, name, footprint in session.iter_entries()
    ]
    speakers = {event.speaker for event, _, footprint in entries if footprint}
    return entries, session.speakers.names, {speaker: session.footprints[speaker] for speaker in speakers}


def list_lines(editor):
    return [
        (name, getattr(event, "text", None) or event.kind) for event, name, _ in read_state(editor.path)[0]
    ]


def test_new_text_is_rescored_and_the_voice_evidence_is_kept(editor):
    logged_voice = editor.state.entry_events[FIRST_TURN].voice
    for target in (FIRST_TURN, LAST_TURN):
        editor.apply_correction(SetText(target, "I am so happy, this is wonderful news!"))
    first, *_, last = Session(editor.path).iter_entries()
    assert (first.event.voice, first.event.words.label) == (logged_voice, "happy")
    assert last.event.emotion.label == "happy"


def test_user_emotion_drives_the_footprint_and_survives_a_text_correction(editor):
    for target in (FIRST_TURN, BURST, LAST_TURN):
        editor.apply_correction(SetEmotion(target, "Sad"))
    editor.apply_correction(SetText(LAST_TURN, "I am so happy, this is wonderful news!"))
    footprints = Session(editor.path).footprints
    assert editor.state.entry_events[LAST_TURN].emotion.label == "sad"
    assert (footprints["s1"].label, footprints["s2"].label) == ("sad", "neutral")


def test_undone_user_emotion_no_longer_blocks_the_model(editor):
    for correction in [
        SetEmotion(LAST_TURN, "sad"),
        Undo(),
        SetText(LAST_TURN, "I am so happy, this is wonderful!"),
    ]:
        editor.apply_correction(correction)
    assert read_state(editor.path)[0][-1][0].emotion.label == "happy"


def test_split_move_and_join(editor):
    editor.apply_correction(SplitTurn(SECOND_TURN, 2))
    new_seq = list(editor.state.entries)[2]
    editor.apply_correction(MoveEntry(new_seq, "Cara", create=True))
    assert list_lines(editor)[1:3] == [("Speaker 2", "Did it?"), ("Cara", "Good.")]
    assert session_store.list_sessions()[0].turns == 4
    editor.apply_correction(JoinTurns(new_seq))
    assert list_lines(editor)[2:] == [("Cara", "Good. Yes."), ("Speaker 1", "laugh")]


def test_burst_that_becomes_a_cough_has_no_emotion(editor):
    editor.apply_correction(SetBurstKind(BURST, "cough"))
    burst = editor.state.entry_events[BURST]
    assert (burst.kind, burst.emotion.label) == ("cough", "neutral")


def test_log_keeps_its_lines_mode_mtime_and_last_event(editor):
    *lines, end_line = editor.path.read_bytes().splitlines(keepends=True)
    body = b"".join(lines) + b'{"type":"future","v":1,"seq":11}\n'
    editor.path.write_bytes(body + end_line)
    editor.path.chmod(0o640)
    os.utime(editor.path, (1e9, 1e9))
    editor.apply_correction(RemoveEntry(BURST))
    editor.apply_correction(NameSpeaker("1", "Ann"))
    events = list(read_log(editor.path))
    assert editor.path.read_bytes().startswith(body) and events[-1].type == "session.end"
    assert [event.seq for event in events] == [seq for seq in range(1, len(events) + 2) if seq != 11]
    assert (editor.path.stat().st_mtime, stat.S_IMODE(editor.path.stat().st_mode)) == (1e9, 0o640)


def test_crashed_session_can_be_corrected(open_editor):
    path = SessionBuilder().add_turn("s1", "Testing.").save_log()
    path.write_bytes(path.read_bytes() + b'{"type":"session.end","rea')
    open_editor(path).apply_correction(NameSpeaker("s1", "Ann"))
    assert Session(path).speakers.names == {"s1": "Ann"}


def test_invalid_correction_names_the_cause_and_changes_nothing(editor):
    content = editor.path.read_bytes()
    for correction, cause in [
        (NameSpeaker("s9", "Ann"), r"no speaker is called s9; the session has s1 \(Speaker 1\)"),
        (NameSpeaker("s1", " "), "a name"),
        (NameSpeaker("s1", "speaker 2"), "sessions merge"),
        (MergeSpeakers("s1", "Speaker 1"), "both are"),
        (SetText(4, "x"), "no entry 4"),
        (SetText(BURST, "x"), "is a burst"),
        (SetText(LAST_TURN, "x", 1, 5), "out of range"),
        (SetText(LAST_TURN, "x" * 30_000), "more than 20,000 characters"),
        (SplitTurn(LAST_TURN, 1), "both parts need a word"),
        (JoinTurns(LAST_TURN), "last one"),
        (SetEmotion(FIRST_TURN, "brave"), "choose from neutral"),
        (SetBurstKind(BURST, "song"), "choose from laugh"),
        (Undo(), "no correction to undo"),
    ]:
        with pytest.raises(MoodprintError, match=cause):
            editor.apply_correction(correction)
    assert editor.path.read_bytes() == content


def test_concurrent_editors_lose_no_correction(editor, open_editor):
    version = editor.version

    def rename_repeatedly(speaker):
        thread_editor = open_editor(editor.path)
        for index in range(10):
            thread_editor.apply_correction(NameSpeaker(speaker, f"{speaker} {index}"))

    with ThreadPoolExecutor() as executor:
        list(executor.map(rename_repeatedly, ["s1", "s2"]))
    assert sum(event.type == "edit" for event in read_log(editor.path)) == 20
    with pytest.raises(VersionConflictError):
        editor.apply_correction(RemoveEntry(BURST), version)


def test_sigkill_leaves_every_acknowledged_correction_in_a_complete_log(editor):
    script = """
import sys, pathlib
from moodprint.sessions.corrections import NameSpeaker
from moodprint.sessions.session_editor import SessionEditor
from moodprint.settings import Settings
editor = SessionEditor(pathlib.Path(sys.argv[1]), Settings())
for index in range(10**6):
    editor.apply_correction(NameSpeaker("s1", str(index)))
    print(index, flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", script, editor.path], stdout=subprocess.PIPE) as process:
        output = b"".join(process.stdout.readline() for _ in range(20))
        process.send_signal(signal.SIGKILL)
        acknowledged_index = int((output + process.stdout.read()).split()[-1])
    session = Session(editor.path)
    assert session.end and int(session.speakers.names["s1"]) - acknowledged_index in (0, 1)
    assert editor.apply_correction(Undo()).action == "name"


def test_correction_in_a_long_session_logs_few_events_and_matches_a_full_recomputation(open_editor):
    editor = open_editor(build_long_session(30).save_log())
    event_count = len(editor.state.events)
    target = [seq for seq, event in editor.state.entry_events.items() if isinstance(event, Turn)][200]
    editor.apply_correction(SetEmotion(target, "fearful"))
    assert len(editor.state.events) - event_count < 20
    entry = editor.state.entries[target]
    history = [event for event in editor.state.entry_events.values() if event.speaker == entry.event.speaker]
    expected = editor.rescorer.compute_footprints(history)[history.index(entry.event)]
    assert entry.footprint.emotion.scores == pytest.approx(expected.emotion.scores, abs=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_undo_restores_each_state_of_a_random_correction_sequence(open_editor, seed):
    rng = random.Random(seed)
    editor = open_editor(build_long_session(1, seed).save_log())
    states = [read_state(editor.path)]
    for step in range(40):
        target = rng.choice(list(editor.state.entries))
        speaker, other = rng.choices(list(editor.state.session.speakers.names), k=2)
        correction = rng.choice(
            [
                SetText(target, "I hate this", 1, 2),
                SplitTurn(target, rng.randint(1, 3)),
                JoinTurns(target),
                MoveEntry(target, speaker),
                MoveEntry(target, f"New {step}", create=True),
                SetEmotion(target, "angry"),
                RemoveEntry(target),
                NameSpeaker(speaker, f"Name {step}"),
                MergeSpeakers(speaker, other),
                Undo(),
                Undo(),
            ]
        )
        with suppress(MoodprintError):
            editor.apply_correction(correction)
            assert list(editor.state.entries.values()) == list(Session(editor.path).iter_entries())
            if isinstance(correction, Undo):
                states.pop()
                assert read_state(editor.path) == states[-1]
            else:
                states.append(read_state(editor.path))
    assert len(states) > 5
    for expected_state in reversed(states[:-1]):
        open_editor(editor.path).apply_correction(Undo())
        assert read_state(editor.path) == expected_state
