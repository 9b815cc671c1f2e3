"""Error reporting for the command-line entry points."""

import sys
from collections.abc import Callable

from moodprint.errors import USER_ERRORS
from moodprint.io.sanitize import remove_control_characters


def run_command(program_name: str, command: Callable[[], object]) -> None:
    """Call `command`. On a user error, exit with status 1 and a one-line message instead of a traceback."""
    try:
        command()
    except USER_ERRORS as error:
        sys.exit(f"{program_name}: {remove_control_characters(str(error))}")
