import typer

from moodprint.errors import USER_ERRORS
from moodprint.io.sanitize import remove_control_characters
from moodprint.settings import SETTING_NAMES, Settings
from moodprint_clients.flags import with_settings


@with_settings(*SETTING_NAMES)
def doctor(settings: Settings) -> None:
    """Check the device, level, models, sockets, memory and speed. Speak while it runs."""
    from moodprint_clients.diagnostics import CheckSkipped, Diagnostics

    is_healthy = True
    for name, check in Diagnostics(settings).get_checks().items():
        try:
            verdict, text = "ok", check()
        except CheckSkipped as reason:
            verdict, text = "--", f"not checked: {reason}"
        except USER_ERRORS as error:
            verdict, text, is_healthy = "FIX", str(error), False
        print(f"{verdict:<4}{name:<9}{remove_control_characters(text)}", flush=True)
    raise typer.Exit(0 if is_healthy else 1)
