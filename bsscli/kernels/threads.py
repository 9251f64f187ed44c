"""One pool of threads for every kernel. Results never depend on how many threads there are."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache
from itertools import pairwise
from math import ceil
from pathlib import Path
from typing import Any, TypeVar

S = TypeVar("S")
T = TypeVar("T")
_local = threading.local()  # `limit` caps the threads that work started on this thread may use
_blas_lock = threading.Lock()
_blas_users: list[Any] = []


@cache
def usable_cores() -> int:
    """The cores that affinity, a container's quota and OMP_NUM_THREADS leave to this process."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    with suppress(OSError, ValueError):  # "max" stands for no quota
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        counts.append(ceil(int(quota) / int(period)))
    with suppress(KeyError, ValueError):
        counts.append(int(os.environ["OMP_NUM_THREADS"]))
    return max(1, min(counts))


def thread_count() -> int:
    return min(getattr(_local, "limit", usable_cores()), usable_cores())


@contextmanager
def at_most(threads: int) -> Iterator[None]:
    """Let the work inside use no more threads than this."""
    before = thread_count()
    _local.limit = max(1, min(threads, before))
    try:
        yield
    finally:
        _local.limit = before


@contextmanager
def serial_blas() -> Iterator[None]:
    """A context in which BLAS starts no threads: they would fight ours, and their number changes its rounding."""
    with _blas_lock:  # the setting is process-wide: the first to enter makes it, the last to leave undoes it
        _blas_users.append(_blas_users[0] if _blas_users else _blas().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_users.pop()
            if not _blas_users:
                limit.restore_original_limits()


@cache
def _blas() -> Any:
    import numpy  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because threads do not survive a fork."""
    return ThreadPoolExecutor(usable_cores(), "bsscli")


def each(work: Callable[[S], T], items: Sequence[S]) -> list[T]:
    """`[work(item) for item in items]` on all threads. Calls nested in `work` stay on their thread."""
    threads = min(thread_count(), len(items))
    if threads <= 1:
        return [work(item) for item in items]
    results: dict[int, T] = {}
    waiting = iter(list(enumerate(items)))

    def drain() -> None:
        with at_most(1):
            try:
                for index, item in waiting:
                    results[index] = work(item)
            finally:
                list(waiting)  # after an error or Ctrl-C, leave the other threads nothing to start

    helpers = [_pool(os.getpid()).submit(drain) for _ in range(threads - 1)]
    try:
        drain()
    finally:
        wait(helpers)
    for helper in helpers:
        helper.result()
    return [results[index] for index in range(len(items))]


def spread(work: Callable[..., object], count: int, *arguments: object) -> None:
    """Call `work(*arguments, first, last)` on ranges that together cover `range(count)`, one for each thread."""
    parts = max(1, min(thread_count(), count))
    each(lambda span: work(*arguments, *span), list(pairwise(count * i // parts for i in range(parts + 1))))
