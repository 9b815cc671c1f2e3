from contextlib import closing
from pathlib import Path

import zmq

from moodprint import paths
from moodprint.events import Speaker
from moodprint.publish.zeromq import ZeroMQPublisher
from tests.support.fixtures import wait_until


def test_partials_are_requested_only_while_a_subscription_matches_them():
    with (
        closing(ZeroMQPublisher(paths.get_runtime_directory())) as publisher,
        zmq.Context() as context,
        context.socket(zmq.SUB) as subscriber,
    ):
        subscriber.connect(publisher.address)
        subscriber.subscribe(b"speaker")
        wait_until(
            lambda: (
                publisher.has_partial_subscribers()
                or publisher.send_event(Speaker("s1", "Ann"), b"{}")
                or subscriber.poll(10)
            )
        )
        assert subscriber.recv_multipart() == [b"speaker", b"{}"]
        assert not publisher.has_partial_subscribers()
        subscriber.subscribe(b"")
        wait_until(publisher.has_partial_subscribers)
        subscriber.close()
        wait_until(lambda: not publisher.has_partial_subscribers())


def test_overlong_socket_path_falls_back_to_a_private_directory(tmp_path):
    with closing(ZeroMQPublisher(paths.create_private_directory(tmp_path / ("deep" * 30)))) as publisher:
        path = Path(publisher.address.removeprefix("ipc://"))
        assert path.is_socket()
        assert not (path.stat().st_mode | path.parent.stat().st_mode) & 0o077
    assert not path.parent.exists()
