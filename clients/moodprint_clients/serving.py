"""Connects the daemon to its pages, the terminal view and the signal handlers, for `run` and `demo`."""

import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import Full, Queue

from moodprint.capture.source import AudioSource
from moodprint.events import Event
from moodprint.publish.daemon_state import DaemonState
from moodprint.publish.publisher import EventSink
from moodprint.publish.service import Service
from moodprint.publish.systemd_notify import RedactingFormatter
from moodprint.settings import Settings
from moodprint_clients.web.routes import build_routes

SHUTDOWN_TIMEOUT_SECONDS = 20
TERMINAL_QUEUE_SIZE = 10_000


def run_daemon(
    settings: Settings,
    source: AudioSource | None,
    *,
    interactive: bool,
    daemon_state: DaemonState | None = None,
) -> None:
    """With `interactive`, print the URLs and the transcript. Otherwise print no token and no caption."""
    log_handler = logging.StreamHandler()
    log_handler.setFormatter(RedactingFormatter())
    logging.basicConfig(handlers=[log_handler], level=logging.WARNING)
    logging.getLogger("moodprint").setLevel(logging.WARNING if interactive else logging.INFO)
    with ExitStack() as stack:
        service = stack.enter_context(Service(settings, source, build_routes(settings), daemon_state))

        def handle_signal(*_: object) -> None:
            service.stop()
            signal.alarm(SHUTDOWN_TIMEOUT_SECONDS)  # exit even if the analysis thread is blocked on I/O

        for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if (
                signal_number != signal.SIGHUP or signal.getsignal(signal_number) != signal.SIG_IGN
            ):  # set by `nohup`
                signal.signal(signal_number, handle_signal)
        if not interactive:
            return service.run()
        print(
            f"Overlay    {service.addresses.overlay}\nDashboard  {service.addresses.dashboard}\n", flush=True
        )
        service.run(stack.enter_context(_open_terminal_sink(settings)), partials=sys.stdout.isatty())


@contextmanager
def _open_terminal_sink(settings: Settings) -> Iterator[EventSink]:
    """Render in a separate thread, so that a blocked terminal does not block the analysis."""
    event_queue: Queue[Event | None] = Queue(TERMINAL_QUEUE_SIZE)

    def render_events() -> None:
        from moodprint_clients.terminal.caption_text import DisplayOptions
        from moodprint_clients.terminal.live_view import LiveView

        with suppress(OSError), LiveView(options=DisplayOptions(highlight_words=settings.highlight)) as view:
            while event := event_queue.get():
                view.show_message(event)

    def enqueue_event(event: Event | None, line: bytes = b"") -> None:
        with suppress(Full):
            event_queue.put_nowait(event)

    thread = threading.Thread(target=render_events, name="terminal", daemon=True)
    thread.start()
    try:
        yield enqueue_event
    finally:
        enqueue_event(None)
        thread.join(1.0)
