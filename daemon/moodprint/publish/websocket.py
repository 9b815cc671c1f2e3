"""WebSocket fan-out, with a bounded queue per subscriber, and replay of earlier events.

Everything here runs on the event loop of the HTTP server.
"""

import asyncio
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec
from starlette import status as close_codes
from starlette.websockets import WebSocket, WebSocketDisconnect

from moodprint.errors import MoodprintError
from moodprint.events import Event, Partial, SessionStart, Speaker, Status, encode
from moodprint.publish.auth import TokenBucket
from moodprint.sessions.session_log import get_log_path, read_event_header, read_log_lines

MAX_QUEUED_EVENTS = 1000  # a subscriber with more unread events is disconnected
MAX_QUEUED_TRANSIENT_EVENTS = 50  # one with more gets no heartbeats or partials, which later ones supersede

type NumberedLine = tuple[int, str]  # the `seq` and the JSON of an event


class Subscriber:
    def __init__(self, accepts_partials: bool) -> None:
        self.accepts_partials = accepts_partials
        self.queue: asyncio.Queue[str] = asyncio.Queue(MAX_QUEUED_EVENTS)
        self.close_code: asyncio.Future[int] = asyncio.get_running_loop().create_future()

    def enqueue_event(self, event: Event, line: str) -> None:
        if isinstance(event, Partial) and not self.accepts_partials:
            return
        clears_partial = isinstance(event, Partial) and not event.text
        if event.logged or clears_partial or self.queue.qsize() < MAX_QUEUED_TRANSIENT_EVENTS:
            try:
                self.queue.put_nowait(line)
            except asyncio.QueueFull:
                self.request_close(close_codes.WS_1013_TRY_AGAIN_LATER)

    def request_close(self, close_code: int) -> None:
        if not self.close_code.done():
            self.close_code.set_result(close_code)


class WebSocketBroadcaster:
    def __init__(self, history_size: int) -> None:
        """The last `history_size` events stay in memory. Earlier ones are read from the log, if any."""
        self.subscribers: set[Subscriber] = set()
        self.has_partial_subscribers = False
        self.status = Status(state="listening", logging=False)
        self._session, self._seq = "", 0
        self._recent_lines: deque[NumberedLine] = deque(maxlen=history_size)
        # `session.start` under the key None, and the latest event of each speaker
        self._snapshot_lines: dict[str | None, NumberedLine] = {}

    def broadcast_event(self, event: Event, line: str) -> None:
        if isinstance(event, SessionStart):
            self._recent_lines.clear()
            self._snapshot_lines = {None: (event.seq, line)}
        elif isinstance(event, Speaker):
            self._snapshot_lines[event.speaker] = (event.seq, line)
        if event.logged:
            self._session, self._seq = event.session, event.seq
            self._recent_lines.append((event.seq, line))
        for subscriber in self.subscribers:
            subscriber.enqueue_event(event, line)

    def build_heartbeat(self) -> Status:
        return msgspec.structs.replace(
            self.status, session=self._session, seq=self._seq, dropped=0.0, heartbeat=True
        )

    async def handle_connection(self, websocket: WebSocket) -> None:
        query = websocket.query_params
        requests_history = (
            query.get("history", "0") not in ("0", "false") or "after" in query or "session" in query
        )
        after_seq = query.get("after", "0")
        is_valid = after_seq.isdecimal() and len(after_seq) < 19
        if not is_valid or (requests_history and not websocket.state.is_owner):
            await websocket.close()
            return
        # No `await` separates reading the history from subscribing, so no event is missed or sent twice.
        subscriber = Subscriber(accepts_partials=query.get("partials") not in ("0", "false"))
        if requests_history:
            replay_lines = self._get_history(query.get("session"), int(after_seq))
        else:
            replay_lines = iter([line for _, line in sorted(self._snapshot_lines.values())])
        self._set_subscribers(self.subscribers | {subscriber})
        try:
            heartbeat_line = encode(self.build_heartbeat()).decode()
            await _stream_events(websocket, subscriber, chain(replay_lines, [heartbeat_line]))
        finally:
            self._set_subscribers(self.subscribers - {subscriber})

    async def close_connections(self, drain_timeout_seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(drain_timeout_seconds):
                for subscriber in self.subscribers:
                    await subscriber.queue.join()
        for subscriber in self.subscribers:
            subscriber.request_close(close_codes.WS_1001_GOING_AWAY)
        with suppress(TimeoutError):
            async with asyncio.timeout(0.2):
                while self.subscribers:
                    await asyncio.sleep(0.005)

    def _set_subscribers(self, subscribers: set[Subscriber]) -> None:
        self.subscribers = subscribers
        self.has_partial_subscribers = any(subscriber.accepts_partials for subscriber in subscribers)

    def _get_history(self, session: str | None, after_seq: int) -> Iterator[str]:
        ended_session_lines: Iterable[str] = ()
        if session and session != self._session:
            ended_session_lines, after_seq = (line for _, line in _read_logged_lines(session, after_seq)), 0
        snapshot_lines, recent_lines = sorted(self._snapshot_lines.values()), list(self._recent_lines)
        return chain(
            ended_session_lines, _merge_history(self._session, after_seq, snapshot_lines, recent_lines)
        )


async def _stream_events(websocket: WebSocket, subscriber: Subscriber, replay_lines: Iterable[str]) -> None:
    async def send_events() -> None:
        for index, line in enumerate(replay_lines):
            await websocket.send_text(line)
            if index % 50 == 0:
                await asyncio.sleep(0)  # a long replay must not delay the other subscribers
        while True:
            await websocket.send_text(await subscriber.queue.get())
            subscriber.queue.task_done()

    async def discard_messages() -> None:
        rate_limiter = TokenBucket(20, 5)
        while (await websocket.receive())["type"] != "websocket.disconnect":
            if not rate_limiter.consume_token():
                return subscriber.request_close(close_codes.WS_1008_POLICY_VIOLATION)

    with suppress(WebSocketDisconnect, OSError, RuntimeError, TimeoutError):  # the peer disconnected
        await websocket.accept()
        tasks: list[asyncio.Future[Any]] = [
            subscriber.close_code,
            *map(asyncio.create_task, (send_events(), discard_messages())),
        ]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        if not subscriber.close_code.cancelled():
            await asyncio.wait_for(websocket.close(subscriber.close_code.result()), 1)


def _read_logged_lines(session: str, after_seq: int) -> Iterator[NumberedLine]:
    with suppress(MoodprintError):  # the session has no log
        for line in read_log_lines(get_log_path(session)):
            if (seq := read_event_header(line).seq) > after_seq:
                yield seq, line.decode()


def _merge_history(
    session: str, after_seq: int, snapshot_lines: list[NumberedLine], recent_lines: list[NumberedLine]
) -> Iterator[str]:
    """Yield the events after `after_seq`: from the log (or else the snapshot), and then from memory."""
    first_recent_seq = recent_lines[0][0] if recent_lines else 0
    if after_seq + 1 < first_recent_seq:
        for older_lines in (_read_logged_lines(session, after_seq), snapshot_lines):
            for seq, line in older_lines:
                if seq >= first_recent_seq:
                    break
                if seq > after_seq:
                    after_seq = seq
                    yield line
    yield from (line for seq, line in recent_lines if seq > after_seq)
