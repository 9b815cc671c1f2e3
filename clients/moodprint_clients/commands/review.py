"""`moodprint review`"""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from moodprint.events import Event
from moodprint.io.sanitize import decode_path, remove_control_characters
from moodprint.sessions import session_store
from moodprint.sessions.session_log import save_log
from moodprint.settings import ANALYSIS_SETTING_NAMES, Settings
from moodprint_clients.flags import with_settings

SourceArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[SESSION|FILE]",
        help='An id, "last", a log or a recording. By default, the latest session with any talk.',
    ),
]


@with_settings(*ANALYSIS_SETTING_NAMES)
def review(
    settings: Settings,
    session: SourceArgument = None,
    recording: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", exists=True, dir_okay=False, help="Play this, not the session's source."
        ),
    ] = None,
    reanalyze: Annotated[
        bool, typer.Option("--again", help="Analyse a recording even if it has a session already.")
    ] = False,
    open_browser: Annotated[
        bool, typer.Option("--open/--no-open", help="Open the page in a browser.")
    ] = True,
) -> None:
    """Listen to a session and correct it in a browser. A recording is analysed and saved first."""
    from moodprint_clients.web.review_server import serve_review

    log_path = find_source(session)
    if not session_store.is_session_log(log_path):
        recording = recording or log_path
        log_path = _find_or_create_session(log_path, settings, reanalyze)
    serve_review(log_path, recording, settings, open_browser=open_browser)


def find_source(reference: str | None) -> Path:
    """Return the path of the log or recording that a `SourceArgument` refers to."""
    return session_store.find_session(reference) if reference else session_store.find_latest_with_turns()


def analyze_recording(path: Path, settings: Settings) -> list[Event]:
    """Return the events of a recording, and show progress and any decode warning on standard error."""
    from moodprint import batch
    from moodprint_clients.terminal.progress import ProgressBar

    with ProgressBar() as progress_bar:
        progress_bar.start_task(path.name)
        events = list(
            batch.stream(
                str(path),
                settings,
                progress=progress_bar.update_progress,
            )
        )
    if warning := batch.describe_problem(path, events[-1]):
        print(remove_control_characters(f"moodprint: {warning}"), file=sys.stderr)
    return events


def _find_or_create_session(recording: Path, settings: Settings, reanalyze: bool) -> Path:
    """Return the newest session of an unchanged `recording`, with its corrections, or save a new one."""
    if not reanalyze and recording.is_file():
        source, status = decode_path(os.path.abspath(recording)), recording.stat()  # noqa: PTH100
        for start, log_path in session_store.list_session_starts():
            if start.source == source and start.time >= status.st_ctime:
                print(f"Continuing session {log_path.stem}; --again analyses the recording anew.")
                return log_path
    log_path = save_log(analyze_recording(recording, settings))
    print(f"Saved as session {log_path.stem}.")
    return log_path
