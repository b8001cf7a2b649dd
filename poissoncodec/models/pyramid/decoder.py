"""The decoder's loop over a tile's pieces."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from poissoncodec.base.geometry import Field
from poissoncodec.entropy.lane_reader import OVERRUN
from poissoncodec.entropy.lanes import MOST_LANES
from poissoncodec.errors import CorruptError
from poissoncodec.models.protocol import Glimpse
from poissoncodec.models.pyramid.framing import grid, outline, unpack_head
from poissoncodec.models.pyramid.levels import COUNTS, Store, lay_out, values
from poissoncodec.models.pyramid.reader import PROGRESS, TRACE, Reading, read_piece
from poissoncodec.models.pyramid.rule import first_sizes
from poissoncodec.models.pyramid.workspace import cells_of, most_symbols, plan, workspace

_NO_TRACE = np.zeros(0, TRACE)


class Pyramid(NamedTuple):
    """A decoded pyramid, in this thread's workspace."""

    store: Store
    levels: np.ndarray  # down to the depth that was reached
    flags: np.ndarray
    trace: np.ndarray


def unfold(
    pieces: Sequence[bytes],
    live: np.ndarray | None,
    tile: Field,
    total: int,
    stop: int | None,
    traced: bool = False,
) -> Pyramid:
    """Decode to the end of the pieces, or to `stop` kept levels. Without `stop` they must be complete."""
    space, (_, axes, order, _), cells = workspace, outline(tile), cells_of(tile)
    store, levels = space.store(cells), space.levels[: len(order) + 1]
    room = len(store.sums.narrow) // 2
    lay_out(levels, plan(tile), len(axes), room)
    levels["wide"][0, COUNTS] = True
    store.sums.wide[levels["start"][0, COUNTS]] = total

    progress = np.array([(0, -1, 0, total, 0)], PROGRESS)
    words = space.array("words", max(map(len, pieces), default=0) // 4 + 3 * MOST_LANES + OVERRUN, np.uint64)
    trace = np.empty(2 * most_symbols(levels, total), TRACE) if traced else _NO_TRACE
    flags = space.array("flags", room, np.uint8)
    reading = Reading(
        progress, space.lanes, space.tables, words, flags, first_sizes(), space.memory, space.stretch, trace
    )
    space.lanes["raw_bits"] = depth = ceiling = 0
    for number, piece in enumerate(pieces):
        if stop is not None and depth >= stop:
            break
        head = unpack_head(piece, number == 0)
        if not 0 < head.levels <= len(order) - depth:
            raise CorruptError("a tile's pieces do not add up to its levels")
        if head.ceiling and tile.unit:
            raise CorruptError("the trunk has a ceiling")
        if number == 1:
            space.expose(store, levels, live, depth, ceiling)
        depth, ceiling = min(depth + head.levels, len(order) if stop is None else stop), head.ceiling
        space.lanes["sizes"][0, : len(head.sizes)] = head.sizes
        data = np.frombuffer(bytes(piece), np.uint8, offset=len(piece) - sum(head.sizes))
        if not read_piece(
            store, levels, reading, space.batches, space.batch_splits, data, len(head.sizes), depth
        ):
            raise CorruptError("a piece does not decode")
    if stop is None and depth < len(order):
        raise CorruptError("a tile's pieces end before its cells")
    return Pyramid(store, levels[: depth + 1], flags, trace[: progress["traced"][0]])


def decode(pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int) -> np.ndarray:
    if total == 0:
        return np.zeros(outline(tile).shape, np.uint16)
    store, levels, _, _ = unfold(pieces, live, tile, total, None)
    return values(store, levels[-1]).reshape(outline(tile).shape)


def glimpse(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int, depth: int | None
) -> Glimpse:
    depth = len(tile.order) if depth is None else depth
    if total == 0:
        return Glimpse(depth, np.zeros(grid(tile, depth), np.int64))
    store, levels, _, _ = unfold(pieces, live, tile, total, outline(tile).kept_levels(depth))
    reached = outline(tile).depths[len(levels) - 1]
    return Glimpse(reached, values(store, levels[-1]).astype(np.int64).reshape(grid(tile, reached)))
