"""`moodprint sessions`"""

import sys
import time
from typing import Annotated

import msgspec
import typer

from moodprint.events import Edit
from moodprint.io.sanitize import remove_control_characters
from moodprint.sessions import corrections, session_store
from moodprint.sessions.session_reader import Session
from moodprint.settings import Settings, load_settings
from moodprint_clients.text import format_duration, format_transcript_line

DEFAULT_LIST_LENGTH = 20

sessions = typer.Typer()
AllOption = Annotated[bool, typer.Option("--all", help=f"Not just the newest {DEFAULT_LIST_LENGTH}.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Every session, as a JSON array.")]
SearchOption = Annotated[
    str, typer.Option("--search", metavar="TEXT", help='Only sessions with these words, names or "phrases".')
]
SessionArgument = Annotated[str, typer.Argument(help='An id, "last", or the path of a log.')]
SpeakerArgument = Annotated[str, typer.Argument(help="An id or a current name.")]
EntryArgument = Annotated[int, typer.Argument(help="A number that `sessions entries` prints.")]


@sessions.callback(invoke_without_command=True)
def list_by_default(
    context: typer.Context, show_all: AllOption = False, as_json: JsonOption = False, query: SearchOption = ""
) -> None:
    """List, search, show, correct and delete the kept sessions."""
    if context.invoked_subcommand is None:
        list_sessions(show_all, as_json, query)


@sessions.command("list")
def list_sessions(show_all: AllOption = False, as_json: JsonOption = False, query: SearchOption = "") -> None:
    """List the sessions, newest first."""
    matches = session_store.list_session_starts()
    if query:
        matches = list(session_store.search_sessions(matches, query))
    listed = matches if show_all or as_json else matches[:DEFAULT_LIST_LENGTH]
    if as_json:
        sys.stdout.buffer.write(msgspec.json.encode(list(session_store.summarize_sessions(listed))) + b"\n")
        return
    if not matches:
        _print_line(
            f"No session matches {query}."
            if query
            else "There are no sessions yet. `moodprint run` and `moodprint analyze --save` keep them."
        )
        return
    print(f"{'ID':24}  {'STARTED':16}  {'LENGTH':>8}  TURNS  SOURCE AND SPEAKERS")
    for summary in session_store.summarize_sessions(listed):
        _print_line(
            f"{summary.id:24}  {_format_time(summary.time)}  {format_duration(summary.duration):>8}  "
            f"{summary.turns:5}  {summary.source}{'' if summary.ended else ' (not ended)'}"
            f"{': ' if summary.speakers else ''}{', '.join(summary.speakers)}"
        )
    if len(listed) < len(matches):
        print(f"and {len(matches) - len(listed)} older ones, which --all lists")


@sessions.command("show")
def show_session(session: SessionArgument = "last") -> None:
    """Show a session's speakers, transcript and footprints."""
    from moodprint_clients import exports

    log_path = session_store.find_session(session)
    resolved = Session(log_path)
    speakers = ", ".join(f"{name} ({speaker})" for speaker, name in resolved.speakers.names.items())
    _print_line(f"Session {resolved.start.session}, {_format_time(resolved.start.time)}")
    _print_line(f"Speakers: {speakers or 'none'}")
    print(flush=True)
    with exports.open_output(None, force=False) as file:
        exports.write_session(log_path, exports.Format.TEXT, file, Settings())


@sessions.command("delete")
def delete_sessions(
    references: Annotated[list[str], typer.Argument(metavar="SESSION...", help='Ids, or "last".')],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask, as it does in a terminal.")] = False,
) -> None:
    """Delete sessions permanently."""
    log_paths = list(dict.fromkeys(map(session_store.find_session, references)))
    if not yes and sys.stdin.isatty():
        session_ids = remove_control_characters(", ".join(path.stem for path in log_paths))
        typer.confirm(f"Delete {session_ids} permanently?", abort=True)
    for path in log_paths:
        session_store.delete_session(path)
        _print_line(f"Deleted session {path.stem}.")


