"""The daemon: it opens its sockets, source and models, and runs the analysis loop until it is stopped."""

import resource
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Self

from starlette.routing import BaseRoute

from moodprint.capture.microphone import MicrophoneSource
from moodprint.capture.source import AudioSource
from moodprint.errors import MoodprintError
from moodprint.pipeline.analyzer import Analyzer
from moodprint.pipeline.model_bundle import ModelBundle
from moodprint.publish.commands import Command, Merge, Name, Pause, Resume, Unmerge
from moodprint.publish.credentials import build_addresses, create_listening_socket, load_credentials
from moodprint.publish.daemon_state import DaemonState
from moodprint.publish.http_server import HttpServer
from moodprint.publish.publisher import EventSink, Publisher
from moodprint.publish.streaming_session import StreamingSession
from moodprint.publish.systemd_notify import SystemdNotifier
from moodprint.publish.zeromq import ZeroMQPublisher
from moodprint.sessions.session_log import delete_interrupted_silent_session
from moodprint.settings import Settings
from moodprint_models.cache import prepare_models


class Service:
    """A context manager that opens every resource on entry. `run` makes its caller the analysis thread."""

    def __init__(
        self,
        settings: Settings,
        source: AudioSource | None = None,
        routes: Sequence[BaseRoute] = (),
        daemon_state: DaemonState | None = None,
        model_bundle: ModelBundle | None = None,
    ) -> None:
        self._settings, self._routes, self._state = settings, routes, daemon_state or DaemonState()
        self._source = source or MicrophoneSource(settings.device, call=settings.call)
        self._command_queue: SimpleQueue[tuple[Command, Future[None]] | None] = SimpleQueue()
        self._preloaded_bundle = model_bundle
        self._is_stopping = False
        self._notifier = SystemdNotifier()

    def __enter__(self) -> Self:
        settings, source = self._settings, self._source
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would store audio
        with ExitStack() as stack:
            # The steps that fail fast precede the models, which may have to be downloaded.
            stack.enter_context(self._state.hold_instance_lock())
            credentials = load_credentials(self._state.state_directory)
            port = credentials.port if settings.port is None else settings.port
            listener = stack.enter_context(create_listening_socket(settings.host, port))
            self._zeromq = stack.enter_context(closing(ZeroMQPublisher(self._state.runtime_directory)))
            self.addresses = build_addresses(
                credentials, settings.host, listener.getsockname()[1], self._zeromq.address
            )
            stack.callback(source.stop)
            self._starts_paused = self._state.is_paused
            if isinstance(source, MicrophoneSource) and not self._starts_paused:
                source.start()
                self._validate_device_name(source)
            if settings.captions:  # a model that is loaded on demand must not be downloaded in mid-session
                prepare_models(settings.caption_model, settings.models)
            self._model_bundle = self._preloaded_bundle or ModelBundle(settings)
            self._http_server = HttpServer(
                listener, settings, credentials, self.addresses, self._routes, self._submit_command
            )
            stack.callback(self._http_server.close)
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def run(self, *sinks: EventSink, partials: bool = False) -> None:
        """Run until the source ends or `stop` is called. `partials` says whether `sinks` need partials.

        Raises `MoodprintError` at the end if part of the transcript could not be written.
        """
        settings, source, model_bundle = self._settings, self._source, self._model_bundle
        if settings.log:
            delete_interrupted_silent_session()
        if isinstance(source, MicrophoneSource) and not self._starts_paused:
            source.wait_until_ready(is_known_device=True)
            source.discard_backlog()  # captured while the models were loading
        publisher = Publisher(settings, [self._zeromq.send_event, self._http_server.send_event, *sinks])
        create_analyzer = partial(
            Analyzer, settings, channels=source.channel_count, model_bundle=model_bundle, live=True
        )
        session = StreamingSession(
            settings, source, publisher, create_analyzer, model_bundle.versions, is_paused=self._starts_paused
        )
        end_reason = "error"
        try:
            if not self._starts_paused:
                source.start()
            with self._state.publish_addresses(self.addresses):
                if self._state.is_paused != self._starts_paused:  # changed while the models were loading
                    (session.resume if self._starts_paused else session.pause)()
                self._notifier.send_message("READY=1")
                while not (self._is_stopping or source.is_finished):
                    wait_seconds = session.run_step(self._has_partial_subscribers() or partials)
                    self._notifier.reset_watchdog()
                    with suppress(Empty):
                        if request := self._command_queue.get(timeout=wait_seconds):
                            self._execute_command(session, publisher, *request)
            end_reason = "stopped" if self._is_stopping else "end of input"
        finally:
            self._notifier.send_message("STOPPING=1")
            session.close(end_reason)
        publisher.check_logs_complete()

    def stop(self) -> None:
        """Request a stop. Safe to call from any thread, and from a signal handler."""
        self._is_stopping = True
        self._command_queue.put(None)

    def _has_partial_subscribers(self) -> bool:
        return self._zeromq.has_partial_subscribers() or self._http_server.broadcaster.has_partial_subscribers

    def _validate_device_name(self, source: MicrophoneSource) -> None:
        """Raise `MoodprintError` if the `device` setting names no input and has never worked."""
        device_name = self._settings.device
        if device_name and not self._state.is_known_device(device_name):
            source.wait_until_ready()
            if not source.error_message:
                self._state.save_device_name(device_name)

    def _submit_command(self, command: Command) -> Future[None]:
        future: Future[None] = Future()
        self._command_queue.put((command, future))
        return future

    def _execute_command(
        self, session: StreamingSession, publisher: Publisher, command: Command, future: Future[None]
    ) -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            match command:
                case Pause():
                    session.pause()
                    self._save_pause_state(True)
                case Resume():
                    session.resume()
                    self._save_pause_state(False)
                case Name(speaker, name):
                    publisher.publish_events(session.analyzer.rename(speaker, name))
                case Merge(speaker, into):
                    publisher.publish_events(session.analyzer.merge(speaker, into))
                case Unmerge(speaker):
                    publisher.publish_events(session.analyzer.unmerge(speaker))
            future.set_result(None)
        except Exception as error:
            future.set_exception(error)

    def _save_pause_state(self, is_paused: bool) -> None:
        try:
            self._state.save_pause_state(is_paused)
        except MoodprintError as error:
            raise MoodprintError(f"done, but it will not persist across a restart: {error}") from error
