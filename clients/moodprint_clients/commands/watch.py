"""`moodprint watch`"""

from contextlib import suppress
from typing import Annotated

import typer

from moodprint.publish.remote import find_daemon
from moodprint.settings import Settings
from moodprint_clients.flags import with_settings


@with_settings("highlight")
def watch(
    settings: Settings,
    history: Annotated[bool, typer.Option(help="Begin with the session so far.")] = True,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for a daemon that is not running yet.")] = False,
    doubt: Annotated[bool | None, typer.Option(help="Mark doubtful words.")] = None,
    tone: Annotated[bool | None, typer.Option(help="Show emphasis, and raised or hushed voices.")] = None,
    you: Annotated[bool | None, typer.Option(help='In a call, name the microphone\'s side "You".')] = None,
    highlights: Annotated[bool | None, typer.Option(help="Highlight the listed words.")] = None,
) -> None:
    """Follow the running daemon, through its restarts, until Ctrl+C.

    When piped, print plain lines, with only the marks that you switch on.
    """
    from moodprint_clients.client import Client
    from moodprint_clients.terminal.caption_text import DisplayOptions
    from moodprint_clients.terminal.live_view import LiveView

    if not wait:
        find_daemon()
    options = DisplayOptions(doubt, tone, you, highlights, settings.highlight)
    with suppress(KeyboardInterrupt), LiveView(options=options) as view:
        client = Client(history=history, partials=not view.is_plain)
        for message in client:
            view.show_message(message, defer=client.catching_up)
