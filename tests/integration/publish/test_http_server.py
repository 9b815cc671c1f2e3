"""The real HTTP server on a real socket, with synthetic events."""

import socket
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from http.client import HTTPConnection

import pytest
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from moodprint import paths
from moodprint.emotion.labels import build_emotion
from moodprint.errors import MoodprintError
from moodprint.events import Partial, SessionEnd, SessionStart, Speaker, Status, Turn, decode
from moodprint.publish import credentials
from moodprint.publish.auth import MAX_WEBSOCKETS_PER_TOKEN
from moodprint.publish.commands import Merge, Name, Pause, Unmerge
from moodprint.publish.http_server import HttpServer
from moodprint.publish.publisher import Publisher
from moodprint.publish.remote import command
from moodprint.settings import Settings
from moodprint_clients.web.routes import build_routes
from tests.support.fixtures import EventCollector, connect_stalled_viewer, wait_until

NEUTRAL = build_emotion([1, 0, 0, 0, 0, 0, 0], 0)
PATHS = ["/overlay", "/dashboard", "/api/status", "/sessions", "/dashboard/overlay", "/", "/events"]


def make_turn(text="a secret"):
    return Turn(
        channel=0, start=0, end=1, speaker="s1", text=text, language="en", emotion=NEUTRAL, voice=NEUTRAL
    )


class ServerHarness:
    def __init__(self, **settings):
        settings = Settings(**settings)
        self.credentials, listener = (
            credentials.load_credentials(paths.get_state_directory()),
            credentials.create_listening_socket("127.0.0.1", 0),
        )
        self.port, self.commands = listener.getsockname()[1], []
        self.addresses = credentials.build_addresses(self.credentials, "127.0.0.1", self.port)
        routes = [Route("/hello", lambda request: PlainTextResponse("hello")), *build_routes(settings)]
        self.http_server = HttpServer(
            listener, settings, self.credentials, self.addresses, routes, self.submit_command
        )
        self.publisher = Publisher(settings, [self.http_server.send_event])
        self.begin_session()

    def begin_session(self):
        self.publisher.begin_session(SessionStart(source="mic"))
        self.publish_events(
            Status(state="listening", logging=True), Speaker(speaker="s1", name="Ann"), make_turn()
        )

    def publish_events(self, *events):
        self.publisher.publish_events(events)
        wait_until(
            lambda: self.http_server.broadcaster.build_heartbeat().seq == events[-1].seq,
            interval_seconds=0.002,
        )
        self.session = events[-1].session

    def submit_command(self, command):
        self.commands.append(command)
        future = Future()
        future.set_result(None)
        return future

    def send_request(self, path, token="", method="GET", body=None, **headers):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, f"{path}?token={token}" if token else path, body, headers)
        response = connection.getresponse()
        response.content = response.read()
        connection.close()
        return response

    def open_websocket(self, query, host=None, **options):
        connection = socket.create_connection(("127.0.0.1", self.port))
        return connect(f"ws://{host or f'127.0.0.1:{self.port}'}/events?{query}", sock=connection, **options)

    def read_replay(self, query):
        with self.open_websocket(query) as viewer:
            return list(iter(lambda: (event := decode(viewer.recv(60))).logged and event, False))


@pytest.fixture
def make_server():
    def create_server(**settings):
        server = ServerHarness(**settings)
        stack.callback(server.http_server.close)
        return server

    with ExitStack() as stack:
        yield create_server


@pytest.fixture
def server(make_server):
    return make_server()


def is_rejected(server, query, **options):
    with suppress(InvalidStatus), server.open_websocket(query, **options):
        return False
    return True


def test_missing_or_wrong_token_is_rejected(server):
    for token in ("", "wrong", server.credentials.owner[:-1], "%C3%A9"):
        assert {server.send_request(path, token).status for path in PATHS} == {403}
        assert server.send_request("/api/pause", token, "POST").status == 403
        assert is_rejected(server, f"token={token}")
    assert server.commands == []


