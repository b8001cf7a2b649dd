"""The encoder's choice of tiles."""

from typing import Any

import numpy as np

from poissoncodec.base import geometry, zstd
from poissoncodec.base.geometry import TILE_CELLS, WHOLE_CELLS, Shape
from poissoncodec.models.protocol import Model
from poissoncodec.values import dtypes
from poissoncodec.values.given import Given
from poissoncodec.values.sparse import SparseGiven, filled_share


def choose_tiles(given: Given | SparseGiven, asked: Any, model: Model) -> Shape:
    """log2 of a tile's side along each axis."""
    shape = geometry.solid(given.shape)
    levels = None if asked is None else geometry.asked_tile(given.shape, asked)
    if levels is not None and given.cells:
        return levels
    # A tile's edges would be region edges in the parse of a model that keeps to the paper's order.
    if given.cells <= TILE_CELLS or (given.cells <= WHOLE_CELLS and not model.chooses_order):
        return geometry.levels_of(shape)
    if isinstance(given, SparseGiven):  # A tile gets about as many counts as a full one has cells, or fewer.
        room = TILE_CELLS * given.cells // max(8 * len(given.whole.start), 1) if model.takes_lists else 0
        return geometry.default_tile(shape, min(max(room, TILE_CELLS), WHOLE_CELLS))
    if given.cells <= WHOLE_CELLS:
        whole = given.read(tuple(slice(0, side) for side in shape))
        if filled_share(whole)[0] * given.cells <= TILE_CELLS or _repeats_across_tiles(whole):
            return geometry.levels_of(shape)
    return geometry.default_tile(shape)


def _repeats_across_tiles(whole: np.ndarray) -> bool:
    """Whether the cells after a tile's worth add little to those before, under Zstandard."""
    from poissoncodec.models.repeats import has_repeats  # It needs numba.

    start = dtypes.patterns(whole.reshape(-1)[: 2 * TILE_CELLS])
    if not has_repeats(start):
        return False
    return zstd.quick_size(start) < 1.5 * zstd.quick_size(start[: len(start) // 2])
