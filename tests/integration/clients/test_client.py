import asyncio

import pytest

from moodprint.errors import MoodprintError
from moodprint.events import Partial, Status, Turn, encode
from moodprint_clients.client import Client, Disconnected, Gap
from tests.support.fixtures import find_free_port, wait_until


def iterate_blocking(client):
    yield from client


def iterate_with_asyncio(client):
    with asyncio.Runner() as runner:
        messages = aiter(client)

        async def get_next_message():
            return await anext(messages, None)

        while message := runner.run(get_next_message()):
            yield message


@pytest.fixture(params=[iterate_blocking, iterate_with_asyncio])
def open_client(request):
    """Open a blocking or an asyncio client, as a generator that runs only while the test reads messages."""
    generators = []

    def open_client(*arguments, **options):
        generators.append(request.param(Client(*arguments, **options)))
        return generators[-1]

    yield open_client
    for messages in generators:
        messages.close()


def read_until(messages, message_type):
    """Return the messages up to and including the first of `message_type`."""
    received = [next(messages)]
    while not isinstance(received[-1], message_type):
        received.append(next(messages))
    return received


def read_until_live(messages):
    received = read_until(messages, Status)
    return received if received[-1].heartbeat else received + read_until_live(messages)


def disconnect_subscribers(fake_daemon):
    for subscriber in fake_daemon.web.broadcaster.subscribers:
        subscriber.close_code.get_loop().call_soon_threadsafe(subscriber.request_close, 1013)
    wait_until(lambda: not fake_daemon.web.broadcaster.subscribers)


def get_texts(messages):
    return [message.text for message in messages if isinstance(message, Turn | Partial)]


def test_client_waits_for_the_daemon_and_follows_a_restart(unstarted_daemon, open_client, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{find_free_port()}")  # which must not be used
    monkeypatch.setenv("no_proxy", "")
    messages = open_client()
    assert next(messages) == Disconnected()
    fake_daemon = unstarted_daemon.start()
    fake_daemon.publish_turn("Before it joined")
    assert not get_texts(read_until_live(messages))
    fake_daemon.publish_partial("Hel")
    fake_daemon.publish_turn("Hello")
    assert get_texts(read_until(messages, Turn)) == ["Hel", "Hello"]
    fake_daemon.stop()
    assert read_until(messages, Disconnected)[-2].type == "session.end"
    fake_daemon.start().publish_turn("While it was away")
    replayed = read_until_live(messages)
    assert replayed[0].type == "session.start"
    assert get_texts(replayed) == ["While it was away"]


def test_history_delivers_each_event_once_and_in_order(fake_daemon, open_client):
    fake_daemon.publish_turn("One")
    messages = open_client(history=True, partials=False)
    received = read_until_live(messages)
    fake_daemon.publish_partial("Unwanted")
    disconnect_subscribers(fake_daemon)
    last_turn = fake_daemon.publish_turn("Two")
    received += read_until(messages, Turn)
    logged = [message.seq for message in received if not isinstance(message, Disconnected) and message.logged]
    assert logged == list(range(1, last_turn.seq + 1))
    assert get_texts(received) == ["One", "Two"]


def test_viewer_token_yields_a_gap_after_a_disconnect(fake_daemon, open_client):
    fake_daemon.publish_turn("Earlier")
    messages = open_client(fake_daemon.addresses.websocket)
    assert not [message for message in read_until_live(messages) if isinstance(message, Gap)]
    disconnect_subscribers(fake_daemon)
    lost_turn = fake_daemon.publish_turn("Lost")
    read_until(messages, Disconnected)
    assert read_until_live(messages)[:-1] == [Gap(lost_turn.session, range(lost_turn.seq, lost_turn.seq + 2))]


def test_unknown_event_type_is_skipped(fake_daemon, open_client):
    messages = open_client()
    read_until_live(messages)
    with fake_daemon.lock:
        event = fake_daemon.publisher._stamper(Status("listening", logging=True))
        fake_daemon.web.send_event(event, encode(event).replace(b'"status"', b'"novel"'))
    fake_daemon.publish_turn("Hello")
    assert [message.type for message in read_until(messages, Turn) if message.logged] == ["speaker", "turn"]


def test_iteration_without_reconnect_ends_with_the_daemon(unstarted_daemon, open_client):
    with pytest.raises(MoodprintError, match="not running"):
        next(open_client(reconnect=False))
    fake_daemon = unstarted_daemon.start()
    messages = open_client(reconnect=False)
    read_until_live(messages)
    fake_daemon.stop()
    assert list(messages)[-1].type == "session.end"


def test_wrong_address_raises_an_error_without_the_token(fake_daemon, open_client):
    for address, cause in [
        (f"{fake_daemon.addresses.websocket}x", "refused"),
        (fake_daemon.addresses.overlay, "ws://"),
    ]:
        with pytest.raises(MoodprintError, match=cause) as error_info:
            next(open_client(address))
        assert "token=" not in str(error_info.value)


def test_commands_return_the_status(fake_daemon):
    fake_daemon.publish_turn("Hello")
    fake_daemon.publish_turn("Hello", "s2")
    client = Client()
    assert (client.pause().state, client.status().state, client.resume().state) == (
        "paused",
        "paused",
        "listening",
    )
    client.name("s1", "Ann")
    client.merge("s2", "s1")
    *_, name_event, merge_event, _ = read_until_live(iter(Client(history=True)))
    assert (name_event.name, merge_event.merged_into) == ("Ann", "s1")
    with pytest.raises(MoodprintError, match="403"):
        Client(fake_daemon.addresses.websocket).pause()


def test_dropped_connection_without_reconnect_raises(fake_daemon, open_client):
    messages = open_client(reconnect=False)
    read_until_live(messages)
    disconnect_subscribers(fake_daemon)
    with pytest.raises(MoodprintError, match=r"ended before the session did.*close code 1013"):
        list(messages)
