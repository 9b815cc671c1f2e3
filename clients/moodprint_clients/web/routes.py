"""The pages' routes. The daemon accepts either token below `/overlay`, and only the owner's elsewhere."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from moodprint.settings import Settings
from moodprint_clients.web.mask import build_mask_list
from moodprint_clients.web.page_response import build_page_response
from moodprint_clients.web.session_routes import build_session_routes


def build_routes(settings: Settings) -> list[BaseRoute]:
    return [
        Route("/overlay", _serve_overlay),
        WebSocketRoute("/overlay/mask", partial(_send_word_list, build_mask_list(settings))),
        WebSocketRoute("/overlay/highlight", partial(_send_word_list, settings.highlight)),
        Route("/dashboard", _serve_dashboard),
        Route("/dashboard/overlay", _get_overlay_url),
        *build_session_routes(settings),
    ]


def _serve_overlay(request: Request) -> Response:
    return build_page_response("overlay", allow_framing=True)


def _serve_dashboard(request: Request) -> Response:
    return build_page_response("dashboard")


async def _send_word_list(words: Sequence[str], socket: WebSocket) -> None:
    """Use a WebSocket, because Chromium may block an HTTP request from a local file in OBS to loopback."""
    with suppress(WebSocketDisconnect, OSError):
        await socket.accept()
        await socket.send_json(words)
        await socket.close()


async def _get_overlay_url(request: Request) -> Response:
    """Use the request's host, which may differ from the address that the daemon is bound to."""
    _, _, query = request.state.addresses.overlay.partition("?")
    return JSONResponse({"address": str(request.url.replace(path="/overlay", query=query))})
