"""One tile's stored values to its pieces."""

import math
from typing import Any, NamedTuple

import numpy as np

from poissoncodec.base.geometry import Field, Geometry, Shape
from poissoncodec.models.protocol import Coded, Model, Sparse
from poissoncodec.values import cells
from poissoncodec.values.cells import Values
from poissoncodec.values.mask import Mask
from poissoncodec.values.runs import Runs
from poissoncodec.values.sparse import painted, scanned


class Block(NamedTuple):
    """A tile's stored values: an array in any layout, or the runs of its non-zero cells."""

    shape: Shape
    dtype: np.dtype
    content: np.ndarray | Runs

    def snapshot(self) -> np.ndarray:
        """A copy that no other thread can change between its checksum and its coding."""
        if isinstance(self.content, Runs):
            return painted(self.content, self.shape, self.dtype)
        return np.array(self.content, order="C")


class Method(NamedTuple):
    """How all of an array's tiles are coded. `values` is None for a model that does not hold counts."""

    model: Model
    values: Values | None
    geometry: Geometry
    best: bool
    scan: bool  # whether to see if a dense block is sparse
    options: dict[str, Any]


class Packed(NamedTuple):
    """A coded tile. Only an array of one tile learns its `order` while it is coded."""

    cells: int
    total: int
    pieces: list[bytes]
    mask: bytes | None = None
    marks: dict[int, int] | None = None
    order: Shape | None = None


def _listed(block: Block, model: Model, values: Values) -> Block:
    """The block as runs, if it is sparse and the model takes lists."""
    if model.takes_lists and 0 not in values.marks and not isinstance(block.content, Runs):
        return block._replace(content=scanned(block.content) or block.content)
    return block


def _separate(
    block: Block, model: Model, values: Values
) -> tuple[np.ndarray | Sparse, Mask | None, bytes | None]:
    """The counts, the mask, and the checksum of the stored values if that was at hand."""
    if isinstance(block.content, Runs) and (model.takes_lists or not len(block.content.start)):
        return *values.separate_runs(block.content, block.shape), None
    snapshot = block.snapshot()
    checksum = cells.checksum(snapshot)
    return *values.separate(snapshot, own=True), checksum


def _is_empty(counts: np.ndarray | Sparse) -> bool:
    return not len(counts.index) if isinstance(counts, Sparse) else not counts.any()


def order_for(block: Block, model: Model, values: Values, geometry: Geometry) -> Shape | None:
    """The order that suits a tile, or None if it has no counts."""
    counts, _, _ = _separate(_listed(block, model, values), model, values)
    return None if _is_empty(counts) else tuple(model.choose_order(counts, geometry.tile_levels))


def pack_tile(block: Block, method: Method) -> Packed:
    model, values, geometry, best, scan, options = method
    size, order = math.prod(block.shape), None
    if values is None:
        snapshot = block.snapshot()
        return Packed(size, 0, [cells.checksum(snapshot) + model.encode_values(snapshot, best)])
    block = _listed(block, model, values) if scan else block
    counts, mask, checksum = _separate(block, model, values)
    if isinstance(counts, Sparse) and len(counts.index) and not model.would_list(counts):
        counts = counts.dense()
    live = mask.live if mask and not isinstance(counts, Sparse) else None
    if not values.peak or (isinstance(counts, Sparse) and _is_empty(counts)):
        coded = Coded(0, [])
    elif model.chooses_order and not geometry.top:
        order, coded = model.encode_whole(counts, live, values.peak // values.divisor, best)
    else:
        coded = model.encode(
            counts, live, Field(block.shape, geometry.inner), geometry.first_depth, best, **options
        )

    pieces = []
    if coded.total:
        if coded.listed:
            stored = cells.stored_values(coded.listed, values.divisor, block.dtype)
            checksum = cells.listed_checksum(coded.listed.index, stored, mask)
        opening, *later = coded.pieces or [b""]  # A tile of one cell needs only its total.
        pieces = [(checksum or cells.checksum(block.snapshot())) + opening, *later]
    if mask:
        return Packed(size, coded.total, pieces, mask.pack(), mask.cells(), order)
    return Packed(size, coded.total, pieces, order=order)
