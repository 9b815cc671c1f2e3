"""The review page of a session, and its state, corrections, audio, report and exports."""

import io
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Route

from moodprint.errors import USER_ERRORS, MoodprintError
from moodprint.events import Turn
from moodprint.settings import Settings
from moodprint_clients.looks import evident
from moodprint_clients.web.page_response import NO_FRAMING_POLICY, build_page_response

if TYPE_CHECKING:
    from moodprint.sessions.session_editor import SessionEditor
    from moodprint.sessions.session_reader import TranscriptEntry

EDITOR_IDLE_SECONDS = 600  # after this a session's events and the text model are released from memory

type Handler = Callable[[Request, bytes], Response]


def build_route(path: str, handler: Handler, method: str = "GET") -> Route:
    """Run `handler(request, body)` in a worker thread. A user error becomes a JSON 400 response."""

    async def endpoint(request: Request) -> Response:
        try:
            return await run_in_threadpool(handler, request, await request.body())
        except USER_ERRORS as error:
            return JSONResponse({"error": str(error)}, 400)

    return Route(path, endpoint, methods=[method])


def encode_response(content: object) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")


class ReviewRoutes:
    """`find_log` maps the session id in a URL to a log. `recording` overrides the session's source.

    Modules that only these routes need are imported on first use, so that the daemon starts sooner.
    """

    def __init__(
        self, settings: Settings, find_log: Callable[[str], Path], recording: Path | None = None
    ) -> None:
        self._settings, self._find_log, self._recording = settings, find_log, recording
        self._lock = threading.RLock()
        self._editor: SessionEditor | None = None
        self._idle_timer: threading.Timer | None = None

    def build_routes(self) -> list[BaseRoute]:
        return [
            build_route("/sessions/{session}/review", self._get_page),
            build_route("/sessions/{session}/state", self._get_state),
            build_route("/sessions/{session}/corrections", self._post_correction, "POST"),
            build_route("/sessions/{session}/audio", self._get_audio),
            build_route("/sessions/{session}/report", self._get_report),
            build_route("/sessions/{session}/export", self._get_export),
        ]

    def open_editor(self, session_id: str) -> SessionEditor:
        """Return the up-to-date editor of a session. Only the most recent one is kept."""
        from moodprint.sessions.session_editor import SessionEditor

        path = self._find_log(session_id)
        with self._lock:
            if self._editor is None or self._editor.path != path:
                self._editor = SessionEditor(path, self._settings)
            self._editor.reload_if_changed()
            if self._idle_timer:
                self._idle_timer.cancel()
            self._idle_timer = threading.Timer(EDITOR_IDLE_SECONDS, self.release_editor)
            self._idle_timer.daemon = True
            self._idle_timer.start()
            return self._editor

    def release_editor(self) -> None:
        with self._lock:
            self._editor = None

    def _get_page(self, request: Request, _: bytes) -> Response:
        return build_page_response("review")

    def _get_state(self, request: Request, _: bytes) -> Response:
        from moodprint.emotion.labels import BURST_EMOTIONS, EMOTIONS
        from moodprint.emotion.vocal_burst import BURST_KINDS
        from moodprint_clients.exports import Format

        with self._lock:
            editor = self.open_editor(request.path_params["session"])
            if request.query_params.get("version") == editor.version:
                return encode_response(None)
            session = editor.state.session
            state = _describe_state(editor, {}) | {
                "title": PurePath(session.start.source).name or session.start.source,
                "time": session.start.time,
                "duration": session.duration,
                "hasRecording": self._find_recording(editor) is not None,
                "isRunning": editor.is_running(),
                "labels": {"turn": EMOTIONS, "burst": BURST_EMOTIONS},
                "burstKinds": BURST_KINDS,
                "exportFormats": list(Format),
            }
        if not state["isRunning"]:
            threading.Thread(target=self._preload_models, args=[editor], daemon=True).start()
        return encode_response(state)

    def _preload_models(self, editor: SessionEditor) -> None:
        """Keep model loading out of the first correction. That correction reports any error again."""
        with self._lock, suppress(*USER_ERRORS):
            editor.preload_models()

    def _post_correction(self, request: Request, body: bytes) -> Response:
        from moodprint.sessions.corrections import Correction
        from moodprint.sessions.session_editor import VersionConflictError

        try:
            correction = msgspec.json.decode(body, type=Correction)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise MoodprintError(f"the correction is invalid: {error}") from error
        with self._lock:
            editor = self.open_editor(request.path_params["session"])
            old_entries = editor.state.entries
            try:
                editor.apply_correction(correction, request.query_params.get("version"))
            except VersionConflictError as error:
                return JSONResponse({"error": str(error)}, 409)
            return encode_response(_describe_state(editor, old_entries))

    def _find_recording(self, editor: SessionEditor) -> Path | None:
        """Return None for a live session, a session made from a transcript, and a source that has moved."""
        from moodprint.audio.file_reader import AudioFile

        path = self._recording or Path(editor.state.session.start.source)
        with suppress(MoodprintError, ValueError):
            if path.is_file():
                with AudioFile(path):
                    return path
        return None

    def _get_audio(self, request: Request, _: bytes) -> Response:
        from moodprint_clients.web.audio_stream import build_audio_response

        editor = self.open_editor(request.path_params["session"])
        if (path := self._find_recording(editor)) is None:
            raise MoodprintError("the session's source is not a recording on this machine")
        return build_audio_response(path, editor.state.session.duration, request.headers.get("range"))

    def _get_report(self, request: Request, _: bytes) -> Response:
        from moodprint_clients.report import render_report

        report = render_report(self._find_log(request.path_params["session"]), self._settings)
        return HTMLResponse(report, headers={"Content-Security-Policy": NO_FRAMING_POLICY})

    def _get_export(self, request: Request, _: bytes) -> Response:
        from moodprint_clients.exports import Format, write_session

        if (format_name := request.query_params.get("format", "")) not in Format:
            raise MoodprintError(f"format must be one of {', '.join(Format)}")
        export_format, path = Format(format_name), self._find_log(request.path_params["session"])
        buffer = io.BytesIO()
        write_session(path, export_format, buffer, self._settings)
        disposition = (
            f"attachment; filename*=UTF-8''{quote(path.stem + export_format.suffix, errors='replace')}"
        )
        return Response(
            buffer.getvalue(), 200, {"Content-Disposition": disposition}, "application/octet-stream"
        )


