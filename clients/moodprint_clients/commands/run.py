import sys
from typing import Annotated

import typer

from moodprint.errors import MoodprintError
from moodprint.settings import SETTING_NAMES, Settings
from moodprint_clients.flags import with_settings


@with_settings(*SETTING_NAMES)
def run(
    settings: Settings,
    input_path: Annotated[
        str | None, typer.Option("--input", metavar="FILE", help="Play a file in real time instead.")
    ] = None,
    stay: Annotated[bool, typer.Option("--stay", help="Keep serving after the file has ended.")] = False,
) -> None:
    """Listen to the microphone and publish the events. In a terminal, show the transcript."""
    from moodprint_clients.serving import run_daemon

    source = None
    if input_path is not None:
        from moodprint.capture.file_playback import FilePlaybackSource

        source = FilePlaybackSource(
            input_path, split=settings.channels == "split" or settings.call, stay=stay
        )
        if settings.call and source.channel_count != 2:
            raise MoodprintError(f"{source.name}: a call needs two channels, the microphone and the far side")
    run_daemon(settings, source, interactive=sys.stdout.isatty())
