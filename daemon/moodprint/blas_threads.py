"""Limiting BLAS to one thread during analysis. Its other threads would spin between the small products."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_active_limit = ExitStack()
_caller_count = 0


@cache
def _get_controller() -> ThreadpoolController:
    return ThreadpoolController()  # scans the loaded libraries, which takes milliseconds


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Context manager or decorator. The limit is process-wide, so the last caller to exit restores it."""
    global _caller_count
    with _lock:
        if not _caller_count:
            _active_limit.enter_context(_get_controller().limit(limits=1, user_api="blas"))
        _caller_count += 1
    try:
        yield
    finally:
        with _lock:
            _caller_count -= 1
            if not _caller_count:
                _active_limit.close()


def iterate_with_blas_limit[T](items: Iterator[T]) -> Iterator[T]:
    """Apply the limit while `items` computes its next value, but not while the consumer runs."""
    while True:
        with limit_blas_threads():
            try:
                item = next(items)
            except StopIteration:
                return
        yield item
