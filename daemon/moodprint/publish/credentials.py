"""The tokens and the port. They persist across restarts, so that a saved overlay URL stays valid."""

import errno
import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec

from moodprint import paths
from moodprint.errors import MoodprintError
from moodprint.io.atomic_write import write_atomic
from moodprint.publish.remote import Addresses
from moodprint.settings import Settings

DEFAULT_PORTS = range(7470, 7570)  # the first free port is saved as the default
WILDCARD_HOSTS = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # with the loopback address of each family

Token = Annotated[str, msgspec.Meta(min_length=16)]


class Credentials(msgspec.Struct, frozen=True):
    viewer: Token  # reads live events
    owner: Token  # also reads history and sends commands
    port: int
    v: int = 1


def load_credentials(state_directory: Path) -> Credentials:
    path = state_directory / "access.json"
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=Credentials)
    credentials = Credentials(secrets.token_urlsafe(24), secrets.token_urlsafe(24), _find_free_port())
    with suppress(MoodprintError):  # on a full disk, the tokens are valid for this run only
        paths.create_private_directory(state_directory)
        write_atomic(path, msgspec.json.encode(credentials))
    return credentials


def _find_free_port() -> int:
    for port in DEFAULT_PORTS:
        with suppress(MoodprintError), create_listening_socket("127.0.0.1", port):
            return port
    return DEFAULT_PORTS[0]


def create_listening_socket(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise MoodprintError(f"port {port} is in use; free it, or choose another with --port") from error
        raise MoodprintError(f"cannot serve on {host} port {port}: {error.strerror}") from error


def build_addresses(credentials: Credentials, host: str, port: int, zmq: str = "") -> Addresses:
    host = WILDCARD_HOSTS.get(host, host)
    authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return Addresses(
        zmq=zmq,
        websocket=f"ws://{authority}/events?token={credentials.viewer}",
        overlay=f"http://{authority}/overlay?token={credentials.viewer}",
        dashboard=f"http://{authority}/dashboard?token={credentials.owner}",
        history=f"ws://{authority}/events?token={credentials.owner}",
        pid=os.getpid() if zmq else 0,
    )


def get_default_addresses(settings: Settings) -> Addresses:
    """Return the URLs that a daemon started with `settings` will have."""
    credentials = load_credentials(paths.get_state_directory())
    return build_addresses(credentials, settings.host, settings.port or credentials.port)
