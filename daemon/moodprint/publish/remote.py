"""Discovery of the running daemon, and the client side of its HTTP commands."""

import socket
from typing import Any
from urllib.parse import urlsplit

import msgspec

from moodprint import paths
from moodprint.errors import MoodprintError
from moodprint.events import Status

ADDRESSES_FILE_NAME = "daemon.json"
REQUEST_TIMEOUT_SECONDS = 30.0


class Addresses(msgspec.Struct, frozen=True):
    """The endpoints of a daemon. Each URL includes its token."""

    zmq: str
    websocket: str  # live events
    overlay: str
    dashboard: str
    history: str  # the WebSocket with the owner token, which may request earlier events
    pid: int = 0


class NotRunning(MoodprintError):
    def __init__(self) -> None:
        super().__init__("the daemon is not running, or is still starting; `moodprint run` starts it")


def find_daemon() -> Addresses:
    """Return the addresses of the user's daemon. Raise `NotRunning` unless it is ready."""
    try:
        content = (paths.get_runtime_directory() / ADDRESSES_FILE_NAME).read_bytes()
        addresses = msgspec.json.decode(content, type=Addresses)
        # A killed daemon leaves the file behind, and another user may own its TCP port by now. Its Unix
        # socket is private, and refuses connections from the moment that the process ends.
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            probe.connect(addresses.zmq.removeprefix("ipc://"))
    except BlockingIOError:  # the accept queue is full, so a process is listening
        pass
    except FileNotFoundError, ConnectionError:
        raise NotRunning from None
    return addresses


def command(verb: str, /, daemon: Addresses | None = None, **arguments: Any) -> Status:
    """Send `status`, `pause`, `resume`, `name`, `merge` or `unmerge`, and return the resulting status."""
    from http.client import HTTPConnection, HTTPException

    url = urlsplit((daemon or find_daemon()).dashboard)
    connection = HTTPConnection(url.netloc, timeout=REQUEST_TIMEOUT_SECONDS)
    try:
        method, body = ("GET", None) if verb == "status" else ("POST", msgspec.json.encode(arguments))
        connection.request(method, f"/api/{verb}?{url.query}", body)
        response = connection.getresponse()
        content = response.read()
    except (OSError, HTTPException) as error:
        raise MoodprintError(f"the daemon does not answer: {error}") from error
    except UnicodeError as error:
        raise MoodprintError(f"an argument of {verb} is not valid UTF-8") from error
    finally:
        connection.close()
    if response.status == 400:
        raise MoodprintError(msgspec.json.decode(content)["error"])
    if response.status != 200:
        raise MoodprintError(f"the daemon refused the command: {response.status} {response.reason}")
    return msgspec.json.decode(content, type=Status)


def describe_status(status: Status) -> str:
    state_text = {
        "listening": f"listening to {status.device}",
        "paused": "paused until `moodprint resume`",
        "device_lost": "waiting for the device",
    }[status.state]
    dropped_text = f"{status.dropped:.1f} s of audio were lost" if status.dropped else ""
    logging_text = "keeping a transcript" if status.logging else "keeping no transcript"
    return "; ".join(filter(None, [state_text, logging_text, dropped_text, status.message]))
