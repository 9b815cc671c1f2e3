"""The daemon's real publisher, session log and HTTP server, driven by a test instead of by audio.

It produces input that no recording yields reliably: markup, Arabic, a masked word, ten thousand turns.
"""

import threading
from concurrent.futures import Future
from contextlib import ExitStack, closing

from moodprint.emotion.labels import EMOTIONS, build_emotion
from moodprint.events import (
    Burst,
    Footprint,
    Partial,
    Revision,
    SessionEnd,
    SessionStart,
    Speaker,
    Status,
    Turn,
)
from moodprint.publish import credentials
from moodprint.publish.daemon_state import DaemonState
from moodprint.publish.http_server import HttpServer
from moodprint.publish.publisher import Publisher
from moodprint.publish.zeromq import ZeroMQPublisher
from moodprint.settings import Settings
from moodprint_clients.web.routes import build_routes
from tests.support.fixtures import wait_until

MARKUP = '<img src=x onerror="alert(1)"></p><script>x</script>&amp; [red]'
ARABIC = "هذا خبر رائع!"
DEVICE_NAME = "Desk microphone"
HEARTBEAT_INTERVAL_SECONDS = 0.25


def make_emotion(label="neutral", probability=0.9):
    other_probability = (1 - probability) / (len(EMOTIONS) - 1)
    probabilities = [probability if other == label else other_probability for other in EMOTIONS]
    return build_emotion(probabilities, 0.0 if label == "neutral" else probability)


class FakeDaemon:
    def __init__(self, port):
        self.port = port
        self.level = -25.0
        self.commands = []
        self.lock = threading.RLock()
        self._exit_stack = ExitStack()

    def start(self, **settings):
        self.settings = settings = Settings(port=self.port, **settings)
        stack, daemon_state = self._exit_stack, DaemonState()
        keys = credentials.load_credentials(daemon_state.state_directory)
        zeromq = stack.enter_context(closing(ZeroMQPublisher(daemon_state.runtime_directory)))
        self.addresses = credentials.build_addresses(keys, settings.host, self.port, zeromq.address)
        listener = stack.enter_context(credentials.create_listening_socket(settings.host, self.port))
        web = HttpServer(listener, settings, keys, self.addresses, build_routes(settings), self._execute)
        self.web = stack.enter_context(closing(web))
        self.publisher = Publisher(settings, [web.send_event, zeromq.send_event])
        self.state = "listening"
        self.begin_session()
        stack.callback(self.end_session)
        stack.enter_context(daemon_state.publish_addresses(self.addresses))
        stop_event = threading.Event()
        heartbeat_thread = threading.Thread(target=self._send_heartbeats, args=[stop_event])
        heartbeat_thread.start()
        stack.callback(heartbeat_thread.join)
        stack.callback(stop_event.set)
        return self

    def stop(self):
        self._exit_stack.close()

    def begin_session(self):
        self.position, self.turn_count, self.names, self._turn_numbers = 0.0, 0, {}, {}
        with self.lock:
            self.publisher.begin_session(SessionStart(source=DEVICE_NAME, call=self.settings.call))
        self.publish_status(self.state)

    def end_session(self, reason="stopped"):
        with self.lock:
            self.publisher.end_session(SessionEnd(reason=reason, duration=self.position))

    def publish(self, *events):
        with self.lock:
            self.publisher.publish_events(events)
        return events[0]

    def wait_for_subscribers(self, count=1):
        wait_until(lambda: len(self.web.broadcaster.subscribers) >= count)

    def publish_status(self, state, **fields):
        with self.lock:
            self.state = state
            level = self.level if state == "listening" else None
            self.publish(Status(state, self.publisher.is_logging, DEVICE_NAME, level, **fields))

    def name_speaker(self, speaker, name):
        self.names[speaker] = name
        self.publish(Speaker(speaker, name))

    def merge_speakers(self, speaker, into):
        self.publish(Speaker(speaker, self.names[speaker], merged_into=into))

    def publish_partial(self, text, channel=0):
        return self.publish(Partial(channel, self.position, self.position + 1, text))

    def publish_turn(
        self, text, speaker="s1", label="neutral", probability=0.9, language="en", channel=0, **fields
    ):
        """Publish a turn and its footprint, and return the stamped turn. `fields` are passed to `Turn`."""
        if speaker not in self.names:
            self.name_speaker(speaker, f"Speaker {len(self.names) + 1}")
        start, emotion = self.position, make_emotion(label, probability)
        self.position += 1 + len(text) / 15
        self.turn_count += 1
        turn = Turn(channel, start, self.position - 0.5, speaker, text, language, emotion, emotion, **fields)
        turn.seq = self.turn_count  # as an `Analyzer` numbers it; the publisher then stamps it
        self.publish(turn, Footprint(speaker, emotion, [self.turn_count - 1]))
        self._turn_numbers[turn.seq] = self.turn_count
        return turn

    def publish_revision(self, turn, source="model", **fields):
        return self.publish(Revision(self._turn_numbers[turn.seq], source, **fields))

    def publish_burst(self, kind, speaker="s1", label="happy"):
        start = self.position
        self.position += 1.5
        return self.publish(Burst(0, start, start + 1, speaker, kind, make_emotion(label)))

    def _send_heartbeats(self, stop_event):
        while not stop_event.wait(HEARTBEAT_INTERVAL_SECONDS):
            with self.lock:
                self.publish_status(self.state, heartbeat=True)

    def _execute(self, command):
        self.commands.append(command)
        match type(command).__name__:
            case "Pause":
                self.publish_status("paused")
            case "Resume":
                self.publish_status("listening")
            case "Name":
                self.name_speaker(command.speaker, command.name)
            case "Merge":
                self.merge_speakers(command.speaker, command.into)
            case "Unmerge":
                self.name_speaker(command.speaker, self.names[command.speaker])
        future = Future()
        future.set_result(None)
        return future
