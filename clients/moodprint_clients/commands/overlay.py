"""`moodprint overlay`"""

from pathlib import Path
from typing import Annotated

import typer

from moodprint.settings import Settings
from moodprint_clients.flags import with_settings
from moodprint_clients.text import safe


@with_settings("host", "port")
def overlay(
    settings: Settings,
    options: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME=VALUE]...", help="Such as theme=outline lines=2.", show_default=False),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a page that waits for the daemon to start.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a file that exists.")] = False,
) -> None:
    """Print the caption overlay's address, or save the overlay as a local page for OBS."""
    from moodprint.io.atomic_write import open_atomic
    from moodprint.publish.credentials import get_default_addresses
    from moodprint.publish.remote import NotRunning, find_daemon
    from moodprint_clients.web.bundle import build_page
    from moodprint_clients.web.options import append_options

    try:
        addresses = get_default_addresses(settings) if settings.port else find_daemon()
    except NotRunning:
        addresses = get_default_addresses(settings)
    url = append_options(addresses.overlay, options or [])
    if save is None:
        return print(url)
    with open_atomic(save, overwrite=force) as file:
        file.write(build_page("overlay", address=url).encode())
    print(f'Saved {safe(str(save))}. In OBS, add a browser source, tick "Local file" and choose it.')
