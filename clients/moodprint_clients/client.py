"""The Python client: `for event in Client()`, or `async for`."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from websockets.exceptions import ConnectionClosed, InvalidStatus, InvalidURI, WebSocketException

from moodprint.errors import MoodprintError
from moodprint.events import Event, SessionEnd, Status, decode
from moodprint.publish.remote import Addresses, NotRunning, command, find_daemon
from moodprint.sessions.session_log import KNOWN_EVENT_TYPES, read_event_header

RETRY_SECONDS = 0.25
HEARTBEAT_TIMEOUT_SECONDS = 30.0
# Proxy variables are ignored, because captions must stay on the machine. Pings are off, because a slow
# reader would miss the pong deadline; the heartbeat timeout detects a dead daemon instead.
CONNECT_OPTIONS: dict[str, Any] = {
    "proxy": None,
    "compression": None,
    "ping_interval": None,
    "close_timeout": 1,
}
CONNECTION_ERRORS = (NotRunning, OSError, WebSocketException)


@dataclass(frozen=True)
class Gap:
    """Logged events that this client missed: those of `session` whose `seq` is in `missed`."""

    session: str
    missed: range


@dataclass(frozen=True)
class Disconnected:
    """The daemon is unreachable. Yielded once per outage, while the client keeps reconnecting."""


Message = Event | Gap | Disconnected


class Client:
    """Iterates over the daemon's events, across restarts and lost connections.

    Without `address`, it finds the user's daemon and fetches the missed events after an outage. `address` is
    the `websocket` of `moodprint status`; that token reads only live events, so a loss yields a `Gap`. With
    `history`, the running session is replayed from its start. With `reconnect=False`, iteration ends when
    the daemon stops, and a missing daemon or any other end of the connection raises `MoodprintError`.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        partials: bool = True,
        history: bool = False,
        reconnect: bool = True,
    ) -> None:
        self.address = address
        self.partials = partials
        self.history = history
        self.reconnect = reconnect
        self.session = ""
        self.seq = 0
        self.catching_up = False  # the latest event was replayed, not live
        self._is_connected = False
        self._tracks_gaps = history  # otherwise from the first heartbeat
        self._has_reported_outage = self._has_session_ended = False

    def __iter__(self) -> Iterator[Message]:
        from websockets.sync.client import connect

        while True:
            try:
                with connect(self._build_url(), **CONNECT_OPTIONS) as websocket:
                    while True:
                        yield from self._decode_message(websocket.recv(HEARTBEAT_TIMEOUT_SECONDS))
            except CONNECTION_ERRORS as error:
                yield from self._handle_disconnect(error)
            if not self.reconnect:
                return
            time.sleep(RETRY_SECONDS)

    async def __aiter__(self) -> AsyncIterator[Message]:
        from websockets.asyncio.client import connect

        while True:
            try:
                async with connect(self._build_url(), **CONNECT_OPTIONS) as websocket:
                    while True:
                        async with asyncio.timeout(HEARTBEAT_TIMEOUT_SECONDS):
                            text = await websocket.recv()
                        for message in self._decode_message(text):
                            yield message
            except CONNECTION_ERRORS as error:
                for message in self._handle_disconnect(error):
                    yield message
            if not self.reconnect:
                return
            await asyncio.sleep(RETRY_SECONDS)

    def status(self) -> Status:
        return self._send_command("status")

    def pause(self) -> Status:
        return self._send_command("pause")

    def resume(self) -> Status:
        return self._send_command("resume")

    def name(self, speaker: str, name: str) -> Status:
        return self._send_command("name", speaker=speaker, name=name)

    def merge(self, speaker: str, into: str) -> Status:
        return self._send_command("merge", speaker=speaker, into=into)

    def unmerge(self, speaker: str) -> Status:
        return self._send_command("unmerge", speaker=speaker)

    def _send_command(self, verb: str, **arguments: str) -> Status:
        addresses = Addresses("", "", "", dashboard=self.address, history="") if self.address else None
        return command(verb, daemon=addresses, **arguments)

    def _build_url(self) -> str:
        query: dict[str, object] = {} if self.partials else {"partials": 0}
        if self._tracks_gaps and self.session and (self.history or not self.address):
            query |= {"session": self.session, "after": self.seq}
        elif self.history:
            query["history"] = 1
        url = self.address or find_daemon().history
        return f"{url}&{urlencode(query)}" if query else url

    def _decode_message(self, text: str | bytes) -> Iterator[Message]:
        if not self._is_connected:
            self._is_connected, self._has_reported_outage, self.catching_up = True, False, True
        header = read_event_header(text)
        if header.type not in KNOWN_EVENT_TYPES:  # from a later release
            self.seq = header.seq
            return
        event = decode(text)
        if event.session != self.session:
            self.session, self.seq = event.session, 0
        if event.logged and event.seq <= self.seq:  # the snapshot of a new connection repeats events
            return
        missed = range(self.seq + 1, event.seq + (not event.logged))
        if missed and self._tracks_gaps:
            self.seq = missed[-1]
            yield Gap(event.session, missed)
        self.seq = event.seq
        if event.logged:
            self._has_session_ended = isinstance(event, SessionEnd)
        elif isinstance(event, Status):
            self._tracks_gaps, self.catching_up = True, False
        yield event

    def _handle_disconnect(self, error: Exception) -> Iterator[Disconnected]:
        was_connected, self._is_connected, self.catching_up = self._is_connected, False, False
        if isinstance(error, InvalidURI):  # its message contains the token
            raise MoodprintError("the daemon's address must begin with ws://") from None
        # A daemon at its connection limit rejects in the same way, so a token that has worked is retried.
        if isinstance(error, InvalidStatus) and self.address and not self.session:
            raise MoodprintError(
                "the daemon refused the token; `moodprint status` shows the address"
            ) from error
        if self.reconnect:
            if not self._has_reported_outage:
                self._has_reported_outage = True
                yield Disconnected()
        elif not was_connected:
            raise NotRunning from error
        elif not self._has_session_ended:
            close_frame = error.rcvd if isinstance(error, ConnectionClosed) else None
            cause = f"close code {close_frame.code}" if close_frame else "no close frame"
            raise MoodprintError(
                f"the connection to the daemon ended before the session did, after seq {self.seq} ({cause})"
            ) from error
