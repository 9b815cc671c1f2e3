"""The HTTP server thread: the event WebSocket, the command API, and the routes that the caller supplies."""

import asyncio
import socket
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route, WebSocketRoute

from moodprint.errors import MoodprintError
from moodprint.events import Event, Status, encode
from moodprint.publish.auth import MAX_MESSAGE_BYTES, AuthMiddleware, TokenBucket
from moodprint.publish.commands import COMMAND_TYPES, Command, parse_command
from moodprint.publish.credentials import Credentials
from moodprint.publish.remote import Addresses
from moodprint.publish.websocket import WebSocketBroadcaster
from moodprint.settings import Settings

type CommandHandler = Callable[[Command], Future[None]]

STALLED_CONNECTION_TIMEOUT_MS = 15 * 60_000


def build_server_config(
    routes: Sequence[BaseRoute], settings: Settings, credentials: Credentials, addresses: Addresses
) -> uvicorn.Config:
    """Return the configuration of a server that exposes `routes` behind `AuthMiddleware`."""
    return uvicorn.Config(
        AuthMiddleware(Starlette(routes=routes), settings, credentials, addresses),
        interface="asgi3",
        http="h11",
        ws="websockets-sansio",
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_ping_interval=None,  # a reader that pauses would miss the pong deadline
        ws_per_message_deflate=False,
        lifespan="off",
        log_config=None,
        log_level="error",  # lower levels log URLs, which contain tokens
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )


class _Server(uvicorn.Server):
    """Waits for `stop_event`, instead of polling ten times per second as uvicorn's main loop does."""

    def __init__(self, config: uvicorn.Config, broadcaster: WebSocketBroadcaster) -> None:
        super().__init__(config)
        self.broadcaster = broadcaster
        self.stop_event = asyncio.Event()

    async def main_loop(self) -> None:
        await self.stop_event.wait()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for server in self.servers:
            server.close()
        await self.broadcaster.close_connections(drain_timeout_seconds=0.5)
        for connection in list(self.server_state.connections):
            connection.transport.close()


class HttpServer:
    def __init__(
        self,
        listener: socket.socket,
        settings: Settings,
        credentials: Credentials,
        addresses: Addresses,
        page_routes: Sequence[BaseRoute],
        submit_command: CommandHandler,
    ) -> None:
        # Connections inherit these options, which bound the resources of a peer that never reads.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALLED_CONNECTION_TIMEOUT_MS)
        self._submit_command = submit_command
        self._command_limiter = TokenBucket(30, 5)  # each command adds to the log
        self.broadcaster = WebSocketBroadcaster(history_size=2_000 if settings.log else 10_000)
        routes = [
            WebSocketRoute("/events", self.broadcaster.handle_connection),
            Route("/api/status", self._get_status),
            *(
                Route(f"/api/{command_name}", partial(self._post_command, command_name), methods=["POST"])
                for command_name in COMMAND_TYPES
            ),
            *page_routes,
        ]
        config = build_server_config(routes, settings, credentials, addresses)
        config.load()
        self._server = _Server(config, self.broadcaster)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run_server, args=[listener], name="http", daemon=True)
        self._thread.start()

    def send_event(self, event: Event, line: bytes) -> None:
        if isinstance(event, Status):
            self.broadcaster.status = event
        if event.logged or self.broadcaster.subscribers:
            self._loop.call_soon_threadsafe(self.broadcaster.broadcast_event, event, line.decode())

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._server.stop_event.set)
        self._thread.join(1.0)

    def _run_server(self, listener: socket.socket) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._server.serve([listener]))

    async def _get_status(self, request: Request) -> Response:
        return Response(encode(self.broadcaster.build_heartbeat()), media_type="application/json")

    async def _post_command(self, command_name: str, request: Request) -> Response:
        if not self._command_limiter.consume_token():
            return JSONResponse({"error": "too many commands; wait a moment"}, 429)
        try:
            await asyncio.wrap_future(self._submit_command(parse_command(command_name, await request.body())))
        except MoodprintError as error:
            return JSONResponse({"error": str(error)}, 400)
        return await self._get_status(request)
