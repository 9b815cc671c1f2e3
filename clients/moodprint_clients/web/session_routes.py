"""The routes of the dashboard's Sessions view, and the review routes of every stored session."""

from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from moodprint import paths
from moodprint.sessions import session_store
from moodprint.sessions.session_log import get_log_path
from moodprint.settings import Settings
from moodprint_clients.web.review_routes import ReviewRoutes, build_route, encode_response


def build_session_routes(settings: Settings) -> list[BaseRoute]:
    review_routes = ReviewRoutes(settings, session_store.get_stored_path)
    return [
        build_route("/sessions", _list_sessions),
        build_route("/sessions/version", _get_list_version),
        build_route("/sessions/formats", _list_export_formats),
        build_route("/sessions/{session}/delete", partial(_delete_session, review_routes), "POST"),
        *review_routes.build_routes(),
    ]


def _list_sessions(request: Request, _: bytes) -> Response:
    limit_text = request.query_params.get("limit", "")
    limit = int(limit_text) if limit_text.isdecimal() and len(limit_text) < 9 else None
    return encode_response(session_store.list_sessions(limit, request.query_params.get("query", "")))


def _get_list_version(request: Request, _: bytes) -> Response:
    """Return a string that changes when a log is added, replaced or deleted, or the log `running` grows."""
    running_path = get_log_path(request.query_params.get("running") or "none")
    running_size = running_path.stat().st_size if running_path.is_file() else 0
    return encode_response(f"{paths.get_sessions_directory().stat().st_mtime_ns}-{running_size}")


def _list_export_formats(request: Request, _: bytes) -> Response:
    from moodprint_clients.exports import Format

    return encode_response(list(Format))


def _delete_session(review_routes: ReviewRoutes, request: Request, _: bytes) -> Response:
    session_store.delete_session(session_store.get_stored_path(request.path_params["session"]))
    review_routes.release_editor()
    return encode_response({})
