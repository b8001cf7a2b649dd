"""The memory that a thread's kernels work in. It is kept between calls, because fresh pages are slow."""

import functools
import itertools
import math
import threading
from typing import NamedTuple

import numpy as np

from poissoncodec.base.geometry import Field, levels_of
from poissoncodec.base.jit import aligned
from poissoncodec.entropy.lanes.state import LANES
from poissoncodec.entropy.laws.tables import thread_tables
from poissoncodec.errors import LimitError
from poissoncodec.models.pyramid.framing import outline
from poissoncodec.models.pyramid.groups import STRETCH
from poissoncodec.models.pyramid.history import HISTORY_SHAPE
from poissoncodec.models.pyramid.levels import CELLS, FIELD, LEVEL, MARGIN, ORDER, SHAPE, UNIT, Store, Sums
from poissoncodec.models.pyramid.rows import NARROW_ROWS, WIDE_ROWS
from poissoncodec.models.pyramid.syntax import PROGRESS, fresh_progress

# Nodes are counted in 32 bits, and a pyramid has up to three times its cells.
MOST_CELLS = 1 << 29
MOST_LEVELS = 63
# A place has a bit for each level.
MOST_LISTED_LEVELS = 31

_FRESH = {version: fresh_progress(version).view(np.uint8) for version in (1, 2)}


class Scratch(NamedTuple):
    """Arrays of one record each."""

    progress: np.ndarray
    lanes: np.ndarray
    tables: np.ndarray
    stretch: np.ndarray


class Room(NamedTuple):
    """What a tile needs. Its two pyramids, of counts and of live cells, are followed by its lists."""

    nodes: int  # in the finest level that is not listed
    lists: int = 0

    @property
    def pyramid(self) -> int:
        return (3 * self.nodes // MARGIN + MOST_LEVELS + 3) * MARGIN

    @property
    def first_list(self) -> int:
        return 2 * self.pyramid


class Workspace(threading.local):
    def __init__(self) -> None:
        self.levels = np.zeros(MOST_LEVELS + 1, LEVEL)
        self.scratch = Scratch(aligned(1, PROGRESS), aligned(1, LANES), thread_tables(), aligned(1, STRETCH))
        self.lane_sizes = self.scratch.lanes["sizes"][0]
        self.union = self.scratch.progress["union"]
        self._progress = self.scratch.progress.view(np.uint8)
        self._history = np.zeros(HISTORY_SHAPE, np.float32)
        self._arrays: dict[str, np.ndarray] = {}
        self._stores: dict[bool, tuple[Room, Store]] = {}

    def restart(self, version: int) -> None:
        self._progress[:] = _FRESH[version]

    def array(self, name: str, size: int, dtype: type | np.dtype) -> np.ndarray:
        """A named buffer of at least this size, which is zero when new. Only the pages in use take memory."""
        if len(array := self._arrays.get(name, ())) < max(size, 1):
            try:
                array = self._arrays[name] = aligned(size + size // 8 + 1, dtype)
            except MemoryError:
                raise LimitError("there is not enough memory for a tile of this size") from None
            self._stores.clear()
        return array  # type: ignore[return-value]

    def batches(self, wide: bool, count: int = 1) -> np.ndarray:
        return self.array(*(("wide rows", count, WIDE_ROWS) if wide else ("rows", count, NARROW_ROWS)))

    def store(self, room: Room, wide: bool) -> Store:
        """Stores for narrow and for wide rows share all but `sums.wide`."""
        if self._stores.get(wide, (None,))[0] != room:
            if room.nodes > MOST_CELLS:
                raise LimitError(f"a tile of {room.nodes} cells is past the limit of {MOST_CELLS}")
            sums, longest = room.first_list + 3 * room.lists, max(room.nodes, room.lists) + 2 * MARGIN
            store = Store(
                Sums(
                    self.array("uint16", room.first_list, np.uint16),
                    self.array("int64", sums, np.int64) if wide else self.array("int32", sums, np.int32),
                ),
                self.array("places", 2 * room.lists, np.uint32),
                self.array("others", longest, np.uint32),
                self.array("groups", 2 * longest, np.uint8)[: 2 * longest].reshape(2, -1),
                self.array("flags", room.pyramid, np.uint8),
                self._history,
            )
            self._stores[wide] = room, store
        return self._stores[wide][1]


workspace = Workspace()


@functools.lru_cache(maxsize=256)
def plan(tile: Field) -> np.ndarray:
    """A tile's geometry, for the kernels. Copy it before changing it."""
    shape, axes, order, _ = outline(tile)
    rows = np.ones((5, MOST_LEVELS), np.int64)
    for row, lengths in ((SHAPE, shape), (CELLS, tile.shape), (UNIT, tile.unit or [1] * len(shape))):
        rows[row, : len(axes)] = [lengths[axis] for axis in axes]
    rows[FIELD, : len(axes) + 1] = [0, *itertools.accumulate(levels_of(shape[axis] for axis in axes))]
    rows[ORDER, : len(order)] = order
    return rows


@functools.lru_cache(maxsize=256)
def nodes_at(tile: Field, depth: int) -> int:
    """How many nodes there are after `depth` kept levels."""
    shape, axes, order, _ = outline(tile)
    return math.prod(-(-shape[axis] >> order[depth:].count(kept)) for kept, axis in enumerate(axes))
