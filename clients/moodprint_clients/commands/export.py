"""`moodprint export`"""

from pathlib import Path
from typing import Annotated

import typer

from moodprint.errors import MoodprintError
from moodprint.sessions import session_store
from moodprint.sessions.session_reader import Session
from moodprint.settings import load_settings
from moodprint_clients.exports import Format
from moodprint_clients.exports.destination import Destination

SessionArgument = Annotated[str, typer.Argument(help='An id, "last", or the path of a log.')]
FormatOption = Annotated[
    Format | None,
    typer.Option(
        "--format", "-f", case_sensitive=False, help="By default that of the output's suffix, or text."
    ),
]
OutputOption = Annotated[
    str | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE|DIRECTORY/",
        help="By default, standard output. A directory gets one file for each input.",
    ),
]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace a file that exists.")]
PlainOption = Annotated[bool, typer.Option("--plain", help="Subtitles without names, emotions or bursts.")]


def export(
    sessions: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SESSION]...", help='Ids, "last" (the default), or the paths of logs.'),
    ] = None,
    format: FormatOption = None,
    output: OutputOption = None,
    all_sessions: Annotated[
        bool, typer.Option("--all", help="Every stored session, the oldest first.")
    ] = False,
    plain: PlainOption = False,
    force: ForceOption = False,
) -> None:
    """Write sessions as transcripts, subtitles, tables, annotations or events."""
    if all_sessions and sessions:
        raise MoodprintError("give either sessions or --all")
    stored_paths = [path for _, path in reversed(session_store.list_session_starts())] if all_sessions else []
    log_paths = stored_paths or [session_store.find_session(reference) for reference in sessions or ["last"]]
    destination = Destination(output, format, load_settings(), force=force, plain=plain)
    needs_ids = destination.format is Format.RTTM and len(log_paths) > 1
    sources = [Session(path).start.source for path in log_paths if needs_ids and path.is_file()]
    input_paths = destination.plan_outputs({str(path): Path(path.stem) for path in log_paths}, sources)
    with destination.open_outputs():
        for input_path in input_paths:
            destination.write_session(input_path, Path(input_path))
            destination.finish_input()