def test_foreign_origin_or_host_is_rejected_despite_a_valid_token(server):
    token = server.credentials.owner
    for origin in ("https://other.example", "http://localhost:1", f"http://127.0.0.1:{server.port}.example"):
        assert {server.send_request(path, token, Origin=origin).status for path in PATHS} == {403}
        assert is_rejected(server, f"token={token}", origin=origin)
    for host in ("other.example", f"localhost.example:{server.port}", "192.0.2.1", "a@localhost", "[", ""):
        assert {server.send_request(path, token, Host=host).status for path in PATHS} == {403}
    assert is_rejected(server, f"token={token}", host="other.example")


def test_own_origin_no_origin_and_local_files_are_accepted(server):
    for origin in (
        None,
        "null",
        "http://absolute",
        f"http://127.0.0.1:{server.port}",
        f"http://localhost:{server.port}",
    ):
        assert not is_rejected(server, f"token={server.credentials.viewer}", origin=origin)
    response = server.send_request("/hello", Authorization=f"Bearer {server.credentials.owner}")
    assert (response.content, response.getheader("referrer-policy")) == (b"hello", "no-referrer")


def test_allow_hosts_and_allow_origins_are_applied(make_server):
    server = make_server(allow_hosts=("Studio.example",), allow_origins=("https://lights.example/",))
    assert not is_rejected(
        server, f"token={server.credentials.viewer}", host="studio.example", origin="https://lights.example"
    )


def test_viewer_token_reads_only_live_events(server):
    token = server.credentials.viewer
    overlay = server.send_request("/overlay", token)
    assert overlay.status == 200
    assert server.credentials.owner.encode() not in overlay.content
    assert {
        server.send_request(path, token).status for path in ("/dashboard", "/api/status", "/sessions")
    } == {403}
    assert server.send_request("/api/pause", token, "POST").status == 403
    assert all(
        is_rejected(server, f"token={token}&{query}")
        for query in ("history=1", "after=0", f"session={server.session}")
    )
    for token in (server.credentials.viewer, server.credentials.owner):
        assert [event.type for event in server.read_replay(f"token={token}")] == ["session.start", "speaker"]


def test_path_traversal_is_rejected(server):
    for path in (
        "/overlay/../serve.py",
        "/overlay/%2e%2e/dashboard",
        "/overlay/..%2fserve.py",
        "/sessions/..%2fx/report",
    ):
        assert server.send_request(path, server.credentials.owner).status == 404
    assert {
        event.session for event in server.read_replay(f"token={server.credentials.owner}&session=../x")
    } == {server.session}


def test_commands_are_validated(server):
    command("pause", server.addresses)
    command("name", server.addresses, speaker="s1", name=" Zoë ")
    assert command("merge", server.addresses, speaker="s2", into="s1").session == server.session
    command("unmerge", server.addresses, speaker="s2")
    for arguments, cause in [({"speaker": "s1"}, "name"), ({"speaker": "s1", "name": "x" * 81}, "1 to 80")]:
        with pytest.raises(MoodprintError, match=cause):
            command("name", server.addresses, **arguments)
    assert server.send_request("/api/pause", server.credentials.owner).status == 405
    assert server.commands == [Pause(), Name("s1", "Zoë"), Merge("s2", "s1"), Unmerge("s2")]


def test_viewer_token_cannot_exhaust_the_owner_connections(server):
    with ExitStack() as stack:
        for _ in range(MAX_WEBSOCKETS_PER_TOKEN):
            stack.enter_context(connect_stalled_viewer(server.addresses.websocket))
        wait_until(lambda: len(server.http_server.broadcaster.subscribers) == MAX_WEBSOCKETS_PER_TOKEN)
        assert is_rejected(server, f"token={server.credentials.viewer}")
        assert not is_rejected(server, f"token={server.credentials.owner}")
    wait_until(lambda: not is_rejected(server, f"token={server.credentials.viewer}"))


