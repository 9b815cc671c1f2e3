from typing import Annotated

import msgspec
import typer

from moodprint.io.sanitize import remove_control_characters
from moodprint.publish.remote import command, describe_status, find_daemon


def status(as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False) -> None:
    """Show the daemon's state and addresses. It fails unless a daemon is ready."""
    addresses = find_daemon()
    daemon_status = command("status", addresses)
    if as_json:
        fields = ("state", "logging", "device", "level", "message", "session", "seq")
        values = {name: getattr(daemon_status, name) for name in fields} | msgspec.structs.asdict(addresses)
        print(msgspec.json.encode(values).decode())
        return
    rows = {
        "State": describe_status(daemon_status),
        "Level": "" if daemon_status.level is None else f"{daemon_status.level:.0f} dBFS",
        "Session": daemon_status.session,
        "Overlay": addresses.overlay,
        "Dashboard": addresses.dashboard,
        "WebSocket": addresses.websocket,
        "ZeroMQ": addresses.zmq,
    }
    print("\n".join(f"{name:<11}{remove_control_characters(text)}" for name, text in rows.items() if text))
