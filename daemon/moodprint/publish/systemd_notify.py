"""systemd integration: readiness and watchdog notifications, and journal lines without captions."""

import logging
import os
import socket
import time
import traceback
from contextlib import suppress
from pathlib import Path

from moodprint.io.sanitize import remove_control_characters


class SystemdNotifier:
    """Implements the `sd_notify` protocol. Without NOTIFY_SOCKET it does nothing."""

    def __init__(self) -> None:
        address = os.environ.pop("NOTIFY_SOCKET", "")  # child processes must not inherit it
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._watchdog_interval_seconds = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6 / 4
        self._watchdog_time = 0.0

    def send_message(self, message: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify_socket:
                notify_socket.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)

    def reset_watchdog(self) -> None:
        if 0 < self._watchdog_interval_seconds < time.monotonic() - self._watchdog_time:
            self._watchdog_time = time.monotonic()
            self.send_message("WATCHDOG=1")


class RedactingFormatter(logging.Formatter):
    """Logs only the type and location of an exception, because its message may contain a caption."""

    def format(self, record: logging.LogRecord) -> str:
        line = f"moodprint: {record.getMessage().strip()}"
        if record.exc_info and record.exc_info[0]:
            frames = traceback.extract_tb(record.exc_info[2])[-3:]
            locations = " ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
            line += f" ({record.exc_info[0].__name__} {locations})"
        return remove_control_characters(line)