def test_paused_reader_outlasts_an_hour_of_heartbeats(server):
    config = server.http_server._server.config
    assert config.ws_ping_interval is None  # a paused reader cannot answer a ping
    with server.open_websocket(f"token={server.credentials.viewer}") as viewer:
        heartbeats = (Status("listening", True, message="x" * 500, heartbeat=True) for _ in range(4 * 3600))
        server.publish_events(*heartbeats, make_turn("after the pause"))
        events = (decode(viewer.recv(60)) for _ in range(4 * 3600 + 10))
        assert next(event for event in events if event.type == "turn").text == "after the pause"


def test_messages_have_size_and_rate_limits(server):
    assert server.send_request("/api/name", server.credentials.owner, "POST", b" " * 5000).status == 413
    wait_until(
        lambda: server.send_request("/api/pause", server.credentials.owner, "POST").status == 429,
        interval_seconds=0,
    )
    wait_until(
        lambda: server.send_request("/overlay/none", server.credentials.viewer).status == 429,
        interval_seconds=0,
    )
    assert server.send_request("/hello", server.credentials.owner).status == 200
    for messages, code in [(["x" * 5000], 1009), (["x"] * 200, 1008)]:
        with (
            server.open_websocket(f"token={server.credentials.owner}") as viewer,
            pytest.raises(ConnectionClosed) as closed,
        ):
            for message in messages:
                viewer.send(message)
            while viewer.recv(60):
                pass
        assert closed.value.rcvd.code == code


def test_history_merges_log_and_memory_across_sessions(server):
    query = f"token={server.credentials.owner}"
    server.publish_events(*(make_turn() for _ in range(2496)))
    first_session = server.session
    assert [event.seq for event in server.read_replay(f"{query}&history=1")] == list(range(1, 2501))
    assert [event.seq for event in server.read_replay(f"{query}&session={first_session}&after=2497")] == [
        2498,
        2499,
        2500,
    ]
    server.publisher.end_session(SessionEnd(reason="silence"))
    server.begin_session()
    assert [event.seq for event in server.read_replay(f"{query}&session={first_session}&after=2499")] == [
        2500,
        2501,
        1,
        2,
        3,
        4,
    ]


def test_history_comes_from_memory_without_a_log(make_server):
    server = make_server(log=False)
    assert [event.seq for event in server.read_replay(f"token={server.credentials.owner}&history=1")] == [
        1,
        2,
        3,
        4,
    ]
    assert not list(paths.get_sessions_directory().iterdir())


def test_partials_are_requested_only_while_a_subscriber_accepts_them(server):
    final_only_viewer = EventCollector(server.addresses.websocket + "&partials=0")
    assert not server.http_server.broadcaster.has_partial_subscribers
    viewer = EventCollector(server.addresses.websocket)
    assert server.http_server.broadcaster.has_partial_subscribers
    server.publish_events(Partial(channel=0, start=0, end=1, text="so"), make_turn())
    wait_until(lambda: viewer.get_events("turn") and final_only_viewer.get_events("turn"))
    assert (len(viewer.get_events("partial")), len(final_only_viewer.get_events("partial"))) == (1, 0)
    viewer.close()
    wait_until(lambda: not server.http_server.broadcaster.has_partial_subscribers)


def test_stalled_subscribers_are_disconnected_and_can_resume_from_history(server):
    with ExitStack() as stack:
        for _ in range(90):
            stack.enter_context(connect_stalled_viewer(server.addresses.websocket))
        readers = [EventCollector(server.addresses.websocket) for _ in range(10)]
        wait_until(lambda: len(server.http_server.broadcaster.subscribers) == 100)
        for _ in range(8):
            server.publish_events(*(make_turn("word " * 100) for _ in range(200)))
            last_seq = server.http_server.broadcaster.build_heartbeat().seq
            wait_until(
                lambda seq=last_seq: all(
                    reader.arrivals and reader.arrivals[-1][1].seq == seq for reader in readers
                )
            )
        wait_until(lambda: len(server.http_server.broadcaster.subscribers) == 10)
    assert all(
        [event.seq for event in reader.get_events("turn")] == list(range(5, 1605)) for reader in readers
    )
    replayed_events = server.read_replay(f"token={server.credentials.owner}&session={server.session}&after=4")
    assert replayed_events == readers[0].get_events("turn")
