"""The memory that a thread's kernels work in. It is kept between calls, because fresh pages are slow."""

import functools
import math
import threading

import numpy as np

from poissoncodec.base.geometry import Field
from poissoncodec.base.jit import aligned
from poissoncodec.entropy.lanes import LANES
from poissoncodec.entropy.laws import SPLITS
from poissoncodec.entropy.tables import thread_tables
from poissoncodec.errors import LimitError
from poissoncodec.models.pyramid.echoes import MEMORY_SHAPE
from poissoncodec.models.pyramid.framing import outline
from poissoncodec.models.pyramid.grouping import STRETCH
from poissoncodec.models.pyramid.levels import AXES, CELLS, LEVEL, ORDER, SHAPE, UNIT, Store, Sums, expose
from poissoncodec.models.pyramid.nodes import NODES
from poissoncodec.models.pyramid.nonzero import scratch

# Nodes are counted in 32 bits, and a pyramid has up to three times its cells.
MOST_CELLS = 1 << 29
MOST_LEVELS = 63
SAMPLE_BATCHES = 128


class Workspace(threading.local):
    def __init__(self) -> None:
        self.tables = thread_tables()
        self.levels = np.zeros(MOST_LEVELS + 1, LEVEL)
        self.lanes = aligned(1, LANES)
        self.batches = aligned(SAMPLE_BATCHES + 1, NODES)
        self.batch_splits = aligned(SAMPLE_BATCHES + 1, SPLITS)
        self.memory = np.zeros(MEMORY_SHAPE, np.float32)
        self.stretch = aligned(1, STRETCH)
        self._scratch = scratch()
        self._store: Store | None = None
        self._arrays: dict[str, np.ndarray] = {}

    def array(self, name: str, size: int, dtype: type | np.dtype) -> np.ndarray:
        """The start of a named buffer, which is zero when new. Only the pages in use take memory."""
        if len(self._arrays.get(name, ())) < size:
            try:
                self._arrays[name] = aligned(size + size // 8, dtype)
            except MemoryError:
                raise LimitError("there is not enough memory for a tile of this size") from None
        return self._arrays[name][:size]

    def store(self, cells: int) -> Store:
        """Room for the two pyramids, of counts and of live cells, in either width."""
        if self._store is None or len(self._store.others) != cells:
            self._store = self._new_store(cells)
        return self._store

    def _new_store(self, cells: int) -> Store:
        if cells > MOST_CELLS:
            raise LimitError(f"a tile of {cells} cells is past the limit of {MOST_CELLS}")
        size = 2 * (3 * cells + MOST_LEVELS)
        return Store(
            Sums(self.array("narrow", size, np.uint16), self.array("wide", size, np.int64)),
            self.array("others", cells, np.uint32),
            self.array("groups", 2 * (cells + 8), np.uint8).reshape(2, -1),
            *self._scratch,
        )

    def expose(
        self, store: Store, levels: np.ndarray, live: np.ndarray | None, first: int, ceiling: int
    ) -> None:
        """Let the splits from depth `first` on know the live cells, if that tells them anything."""
        if live is not None or ceiling:
            room = len(store.sums.narrow) // 2
            store.sums.narrow[room : room + levels["nodes"][-1]] = True if live is None else live.reshape(-1)
            expose(store, levels, first, ceiling)


workspace = Workspace()


@functools.lru_cache(maxsize=256)
def plan(tile: Field) -> np.ndarray:
    """A tile's geometry, for the kernels. Copy it before changing it."""
    shape, axes, order, _ = outline(tile)
    rows = np.ones((4, max(AXES, MOST_LEVELS)), np.int64)
    for row, lengths in ((SHAPE, shape), (CELLS, tile.shape), (UNIT, tile.unit or [1] * len(shape))):
        rows[row, : len(axes)] = [lengths[axis] for axis in axes]
    rows[ORDER, : len(order)] = order
    return rows


def most_symbols(levels: np.ndarray, total: int) -> int:
    """A bound on the splits and groups. A non-zero node is in one or the other."""
    return sum(min(nodes, total) for nodes in levels["nodes"][:-1].tolist())


def cells_of(tile: Field) -> int:
    return math.prod(outline(tile).shape)
