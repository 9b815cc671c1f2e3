import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import platformdirs
import typer

from moodprint import paths
from moodprint.errors import MoodprintError
from moodprint.io.atomic_write import write_atomic
from moodprint.io.sanitize import remove_control_characters
from moodprint.settings import ENVIRONMENT_PREFIX, load_settings

UNIT_NAME = "moodprint.service"
XDG_VARIABLES = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")

service = typer.Typer(help="Install or remove the systemd user service.", no_args_is_help=True)


@service.command()
def install(
    at_login: Annotated[
        bool, typer.Option("--at-login", "--enable", help="Start listening at every login.")
    ] = False,
) -> None:
    """Download the models and write the user unit. It is not started, and not enabled without --at-login."""
    from moodprint_models.cache import prepare_models

    for name in [name for name in os.environ if name.startswith(ENVIRONMENT_PREFIX)]:
        del os.environ[name]  # the service reads only the settings file
    settings = load_settings()
    prepare_models(settings.caption_model, settings.models)  # a download could exceed TimeoutStartSec
    path = _get_unit_path()
    write_atomic(path, os.fsencode(build_unit_text()), mode=0o644)
    logging_text = (
        f"keeps transcripts in {paths.get_sessions_directory()}" if settings.log else "keeps no transcripts"
    )
    print(remove_control_characters(f"Wrote {path}"))
    print(
        remove_control_characters(f"While it runs, the service listens to the microphone and {logging_text}.")
    )
    print("Tell the people that it can hear. `moodprint pause` releases the microphone.")
    print(remove_control_characters(f"Its settings are in {paths.get_settings_path()}"))
    _run_systemctl("daemon-reload")
    if at_login and (error_message := _run_systemctl("enable", UNIT_NAME)):
        raise MoodprintError(f"the unit was written, but systemd did not enable it: {error_message}")
    if at_login or (path.parent / "default.target.wants" / UNIT_NAME).is_symlink():
        print("It will start at every login.")
    else:
        print("It will not start at login; `moodprint service install --at-login` enables that.")
    print("To start it now: systemctl --user start moodprint")


@service.command()
def uninstall() -> None:
    """Stop the service and remove its unit. Sessions and settings stay."""
    path = _get_unit_path()
    if not path.exists():
        print("The service is not installed.")
        return
    error_message = _run_systemctl("disable", "--now", UNIT_NAME)
    try:
        (path.parent / "default.target.wants" / UNIT_NAME).unlink(missing_ok=True)
        path.unlink()
    except OSError as error:
        raise MoodprintError(f"cannot remove {path}: {error.strerror}") from error
    _run_systemctl("daemon-reload")
    print(remove_control_characters(f"Removed {path}. Sessions and settings were left as they are."))
    if error_message:
        print(remove_control_characters(f"systemd did not stop it: {error_message}"))


def build_unit_text() -> str:
    package_directory = Path(__file__).parents[1]
    # The `systemd` directory is inside the package_directory in a wheel, and at the root of a checkout.
    template_path = next(
        path
        for root in (package_directory, package_directory.parents[1])
        if (path := root / "systemd" / UNIT_NAME).exists()
    )
    lines = [
        f"Environment={_quote_argument(f'{name}={os.environ[name]}')}"
        for name in XDG_VARIABLES
        if os.environ.get(name)
    ]
    # systemd refuses some characters in a program's own path, but none in an argument.
    python = _quote_argument(sys.executable).replace("$", "$$")
    lines.append(f"ExecStart=/usr/bin/env {python} -P -m moodprint_clients.cli run")
    return re.sub(r"^ExecStart=.*", lambda _: "\n".join(lines), template_path.read_text(), flags=re.MULTILINE)


def _quote_argument(text: str) -> str:
    return '"' + text.translate(str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%", "\n": "\\n"})) + '"'


def _get_unit_path() -> Path:
    return platformdirs.user_config_path() / "systemd" / "user" / UNIT_NAME


def _run_systemctl(*arguments: str) -> str:
    """Return the error message, or an empty string on success."""
    try:
        process = subprocess.run(["systemctl", "--user", *arguments], capture_output=True, text=True)
    except FileNotFoundError:
        return "systemctl was not found"
    return (process.stderr.strip() or "systemctl failed") if process.returncode else ""
