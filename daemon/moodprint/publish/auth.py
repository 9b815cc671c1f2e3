"""Access control for every route: Host, Origin, token, message size, request rate and connection count."""

import ipaddress
import secrets
import time
from collections import Counter
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from moodprint.capture.clock import Clock
from moodprint.publish.credentials import WILDCARD_HOSTS, Credentials
from moodprint.publish.remote import Addresses
from moodprint.settings import Settings

MAX_MESSAGE_BYTES = 4096
MAX_WEBSOCKETS_PER_TOKEN = 256
LOOPBACK_HOSTS = {"localhost", "127.0.0.1", "::1"}
LOCAL_FILE_ORIGINS = {"null", "http://absolute"}  # a saved page in a browser, and in OBS
VIEWER_PATH_PREFIXES = {"events", "overlay"}  # the first path segments that the viewer token may request
SECURITY_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"referrer-policy", b"no-referrer"),  # the URL contains the token
    (b"x-content-type-options", b"nosniff"),
]


class TokenBucket:
    """A rate limiter that allows `capacity` events at once, and then `refill_rate` per second."""

    def __init__(self, capacity: float, refill_rate: float, clock: Clock = time.monotonic) -> None:
        self._capacity, self._refill_rate, self._clock = capacity, refill_rate, clock
        self._token_count, self._refill_time = capacity, clock()

    def consume_token(self) -> bool:
        now = self._clock()
        refill_count = (now - self._refill_time) * self._refill_rate
        self._token_count, self._refill_time = min(self._capacity, self._token_count + refill_count), now
        is_allowed = self._token_count >= 1
        self._token_count -= is_allowed
        return is_allowed


class AuthMiddleware:
    def __init__(
        self, app: ASGIApp, settings: Settings, credentials: Credentials, addresses: Addresses
    ) -> None:
        self._app, self._credentials, self._addresses = app, credentials, addresses
        self._allows_any_ip = settings.host in WILDCARD_HOSTS
        self._allowed_hosts = LOOPBACK_HOSTS | {
            host.lower() for host in (settings.host, *settings.allow_hosts)
        }
        port = urlsplit(addresses.overlay).port
        self._allowed_origins = {
            *LOCAL_FILE_ORIGINS,
            *(f"http://{host}:{port}" for host in ("localhost", "127.0.0.1", "[::1]")),
            *(origin.lower().rstrip("/") for origin in settings.allow_origins),
        }
        # Both are keyed by `is_owner`, so that one token cannot exhaust the limits of the other.
        self._rate_limiters = {True: TokenBucket(300, 50), False: TokenBucket(300, 50)}
        self._websocket_counts: Counter[bool] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message.get("headers", []), *SECURITY_HEADERS]}
            await send(message)

        request, is_websocket = HTTPConnection(scope), scope["type"] == "websocket"
        rejection = self._check_request(request)
        if not rejection:
            self._websocket_counts[request.state.is_owner] += is_websocket
            try:
                await self._app(scope, receive, send_with_headers)
            finally:
                self._websocket_counts[request.state.is_owner] -= is_websocket
        elif is_websocket:
            await send({"type": "websocket.close"})
        else:
            status_code, text = rejection
            response = PlainTextResponse(text, status_code, {"connection": "close"})
            await response(scope, receive, send_with_headers)

    def _check_request(self, request: HTTPConnection) -> tuple[int, str] | None:
        """Return the status code and text of a rejection, or set `request.state` and return None."""
        host, origin = (request.headers.get(name, "").lower() for name in ("host", "origin"))
        if not self._is_allowed_host(host):
            return 403, "This host name is not in the setting allow_hosts."
        if origin and origin != f"http://{host}" and origin not in self._allowed_origins:
            return 403, "This origin is not in the setting allow_origins."
        bearer_token = request.headers.get("authorization", "").removeprefix("Bearer ")
        token = (request.query_params.get("token") or bearer_token).encode()
        is_owner = secrets.compare_digest(token, self._credentials.owner.encode())
        is_viewer = secrets.compare_digest(token, self._credentials.viewer.encode())
        path_segments = request.scope["path"].split("/")[1:] or [""]
        if not (is_owner or (is_viewer and path_segments[0] in VIEWER_PATH_PREFIXES)):
            return 403, "The token is missing or wrong. `moodprint status` prints the addresses."
        if ".." in path_segments:
            return 404, "Not Found"
        if not self._rate_limiters[is_owner].consume_token():
            return 429, "Too many requests."
        if (
            request.scope["type"] == "websocket"
            and self._websocket_counts[is_owner] >= MAX_WEBSOCKETS_PER_TOKEN
        ):
            return 429, "Too many connections."
        if "transfer-encoding" in request.headers:
            return 411, "A request body needs a Content-Length header."
        if int(request.headers.get("content-length", 0)) > MAX_MESSAGE_BYTES:
            return 413, f"A request body is limited to {MAX_MESSAGE_BYTES} bytes."
        request.state.is_owner, request.state.addresses = is_owner, self._addresses
        return None

    def _is_allowed_host(self, host: str) -> bool:
        try:
            url = urlsplit(f"//{host}")
            hostname = url.hostname or ""
            if url.netloc != host or "@" in host:
                return False
            # An IP literal is not subject to DNS rebinding.
            return hostname in self._allowed_hosts or (
                self._allows_any_ip and bool(ipaddress.ip_address(hostname))
            )
        except ValueError:
            return False
