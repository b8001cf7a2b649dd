"""Spreads tiles over threads."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from typing import TypeVar

import numpy as np

from poissoncodec.base import machine
from poissoncodec.base.geometry import TILE_CELLS
from poissoncodec.errors import PmdlError

Job = TypeVar("Job")
Result = TypeVar("Result")

# What a thread holds for each cell of its tile, with scratch space: 100 MB for a default tile.
BYTES_A_CELL = 50
# Threads get this share of the memory. The rest is for the array, the result and the caller.
MEMORY_SHARE = 0.25
# Jobs started beyond one a thread: enough that no thread idles while the caller takes a result.
LOOK_AHEAD = 2


def spread(
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    count: int,
    threads: int | None,
    tile_cells: int = TILE_CELLS,
) -> Iterator[Result]:
    """Like `map` over `count` jobs, each on up to `tile_cells`. Only the calling thread draws from `jobs`."""
    if threads is None:
        threads = default_threads(tile_cells) if count > 1 else 1
    elif not isinstance(threads, (int, np.integer)) or threads < 1:
        raise PmdlError(f"threads must be a whole number of at least 1, not {threads!r}")
    return map(work, jobs) if min(threads, count) <= 1 else _pooled(work, jobs, threads)


def default_threads(tile_cells: int = TILE_CELLS) -> int:
    """One for each core that the process may use, as far as its memory allows."""
    affordable = int(MEMORY_SHARE * machine.memory()) // (BYTES_A_CELL * max(tile_cells, TILE_CELLS))
    try:
        return max(min(machine.cores(), affordable), 1)
    except RuntimeError as error:
        _require_shutdown(error)
        return 1


@functools.cache
def kept_pool(workers: int, name: str = "poissoncodec") -> futures.Executor:
    """Threads are kept, because each has tables and scratch memory that are slow to set up.

    Jobs that may wait for each other need pools of different names.
    """
    return futures.ThreadPoolExecutor(workers, name)


if hasattr(os, "register_at_fork"):  # A forked child has the pools, but not their threads.
    os.register_at_fork(after_in_child=kept_pool.cache_clear)


def _pooled(work: Callable[[Job], Result], jobs: Iterable[Job], threads: int) -> Iterator[Result]:
    running: deque[futures.Future[Result]] = deque()
    try:
        for job in jobs:
            running.append(_started(work, job, threads))
            if len(running) >= threads + LOOK_AHEAD:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        futures.wait([future for future in running if not future.cancel()])


def _started(work: Callable[[Job], Result], job: Job, threads: int) -> futures.Future[Result]:
    try:
        return kept_pool(threads).submit(work, job)
    except RuntimeError as error:
        _require_shutdown(error)
    done: futures.Future[Result] = futures.Future()
    done.set_result(work(job))
    return done


def _require_shutdown(error: RuntimeError) -> None:
    """Once the main thread has ended, Python neither imports nor feeds a pool, so the caller works alone.

    Only the message tells that from other failures, after which a pool may still run the job.
    """
    if "shutdown" not in str(error):
        raise error
