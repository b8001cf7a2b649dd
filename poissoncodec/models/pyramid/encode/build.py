"""From a tile's cells to its pyramid of sums, in this thread's workspace."""

from typing import NamedTuple

import numpy as np

from poissoncodec.base.geometry import Field
from poissoncodec.entropy.laws.splits import NARROW_LIMIT
from poissoncodec.errors import LimitError
from poissoncodec.models.protocol import TOTAL_LIMIT
from poissoncodec.models.pyramid.encode.order import OPEN, sum_levels
from poissoncodec.models.pyramid.framing import outline
from poissoncodec.models.pyramid.levels import COUNTS, MARGIN, ORDER, Store, lay_out, values
from poissoncodec.models.pyramid.workspace import Room, plan, workspace

# Batches in a sample, by default and at the best effort.
QUICK_BATCHES, BEST_BATCHES = 16, 128
QUICK_SHARE = 1 / 256  # of a level, on which its axis is chosen


class Pyramid(NamedTuple):
    """`tile` has the order in use. The first `wide` levels need wide rows, and the last are `listed`."""

    tile: Field
    levels: np.ndarray
    room: Room
    total: int
    wide: int
    listed: int = 0

    def store(self, wide: bool) -> Store:
        return workspace.store(self.room, wide)

    def stages(self, first: int, stop: int) -> list[tuple[bool, int, int]]:
        """Some levels, as stretches of one width: whether that is wide, the first depth and the last."""
        if self.wide <= first or self.wide >= stop:
            return [(self.wide > first, first, stop)]
        return [(True, first, self.wide), (False, self.wide, stop)]


def sample(wide: bool, best: bool) -> np.ndarray:
    count = BEST_BATCHES if best else QUICK_BATCHES
    return workspace.batches(wide, count + 1)[: count + 1]


def open_plan(tile: Field, open_levels: int) -> np.ndarray:
    """A copy of the tile's plan, in which the axes of the first levels are yet to be chosen."""
    rows = plan(tile).copy()
    rows[ORDER, :open_levels] = OPEN
    return rows


def ordered(tile: Field, rows: np.ndarray) -> Field:
    """The tile with the order of a plan. The levels that split nothing go first."""
    _, axes, order, depths = outline(tile)
    idle = (
        [axis for depth, axis in enumerate(tile.order) if depth not in depths]
        if len(order) < len(tile.order)
        else []
    )
    return Field(tile.shape, (*idle, *map(axes.__getitem__, rows[ORDER, : len(order)].tolist())))


def sum_up(
    levels: np.ndarray, rows: np.ndarray, room: Room, depth: int, wide: bool, density: float, best: bool
) -> tuple[int, int]:
    """Fill the levels above `depth`, whose own is in the store. Returns the total, and how many are wide."""
    share, wide_levels = 1.0 if best else QUICK_SHARE, len(levels) - 1 if wide else 0
    store = workspace.store(room, wide)
    if not wide:
        depth = sum_levels(store.sums, levels, rows, sample(False, best), depth, share, density, NARROW_LIMIT)
        if levels[depth]["union"] < NARROW_LIMIT:
            return int(values(store, levels[0])[0]), 0
        narrow, store, wide_levels = store, workspace.store(room, True), depth + 1
        for level in levels[depth : depth + 2]:
            values(store, level)[:] = values(narrow, level)
    depth = sum_levels(store.sums, levels, rows, sample(True, best), depth, share, 1.0, TOTAL_LIMIT)
    if levels[depth]["union"] >= TOTAL_LIMIT:
        raise LimitError(f"a tile's total reaches the limit of {TOTAL_LIMIT}")
    return int(values(store, levels[0])[0]), wide_levels


def build(counts: np.ndarray, peak: int, tile: Field, choose: bool, best: bool) -> Pyramid:
    """Sum the cells, of which `peak` is the largest. With `choose`, the levels take the best order."""
    _, axes, order, _ = outline(tile)
    depth, room, wide = len(order), Room(counts.size), peak >= NARROW_LIMIT
    levels, rows = workspace.levels[: depth + 1], open_plan(tile, depth) if choose else plan(tile)
    lay_out(levels, rows, len(axes), depth, 0, room.pyramid)
    cells = levels[depth]
    cells["wide"][COUNTS], cells["union"] = peak >= 1 << 16, (1 << peak.bit_length()) - 1
    stored = workspace.store(room, wide).sums[peak >= 1 << 16][MARGIN : MARGIN + counts.size]
    stored.reshape(counts.shape)[...] = counts
    total, wide_levels = sum_up(levels, rows, room, depth, wide, 0.5, best)
    return Pyramid(ordered(tile, rows) if choose else tile, levels, room, total, wide_levels)
