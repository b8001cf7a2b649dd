"""Runs of equal bit patterns in a tile's C order: where its marks lie, or all that a sparse tile holds."""

import functools
import importlib
import math
from types import ModuleType
from typing import NamedTuple

import numpy as np


@functools.cache
def _loops() -> ModuleType:
    return importlib.import_module("poissoncodec.values.scanning")


class Runs(NamedTuple):
    """They do not overlap, and rise. `pattern` is unsigned, in this machine's byte order."""

    start: np.ndarray
    length: np.ndarray
    pattern: np.ndarray

    def where(self, chosen: np.ndarray) -> "Runs":
        index = np.flatnonzero(chosen)
        return Runs(self.start[index], self.length[index], self.pattern[index])

    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The index and the pattern of every cell in a run."""
        index = np.empty(int(self.length.sum()), np.uint32)
        patterns = np.empty(len(index), self.pattern.dtype)
        _loops().expand(self, index, patterns)
        return index, patterns

    def paint(self, bits: np.ndarray, patterns: np.ndarray | None = None) -> None:
        """Write each run's pattern, or another, into a C-contiguous unsigned array of either byte order."""
        native = np.dtype(f"u{bits.itemsize}")
        patterns = (self.pattern if patterns is None else patterns).astype(bits.dtype)
        _loops().paint(self.start, self.length, patterns.view(native), bits.reshape(-1).view(native))


def find_runs(bits: np.ndarray, least: int, expected: int = 0, most: float = math.inf) -> tuple[Runs, int]:
    """The runs of flat patterns from `least` up, and the highest other pattern.

    The search stops early once it has found more than `most` distinct patterns.
    """
    loops = _loops()
    bits = np.require(bits, requirements="A").view()
    bits.flags.writeable = False
    bounds = np.array([least, 0], bits.dtype)
    flags = np.empty(loops.WINDOW, np.uint8)
    places = np.empty(loops.WINDOW, np.uint32)
    at, room = 0, max(expected, 1 << 14) + loops.WINDOW
    parts: list[list[np.ndarray]] = []
    while not parts or at < len(bits):
        runs = Runs(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, bits.dtype))
        at, count = loops.scan(bits, bounds, at, runs, flags, places)
        parts.append([column[:count] for column in runs])
        if at < len(bits) and most < count and most < len(np.unique(parts[-1][2])):
            break
        room *= 2
    columns = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    return Runs(*columns), int(bounds[1])
