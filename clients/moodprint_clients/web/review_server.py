"""Serves the review page of one log on loopback, independently of the daemon."""

import html
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import typer
import uvicorn
from msgspec import structs

from moodprint import paths
from moodprint.publish.credentials import Credentials, build_addresses, create_listening_socket
from moodprint.publish.http_server import build_server_config
from moodprint.settings import Settings
from moodprint_clients.web.review_routes import ReviewRoutes

HOST = "127.0.0.1"
SHUTDOWN_TIMEOUT_SECONDS = 1  # a paused player keeps its audio response open indefinitely


def serve_review(log_path: Path, recording: Path | None, settings: Settings, *, open_browser: bool) -> None:
    """Print the page's URL and serve until interrupted. The port and the token are new for each run."""
    if recording:
        from moodprint.audio.file_reader import AudioFile

        with AudioFile(recording):  # raises if it has no decodable audio
            pass
    review_routes = ReviewRoutes(settings, lambda _: log_path, recording)
    review_routes.open_editor("current")  # raises if the log is unreadable
    with (
        create_listening_socket(HOST, 0) as listener,
        tempfile.NamedTemporaryFile("w", suffix=".html", dir=paths.get_runtime_directory()) as redirect_page,
    ):
        port = listener.getsockname()[1]
        credentials = Credentials(secrets.token_urlsafe(24), secrets.token_urlsafe(24), port)
        url = f"http://{HOST}:{port}/sessions/current/review?token={credentials.owner}"
        config = build_server_config(
            review_routes.build_routes(),
            structs.replace(settings, host=HOST),
            credentials,
            build_addresses(credentials, HOST, port),
        )
        config.timeout_graceful_shutdown = SHUTDOWN_TIMEOUT_SECONDS
        print(f"Review  {url}\nEach correction is saved at once. Ctrl+C stops the server.", flush=True)
        if open_browser:
            # Other users can read a browser's command line, so the token is passed in a private file.
            redirect_page.write(f'<meta http-equiv="refresh" content="0;url={html.escape(url)}">')
            redirect_page.flush()
            typer.launch(redirect_page.name)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
