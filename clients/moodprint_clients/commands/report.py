"""`moodprint report`"""

import os
import time
from itertools import chain, count
from pathlib import Path
from typing import Annotated

import typer

from moodprint.errors import MoodprintError
from moodprint.io.sanitize import remove_control_characters
from moodprint.sessions import session_store
from moodprint.settings import ANALYSIS_SETTING_NAMES, Settings
from moodprint_clients import exports
from moodprint_clients.commands.review import SourceArgument, analyze_recording, find_source
from moodprint_clients.flags import with_settings


@with_settings(*ANALYSIS_SETTING_NAMES)
def report(
    settings: Settings,
    session: SourceArgument = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help='By default a new file here; "-" is standard output.'
        ),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="30d|DATE", help="Show named speakers' trends over sessions instead."),
    ] = None,
    reread: Annotated[
        bool, typer.Option(help="Rescore each turn with the later ones as context. Exports will differ.")
    ] = False,
    open_browser: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace a file that exists.")] = False,
) -> None:
    """Write one HTML page on a session: its sections, footprints, turning points and transcript."""
    from moodprint_clients.report import render_report, trends

    if since and session:
        raise MoodprintError("--since covers all the sessions since then; give it or a session, not both")
    source = None if since else find_source(session)
    if output is None or output.is_dir():
        stem = f"{source.stem}-report" if source else time.strftime("trends-%Y%m%d")
        output = _choose_output_path(output or Path(), stem, force)
    with exports.open_output(output, force=force, sources=[source] if source else []) as file:
        if source is None:
            page = trends.render_trends(trends.parse_since(since or ""))
        else:
            is_log = session_store.is_session_log(source)
            page = render_report(
                source if is_log else analyze_recording(source, settings), settings, reread=reread
            )
        file.write(page.encode())
    if str(output) != "-":
        print(remove_control_characters(str(output)))
        if open_browser:
            typer.launch(str(output.absolute()))


def _choose_output_path(directory: Path, stem: str, overwrite: bool) -> Path:
    """Return the first of STEM.html, STEM-2.html and so on that is unused, or the first if `overwrite`."""
    candidates = (directory / f"{stem}{suffix}.html" for suffix in chain([""], (f"-{n}" for n in count(2))))
    return next(path for path in candidates if overwrite or not os.path.lexists(path))