def _describe_state(editor: SessionEditor, old_entries: dict[int, TranscriptEntry]) -> dict[str, Any]:
    """Return the speakers, and the entries that differ from `old_entries`, as the page reads them."""
    state, last_edit = editor.state, editor.state.find_last_edit()
    footprints = state.session.footprints
    return {
        "version": editor.version,
        "undoAction": last_edit and last_edit.action,
        "speakers": [
            {
                "id": speaker,
                "name": name,
                "footprint": footprints[speaker].label if speaker in footprints else None,
            }
            for speaker, name in state.session.speakers.names.items()
        ],
        "entries": [
            _describe_entry(entry) for seq, entry in state.entries.items() if entry != old_entries.get(seq)
        ],
        "removedSeqs": list(old_entries.keys() - state.entries.keys()),
    }


def _describe_entry(entry: TranscriptEntry) -> dict[str, Any]:
    event = entry.event
    description = {
        "type": event.type,
        "seq": event.seq,
        "start": event.start,
        "end": event.end,
        "speaker": event.speaker,
        "label": evident(event.emotion) or "neutral",
        "footprint": entry.footprint and entry.footprint.emotion.label,
    }
    if not isinstance(event, Turn):
        return description | {"kind": event.kind}
    return description | {
        "words": event.text.split(),
        "wordStarts": event.word_starts,
        "wordConfidences": event.word_confidences,
        "loudnessDb": event.prosody and event.prosody.loudness_db,
    }