@sessions.command("entries")
def list_entries(session: SessionArgument = "last") -> None:
    """List the turns and bursts, with the numbers that the correcting commands take."""
    for event, name, _ in Session(session_store.find_session(session)).iter_entries():
        print(f"{event.seq:6} {format_transcript_line(event, name)}")


@sessions.command("text")
def set_text(session: SessionArgument, entry: EntryArgument, text: str) -> None:
    """Replace the words of a turn."""
    _apply_correction(session, corrections.SetText(entry, text))


@sessions.command("move")
def move_entry(
    session: SessionArgument,
    entry: EntryArgument,
    speaker: SpeakerArgument,
    create: Annotated[bool, typer.Option("--new", help="SPEAKER is the name of a new speaker.")] = False,
) -> None:
    """Move a turn or a burst to another speaker."""
    _apply_correction(session, corrections.MoveEntry(entry, speaker, create))


@sessions.command("split")
def split_turn(
    session: SessionArgument,
    entry: EntryArgument,
    word_count: Annotated[int, typer.Argument(help="How many words stay in the first part.")],
) -> None:
    """Split a turn in two."""
    _apply_correction(session, corrections.SplitTurn(entry, word_count))


@sessions.command("join")
def join_turns(session: SessionArgument, entry: EntryArgument) -> None:
    """Join a turn with the next one of its channel."""
    _apply_correction(session, corrections.JoinTurns(entry))


@sessions.command("emotion")
def set_emotion(session: SessionArgument, entry: EntryArgument, label: str) -> None:
    """Set the emotion of a turn or a burst."""
    _apply_correction(session, corrections.SetEmotion(entry, label))


@sessions.command("burst")
def set_burst_kind(session: SessionArgument, entry: EntryArgument, kind: str) -> None:
    """Set the kind of a burst, such as laugh or cough."""
    _apply_correction(session, corrections.SetBurstKind(entry, kind))


@sessions.command("remove")
def remove_entry(session: SessionArgument, entry: EntryArgument) -> None:
    """Remove a turn or a burst from every output. The log keeps it, for undo."""
    _apply_correction(session, corrections.RemoveEntry(entry))


@sessions.command("name")
def name_speaker(session: SessionArgument, speaker: SpeakerArgument, name: str) -> None:
    """Name a speaker of a finished session."""
    _apply_correction(session, corrections.NameSpeaker(speaker, name))
    _print_line(f"{speaker} is now {name}.")


@sessions.command("merge")
def merge_speakers(session: SessionArgument, speaker: SpeakerArgument, into: SpeakerArgument) -> None:
    """Merge two speakers of a finished session. INTO keeps their name."""
    _apply_correction(session, corrections.MergeSpeakers(speaker, into))
    _print_line(f"{speaker} is now part of {into}.")


@sessions.command("undo")
def undo_correction(session: SessionArgument = "last") -> None:
    """Undo the latest correction. Repeat it to undo earlier ones."""
    _print_line(f"Undid `{_apply_correction(session, corrections.Undo()).action}`.")


def _apply_correction(reference: str, correction: corrections.Correction) -> Edit:
    """Apply `correction` to a session, and print the entries that it changed, unless it names or merges."""
    from moodprint.sessions.session_editor import SessionEditor

    editor = SessionEditor(session_store.find_session(reference), load_settings())
    old_events = editor.state.entry_events
    edit = editor.apply_correction(correction)
    if edit.action not in ("name", "merge"):
        for seq, (event, name, _) in editor.state.entries.items():
            if event != old_events.get(seq):
                print(f"{seq:6} {format_transcript_line(event, name)}")
        for seq in old_events.keys() - editor.state.entries.keys():
            print(f"{seq:6} removed")
    return edit


def _format_time(unix_seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(unix_seconds))


def _print_line(line: str) -> None:
    print(remove_control_characters(line))
