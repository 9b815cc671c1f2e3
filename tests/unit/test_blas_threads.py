import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from moodprint.blas_threads import iterate_with_blas_limit, limit_blas_threads


def get_thread_count():
    np.eye(2) @ np.eye(2)
    return min(library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas")


def test_limit_applies_to_producer_but_not_consumer():
    with threadpool_limits(2, "blas"):
        producer = iterate_with_blas_limit(get_thread_count() for _ in range(2))
        assert [(thread_count, get_thread_count()) for thread_count in producer] == [(1, 2), (1, 2)]


def test_last_caller_restores_limit_when_exits_are_not_nested():
    with threadpool_limits(2, "blas"):
        first, second = limit_blas_threads(), limit_blas_threads()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert get_thread_count() == 1
        second.__exit__(None, None, None)
        assert get_thread_count() == 2
