"""Spreads tiles over threads."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from numbers import Integral
from typing import TypeVar

from poissoncodec.errors import PmdlError

Job = TypeVar("Job")
Result = TypeVar("Result")

# Each thread holds about 100 MB of tile and scratch space, so more than this must be asked for.
DEFAULT_THREADS = min(os.cpu_count() or 1, 4)
# Jobs started beyond one a thread: enough that no thread idles while the caller takes a result.
LOOK_AHEAD = 2


def spread(
    work: Callable[[Job], Result], jobs: Iterable[Job], count: int, threads: int | None
) -> Iterator[Result]:
    """Like `map` over `count` jobs. Only the calling thread draws from `jobs`."""
    if threads is None:
        threads = DEFAULT_THREADS
    elif not isinstance(threads, Integral) or threads < 1:
        raise PmdlError(f"threads must be a whole number of at least 1, not {threads!r}")
    workers = min(threads, count)
    return map(work, jobs) if workers <= 1 else _pooled(work, jobs, workers, kept_pool(threads))


@functools.cache
def kept_pool(workers: int) -> ThreadPoolExecutor:
    """Threads are kept, because each has tables and scratch memory that are slow to set up."""
    return ThreadPoolExecutor(workers, "poissoncodec")


if hasattr(os, "register_at_fork"):  # A forked child has the pools, but not their threads.
    os.register_at_fork(after_in_child=kept_pool.cache_clear)


def _pooled(
    work: Callable[[Job], Result], jobs: Iterable[Job], workers: int, pool: ThreadPoolExecutor
) -> Iterator[Result]:
    running: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) >= workers + LOOK_AHEAD:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        wait([future for future in running if not future.cancel()])
