"""`moodprint speakers`"""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from moodprint.diarization.enrollment import (
    EnrolledSpeaker,
    edit_enrolled_speakers,
    get_enrollment_path,
    read_enrolled_speakers,
)
from moodprint.errors import MoodprintError
from moodprint.events import Speaker, Status
from moodprint.io.csv_reader import normalize_keyword
from moodprint.io.sanitize import validate_name
from moodprint.publish.remote import NotRunning, command, find_daemon
from moodprint.sessions.speaker_registry import SpeakerRegistry
from moodprint.settings import Settings
from moodprint_clients.flags import with_settings
from moodprint_clients.text import safe

speakers = typer.Typer()
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SpeakerArgument = Annotated[
    str, typer.Argument(help="An enrolled name, or a name or id in the running session.")
]


@speakers.callback(invoke_without_command=True)
def run_default_command(context: typer.Context, as_json: JsonOption = False) -> None:
    """Enrol, list, name, merge and forget voices. Only an enrolled person's voiceprint is stored."""
    if context.invoked_subcommand is None:
        list_speakers(as_json)


@speakers.command("list")
def list_speakers(as_json: JsonOption = False) -> None:
    """List the enrolled people, and the speakers of the running session."""
    enrolled_speakers, session_names = (
        [_describe_speaker(person) for person in read_enrolled_speakers(get_enrollment_path())],
        _fetch_session_names(),
    )
    if as_json:
        print(
            json.dumps(
                {
                    "enrolled": enrolled_speakers,
                    "session": [{"speaker": s, "name": n} for s, n in session_names.items()],
                }
            )
        )
        return
    print(
        "Enrolled:"
        if enrolled_speakers
        else "Nobody is enrolled. `moodprint speakers enrol NAME` records a voice."
    )
    for person in enrolled_speakers:
        description = (
            f"{person['seconds']:.0f} s of speech"
            if person["usable"]
            else "made by another model: enrol again"
        )
        print(f"  {safe(str(person['name']))}  ({description})")
    if session_names:
        print(
            "In the running session:",
            *(f"  {s}  {safe(name)}" for s, name in session_names.items()),
            sep="\n",
        )


