from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from moodprint.settings import Settings
from moodprint_clients.flags import with_settings

DEMO_RECORDING_PATH = Path(__file__).parents[1] / "demo.opus"


@with_settings("models", "caption_model")
def demo(
    settings: Settings,
    stay: Annotated[bool, typer.Option("--stay", help="Keep serving after the recording has ended.")] = False,
) -> None:
    """Play a synthetic conversation through the live path. It needs no sound device and keeps nothing."""
    from moodprint.capture.file_playback import FilePlaybackSource
    from moodprint.publish.daemon_state import DaemonState
    from moodprint_clients.serving import run_daemon

    print("Two synthetic voices, analysed as if they were live. No sound is played.")
    demo_settings = Settings(models=settings.models, caption_model=settings.caption_model, log=False, port=0)
    with TemporaryDirectory(prefix="moodprint-") as directory:  # isolated from a running daemon
        source = FilePlaybackSource(DEMO_RECORDING_PATH, stay=stay)
        source.name = "the demo recording"
        run_daemon(
            demo_settings,
            source,
            interactive=True,
            daemon_state=DaemonState(Path(directory), Path(directory)),
        )
