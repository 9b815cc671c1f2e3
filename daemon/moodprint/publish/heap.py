"""Returning freed memory to the operating system. glibc otherwise retains the longest segment's peak."""

import ctypes

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # other C libraries lack it


def trim_heap() -> None:
    if _malloc_trim:
        _malloc_trim(0)
