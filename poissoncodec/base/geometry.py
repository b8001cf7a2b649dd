"""How one order of axes cuts an array into tiles, and tiles into blocks."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from poissoncodec.base.limits import Limits
from poissoncodec.errors import LimitError, PmdlError

Shape = tuple[int, ...]
Box = tuple[slice, ...]

# The format that is written.
VERSION = 2
# Large enough that a tile's own costs vanish, small enough for region reads and for a tile a thread.
TILE_CELLS = 1 << 21
# The most cells kept as one tile when the array is sparse, or when tile edges would be region edges.
WHOLE_CELLS = 1 << 25
# The first piece shows the array in at least this many blocks: a 16 x 16 picture.
FIRST_BLOCKS = 256
# Fewer levels than this are not worth a piece's framing.
FIRST_LEVELS = 4
# Samples hop by this share, which keeps step with no length of row.
GOLDEN = (math.sqrt(5) - 1) / 2
# The mask's code holds positions within a tile in 32 bits.
MAX_TILE_CELLS = (1 << 32) - 1


class Field(NamedTuple):
    """What encoder and decoder both know of a tile.

    `order` names the axis that each level halves, from coarse to fine. After `depth` levels a block
    is `2 ** order[depth:].count(axis)` cells long on each axis, clipped at `shape`.

    `unit` is for the trunk, whose cells are tiles: it has the tile's shape, while `shape` is the whole
    array's. The values coded then have the shape `ceil(shape / unit)`.
    """

    shape: tuple[int, ...]
    order: tuple[int, ...]
    unit: tuple[int, ...] | None = None
    version: int = VERSION  # of the file's format


def solid(shape: Shape) -> Shape:
    """The shape that is coded: an array without axes is one cell, and an empty axis has no levels."""
    return tuple(side or 1 for side in shape) or (1,)


def levels_of(shape: Iterable[int]) -> Shape:
    """How often each axis is halved to get from a box of this shape to a cell."""
    return tuple((side - 1).bit_length() for side in shape)


def shape_of(box: Box) -> Shape:
    return tuple([span.stop - span.start for span in box])


def rounds(levels: Shape) -> Shape:
    """The order of the paper's tree. Counting from the finest, a round halves each axis with levels left."""
    return tuple(axis for left in range(max(levels), 0, -1) for axis, own in enumerate(levels) if own >= left)


@functools.lru_cache(256)
def any_order(shape: Shape, levels: Shape | None = None) -> Field:
    """A tile whose order is yet to be chosen. By default each axis is halved as often as its length needs."""
    return Field(shape, rounds(levels or levels_of(shape)))


def default_tile(shape: Shape, cells: int = TILE_CELLS) -> Shape:
    """The levels of a tile that favours frames: the last two axes, then the others from inner to outer."""
    axes = range(len(shape))
    return _grown(shape, [axes[-2:], *([axis] for axis in reversed(axes[:-2]))], cells)


def slab(shape: Shape) -> Shape:
    """The levels of a tile whose cells follow each other in C order."""
    return _grown(shape, [[axis] for axis in reversed(range(len(shape)))], TILE_CELLS)


@functools.lru_cache(256)
def square(shape: Shape, cells: int) -> Shape:
    """The levels of a box of up to `cells` whose sides are as equal as the array allows."""
    return _grown(shape, [range(len(shape))], cells)


def _grown(shape: Shape, groups: Sequence[Sequence[int]], cells: int) -> Shape:
    """Double a box along each group of axes in turn, shortest side first, while it fits `cells`."""
    levels = [0] * len(shape)
    for group in groups:
        while short := [axis for axis in reversed(group) if 1 << levels[axis] < shape[axis]]:
            axis = min(short, key=levels.__getitem__)
            levels[axis] += 1
            if math.prod(min(1 << own, side) for own, side in zip(levels, shape, strict=True)) > cells:
                levels[axis] -= 1
                return tuple(levels)
    return tuple(levels)


