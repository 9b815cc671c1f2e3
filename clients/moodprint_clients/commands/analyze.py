"""`moodprint analyze`"""

from typing import Annotated

import typer

from moodprint.errors import MoodprintError
from moodprint.settings import ANALYSIS_SETTING_NAMES, Settings
from moodprint_clients.commands.export import ForceOption, FormatOption, OutputOption, PlainOption
from moodprint_clients.exports.destination import Destination
from moodprint_clients.flags import with_settings


@with_settings(*ANALYSIS_SETTING_NAMES)
def analyze(
    settings: Settings,
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE|DIRECTORY...", help='Audio or video; "-" is standard input.'),
    ],
    format: FormatOption = None,
    output: OutputOption = None,
    text: Annotated[
        bool, typer.Option("--text", help="The files are transcripts: CSV, SRT, WebVTT or `Name: words`.")
    ] = False,
    transcript: Annotated[
        str | None, typer.Option(metavar="FILE", help="Use this transcript's turns, speakers and words.")
    ] = None,
    track: Annotated[int | None, typer.Option(min=1, metavar="N", help="The audio track, from 1.")] = None,
    plain: PlainOption = False,
    save: Annotated[bool, typer.Option("--save", help="Store each file among your sessions.")] = False,
    jobs: Annotated[
        int, typer.Option("--jobs", "-j", min=1, metavar="N", help="Files to analyse at once.")
    ] = 1,
    force: ForceOption = False,
    skip_existing: Annotated[
        bool, typer.Option("--skip-existing", help="Skip files whose output is in the directory already.")
    ] = False,
) -> None:
    """Find the words, speakers, emotions and footprints in recordings, or in transcripts.

    A file that fails is reported on standard error, and the others are still analysed.
    """
    from moodprint_clients.analysis.runner import AnalysisOptions, AnalysisRunner

    if text and (transcript or track):
        raise MoodprintError("--transcript and --track apply to a recording, not to --text")
    destination = Destination(output, format, settings, force=force, plain=plain)
    runner = AnalysisRunner(AnalysisOptions(settings, text, transcript, track), destination, save=save)
    if not runner.analyze_files(files, jobs, skip_existing=skip_existing):
        raise typer.Exit(1)
