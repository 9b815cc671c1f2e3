from contextlib import suppress

from moodprint.errors import MoodprintError
from moodprint.publish.daemon_state import DaemonState
from moodprint.publish.remote import NotRunning, command


def pause() -> None:
    """Release the microphone until `resume`, also across restarts."""
    with suppress(MoodprintError):  # saved first, so that a starting daemon cannot miss it
        DaemonState().save_pause_state(True)
    try:
        command("pause")
    except NotRunning:
        DaemonState().save_pause_state(True)
        print("No daemon is running. The next one will start paused.")
    else:
        print("Paused. The microphone is released until `moodprint resume`.")
