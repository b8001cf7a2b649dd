"""The loops behind `runs`. They are apart because numba is slow to import, and most tiles have no runs."""

from typing import TYPE_CHECKING

import numpy as np

from poissoncodec.base.flags import WINDOW, list_flags
from poissoncodec.base.jit import kernel
from poissoncodec.base.scalars import int64, uint8, uint64

if TYPE_CHECKING:
    from poissoncodec.values.runs import Runs


@kernel
def expand(runs: "Runs", index: np.ndarray, patterns: np.ndarray) -> None:
    done = uint64(0)
    for run in range(len(runs.start)):
        cell, stop = runs.start[run], runs.start[run] + runs.length[run]
        while cell < stop:
            index[done], patterns[done] = cell, runs.pattern[run]
            cell, done = cell + 1, done + uint64(1)


@kernel
def paint(start: np.ndarray, length: np.ndarray, patterns: np.ndarray, bits: np.ndarray) -> None:
    for run in range(len(start)):
        first, pattern = uint64(start[run]), patterns[run]
        for i in range(uint64(length[run])):
            bits[first + i] = pattern


@kernel
def scan(
    bits: np.ndarray, least: np.ndarray, at: int, runs: "Runs", flags: np.ndarray, places: np.ndarray
) -> tuple[int, int]:
    """List runs from `at` until there is no more room. Returns where that was, and how many there are.

    `least[0]` is the least pattern of a run, and `least[1]` rises to the highest of the others. Each run's
    pattern is read once, so the runs are sound even if another thread changes the cells.
    """
    count, low, highest, none = 0, least[0], least[1], bits.dtype.type(0)
    while at < len(bits) and count + WINDOW <= len(runs.start):
        size, some = min(len(bits) - at, WINDOW), uint8(0)
        for i in range(uint64(size)):
            pattern = bits[uint64(at) + i]
            flags[i] = flag = uint8(pattern >= low)
            some, highest = uint8(some | flag), max(highest, none if flag else pattern)
        stop = at
        for i in range(list_flags(flags, size, at, places, int64(0)) if some else 0):
            start = int64(places[i])
            pattern = bits[uint64(start)]
            if start >= stop and pattern >= low:
                stop = start + 1
                while stop < len(bits) and bits[uint64(stop)] == pattern:
                    stop += 1
                runs.start[count], runs.length[count], runs.pattern[count] = start, stop - start, pattern
                count += 1
        at = max(at + size, stop)
    least[1] = highest
    return at, count
