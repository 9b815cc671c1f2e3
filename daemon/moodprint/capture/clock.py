"""Clock types. Components take a `Clock` parameter, so that tests can control time."""

import time
from collections.abc import Callable

type Clock = Callable[[], float]  # returns seconds since an arbitrary origin

_CLOCK_ID = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def get_boot_time() -> float:
    """Return the clock for audio timestamps. Unlike `time.monotonic`, it advances during suspend."""
    return time.clock_gettime(_CLOCK_ID)