def asked_tile(shape: Shape, tile: Any) -> Shape:
    """The levels of a user's tile: one length for all axes, or one each, where None is the whole axis."""
    sides = tuple(tile) if isinstance(tile, Iterable) else (tile,) * len(shape)
    if len(sides) != len(shape) or not all(
        s is None or (isinstance(s, int | np.integer) and s > 0) for s in sides
    ):
        raise PmdlError(f"tile needs a positive length for each of the {len(shape)} axes, not {tile!r}")
    pairs = zip(sides or (1,), solid(shape), strict=True)
    return levels_of(min(int(side or whole), whole) for side, whole in pairs)


class Geometry:
    """An array's levels, from coarse to fine. The first `top` lie above the tiles, and `inner` within."""

    def __init__(
        self, shape: Shape, tile_levels: Shape, inner: Shape | None = None, version: int = VERSION
    ) -> None:
        self.version = version
        self.shape = solid(shape)
        self.cells = math.prod(shape)
        self.tile_levels = tile_levels
        self.inner = rounds(tile_levels) if inner is None else inner
        self.unit = tuple(1 << levels for levels in tile_levels)
        self.grid = self._blocks(self.unit)
        self.tiles = math.prod(self.grid) if self.cells else 0
        # Going up from a tile, doubling the shortest side keeps blocks square.
        spans = enumerate(zip(tile_levels, levels_of(self.shape), strict=True))
        above = sorted((-level, axis) for axis, (low, high) in spans for level in range(low, high))
        self.top = len(above)
        self.order = tuple(axis for _, axis in above) + self.inner
        self._whole = tuple(slice(0, side) for side in self.shape)

    @functools.cached_property
    def tile(self) -> Shape:
        """The shape of the first tile, which no other exceeds."""
        return tuple(map(min, self.unit, self.shape))

    @property
    def trunk(self) -> Field:
        return Field(self.shape, self.order[: self.top], self.unit, self.version)

    def check(self, limits: Limits) -> None:
        limits.require("axes", len(self.shape))
        limits.require("cells", math.prod(self.shape))
        limits.require("tiles", self.tiles)
        cells = math.prod(self.tile)
        limits.require("tile_cells", cells)
        if cells > MAX_TILE_CELLS:
            raise LimitError(f"a tile of {cells:,} cells is past the format's {MAX_TILE_CELLS:,}")

    def box(self, number: int) -> Box:
        """The cells of a tile. Tiles are numbered in C order."""
        if not self.top:
            return self._whole
        spans = []
        for count, unit, side in zip(self.grid[::-1], self.unit[::-1], self.shape[::-1], strict=True):
            number, place = divmod(number, count)
            spans.append(slice(place * unit, min(place * unit + unit, side)))
        return tuple(spans[::-1])

    def number(self, place: Iterable[int]) -> int:
        """The number of the tile at a place in the grid."""
        number = 0
        for step, count in zip(place, self.grid, strict=True):
            number = number * count + step
        return number

    def field(self, box: Box) -> Field:
        return Field(shape_of(box), self.inner, None, self.version)

    def block(self, level: int) -> Shape:
        """The sides of a block after `level` levels, before clipping at the array's end."""
        below = self.order[level:]
        return tuple(1 << below.count(axis) for axis in range(len(self.shape)))

    def blocks(self, level: int) -> Shape:
        """How many blocks lie along each axis after `level` levels."""
        return self._blocks(self.block(level))

    def _blocks(self, block: Shape) -> Shape:
        return tuple(-(-side // step) for side, step in zip(self.shape, block, strict=True))

    def first_level(self) -> int:
        """The level of the first preview."""
        enough = (n for n in range(len(self.order)) if math.prod(self.blocks(n)) >= FIRST_BLOCKS)
        return next(enough, len(self.order))

    @functools.cached_property
    def first_depth(self) -> int:
        """How many of a tile's levels its first piece holds."""
        return max(self.first_level() - self.top, FIRST_LEVELS)


# A store's chunks, or a series of frames, have few geometries between them.
geometry_of = functools.lru_cache(256)(Geometry)
