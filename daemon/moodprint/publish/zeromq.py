"""Events as `[type, json]` frames, on a Unix socket that only the user can open."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import cast

import zmq

from moodprint.errors import MoodprintError
from moodprint.events import Event

POLLIN = int(zmq.POLLIN)  # tested in every step, and enum flag arithmetic is slow
HIGH_WATER_MARK = 2000  # unread events per subscriber; it loses later ones, and sees a gap in `seq`


class ZeroMQPublisher:
    def __init__(self, directory: Path) -> None:
        """`directory` must have mode 0700, so that the socket is private before its own mode is set."""
        self._path = directory / "events.sock"
        self._temporary_directory = None
        if len(os.fsencode(self._path)) >= zmq.IPC_PATH_MAX_LEN:
            self._temporary_directory = tempfile.mkdtemp(prefix="moodprint-", dir="/tmp")
            self._path = Path(self._temporary_directory, self._path.name)
        self.address = f"ipc://{self._path}"
        self._partial_topics: set[bytes] = set()  # subscribed prefixes of b"partial"
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.XPUB)
        self._socket.sndhwm, self._socket.maxmsgsize, self._socket.linger = HIGH_WATER_MARK, 1024, 300
        try:
            self._socket.bind(self.address)
            self._path.chmod(0o600)
        except (zmq.ZMQError, OSError) as error:
            self._context.destroy(0)
            raise MoodprintError(f"cannot open the socket {self._path}: {error.strerror}") from error

    def has_partial_subscribers(self) -> bool:
        """Call it regularly: it also drains the queue of subscription messages."""
        while cast(int, self._socket.getsockopt(zmq.EVENTS)) & POLLIN:
            message = self._socket.recv()
            flag, topic = message[:1], message[1:]
            if flag == b"\x01" and b"partial".startswith(topic):
                self._partial_topics.add(topic)
            elif flag == b"\x00":
                self._partial_topics.discard(topic)
        return bool(self._partial_topics)

    def send_event(self, event: Event, line: bytes) -> None:
        self._socket.send(event.type.encode(), zmq.SNDMORE)
        self._socket.send(line)

    def close(self) -> None:
        self._context.destroy()
        self._path.unlink(missing_ok=True)
        if self._temporary_directory:
            shutil.rmtree(self._temporary_directory, ignore_errors=True)
