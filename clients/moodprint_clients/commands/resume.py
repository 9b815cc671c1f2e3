from moodprint.publish.daemon_state import DaemonState
from moodprint.publish.remote import NotRunning, command


def resume() -> None:
    """Listen again after `pause`."""
    try:
        command("resume")
    except NotRunning:
        DaemonState().save_pause_state(False)
        raise
    print("Listening again.")