@speakers.command("enrol")
@speakers.command("enroll", hidden=True)
@with_settings("device")
def enrol_speaker(
    settings: Settings,
    name: Annotated[str, typer.Argument(help="Enrolling a name again adds to its voiceprint.")],
    files: Annotated[
        list[Path] | None, typer.Argument(help="Recordings of them alone; else the microphone.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=4, max=180, help="How long to record.")] = 15,
) -> None:
    """Store a voice, so that it is named in every session. Ask the person first."""
    from moodprint.pipeline.enrollment_sample import extract_enrollment_sample, read_enrollment_audio

    name = validate_name(name)
    read_enrolled_speakers(get_enrollment_path())  # report a corrupt file before recording
    if files:
        samples = [extract_enrollment_sample(read_enrollment_audio(path), str(path)) for path in files]
    else:
        from moodprint.capture.microphone import record_audio

        print(f"Recording for {seconds:g} s. Talk as you usually do.", file=sys.stderr, flush=True)
        samples = [extract_enrollment_sample(record_audio(seconds, settings.device), "the recording")]
    with edit_enrolled_speakers() as enrolled_speakers:
        if not (person := _find_enrolled_speaker(enrolled_speakers, name)):
            enrolled_speakers.append(person := EnrolledSpeaker(name, []))
        person.samples += [sample for sample in dict.fromkeys(samples) if sample not in person.samples]
    print(f"{safe(person.name)} is enrolled, with {_describe_speaker(person)['seconds']:.0f} s of speech.")


@speakers.command("name")
def rename_speaker(who: SpeakerArgument, name: str) -> None:
    """Name a speaker of the running session, or rename an enrolled person."""
    name, session_names = validate_name(name), _fetch_session_names()
    with edit_enrolled_speakers() as enrolled_speakers:
        if person := _find_enrolled_speaker(enrolled_speakers, who):
            if _find_enrolled_speaker(enrolled_speakers, name) not in (None, person):
                raise MoodprintError(f"{name} is enrolled already; `moodprint speakers merge` makes them one")
            person.name = name
    if not person or _find_speaker_ids(session_names, who):
        command("name", speaker=_resolve_speaker_id(session_names, who), name=name)
    print(f"{safe(who)} is now called {safe(name)}.")


@speakers.command("merge")
def merge_speakers(who: SpeakerArgument, into: SpeakerArgument) -> None:
    """Make two speakers of the running session one, or two enrolled people."""
    session_names = _fetch_session_names()
    with edit_enrolled_speakers() as enrolled_speakers:
        source, target = (
            _find_enrolled_speaker(enrolled_speakers, who),
            _find_enrolled_speaker(enrolled_speakers, into),
        )
        if source and target:
            if source is target:
                raise MoodprintError(f"both are {source.name}")
            target.samples += source.samples
            enrolled_speakers.remove(source)
    if not (source and target) or (
        _find_speaker_ids(session_names, who) and _find_speaker_ids(session_names, into)
    ):
        unenrolled_names = [name for name, person in ((who, source), (into, target)) if not person]
        _resolve_speaker_id(
            session_names, next(iter(unenrolled_names), who)
        )  # raises for the unknown name first
        command(
            "merge",
            speaker=_resolve_speaker_id(session_names, who),
            into=_resolve_speaker_id(session_names, into),
        )
    print(f"{safe(who)} is now part of {safe(into)}.")


@speakers.command("forget")
def forget_speaker(
    name: Annotated[str | None, typer.Argument(help="An enrolled name.")] = None,
    forget_all: Annotated[bool, typer.Option("--all", help="Everyone who is enrolled.")] = False,
) -> None:
    """Delete an enrolled person's voiceprint. Names in earlier sessions stay."""
    if forget_all == (name is not None):
        raise MoodprintError("give either a name or --all")
    if name is None:
        try:
            get_enrollment_path().unlink(missing_ok=True)
        except OSError as error:
            raise MoodprintError(f"cannot delete {get_enrollment_path()}: {error.strerror}") from error
        print("Nobody is enrolled now.")
        return
    with edit_enrolled_speakers() as enrolled_speakers:
        if not (person := _find_enrolled_speaker(enrolled_speakers, name)):
            raise MoodprintError(f"{name} is not enrolled; `moodprint speakers` lists who is")
        enrolled_speakers.remove(person)
    print(f"The voiceprint of {safe(person.name)} is deleted.")


def _describe_speaker(person: EnrolledSpeaker) -> dict[str, str | float]:
    from moodprint.diarization.identification import is_usable_sample

    usable = [sample.seconds for sample in person.samples if is_usable_sample(sample)]
    return {"name": person.name, "seconds": round(sum(usable), 1), "usable": bool(usable)}


def _find_enrolled_speaker(enrolled_speakers: list[EnrolledSpeaker], name: str) -> EnrolledSpeaker | None:
    return next(
        (person for person in enrolled_speakers if normalize_keyword(person.name) == normalize_keyword(name)),
        None,
    )


def _fetch_session_names() -> dict[str, str]:
    """The running session's names by id, from the snapshot that the daemon sends to each new client."""
    registry = SpeakerRegistry()
    with suppress(NotRunning):
        address = find_daemon().websocket
        from moodprint_clients.client import Client

        for event in Client(address, partials=False, reconnect=False):
            if isinstance(event, Speaker):
                registry.apply_event(event)
            elif isinstance(event, Status) and event.heartbeat:
                break
    return registry.names


def _find_speaker_ids(session_names: dict[str, str], who: str) -> list[str]:
    if who.lower() in session_names:
        return [who.lower()]
    return [
        speaker
        for speaker, name in session_names.items()
        if normalize_keyword(name) in (normalize_keyword(who), normalize_keyword(f"Speaker {who}"))
    ]


def _resolve_speaker_id(session_names: dict[str, str], who: str) -> str:
    matches = _find_speaker_ids(session_names, who)
    if len(matches) > 1:
        raise MoodprintError(f"{' and '.join(matches)} are both called {who}; give the id")
    if not matches:
        raise MoodprintError(
            f"no speaker of a running session is called {who}; `moodprint speakers` lists them and who is "
            "enrolled, and `moodprint sessions` changes a finished session"
        )
    return matches[0]
