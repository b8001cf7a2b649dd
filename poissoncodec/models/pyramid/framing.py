"""What can be known of a tile and of its pieces without decoding, and so without numba."""

import functools
import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

from poissoncodec.base.geometry import Field
from poissoncodec.errors import CorruptError

PIECE_LEVELS = 31  # the most that a piece's head can count
SHORT_PIECE = 1 << 16  # Below this many bytes, a lane's size takes two bytes rather than four.


class Outline(NamedTuple):
    """A tile without its axes of length 1, and without the levels that would halve such an axis."""

    shape: tuple[int, ...]  # of the values, with every axis
    axes: tuple[int, ...]  # those that are kept
    order: tuple[int, ...]  # in kept axes
    depths: tuple[int, ...]  # the file's depth after 0, 1, 2 ... kept levels

    def kept_levels(self, depth: int) -> int:
        """The fewest kept levels that reach the file's `depth`."""
        return next((kept for kept, reached in enumerate(self.depths) if reached >= depth), len(self.order))


@functools.lru_cache(maxsize=256)
def outline(tile: Field) -> Outline:
    shape = tuple(
        -(-cells // unit) for cells, unit in zip(tile.shape, tile.unit or [1] * len(tile.shape), strict=True)
    )
    axes = tuple(axis for axis, length in enumerate(shape) if length > 1)
    kept = [d for d, axis in enumerate(tile.order) if shape[axis] > 1 << tile.order[d + 1 :].count(axis)]
    return Outline(shape, axes, tuple(axes.index(tile.order[d]) for d in kept), (*kept, len(tile.order)))


def grid(tile: Field, depth: int) -> tuple[int, ...]:
    """The shape of the block sums after `depth` of the file's levels."""
    shape = outline(tile).shape
    return tuple(
        math.ceil(length / (1 << tile.order[depth:].count(axis))) for axis, length in enumerate(shape)
    )


class Head(NamedTuple):
    levels: int
    sizes: tuple[int, ...]  # of the lanes, which end the piece
    ceiling: int


def pack_head(head: Head, first: bool) -> bytes:
    """The first piece has one lane, so there the bits that count lanes announce a ceiling instead."""
    if first:
        return struct.pack("<BI", head.levels | 32, head.ceiling) if head.ceiling else bytes([head.levels])
    count = len(head.sizes)
    kind = "H" if 2 * count - 1 + sum(head.sizes) < SHORT_PIECE else "I"
    return struct.pack(f"<B{count - 1}{kind}", head.levels | (count.bit_length() - 1) << 5, *head.sizes[:-1])


def unpack_head(piece: bytes, first: bool) -> Head:
    if not piece or piece[0] >> 5 > (1 if first else 5):
        raise CorruptError("a piece's head is malformed")
    high = piece[0] >> 5
    layout = f"<{high}I" if first else f"<{(1 << high) - 1}{'H' if len(piece) < SHORT_PIECE else 'I'}"
    rest = len(piece) - 1 - struct.calcsize(layout)
    numbers = struct.unpack_from(layout, piece, 1) if rest >= 0 else ()
    sizes = (rest,) if first else (*numbers, rest - sum(numbers))
    if min(sizes) <= 0:
        raise CorruptError("a piece is shorter than its lanes")
    return Head(piece[0] & PIECE_LEVELS, sizes, sum(numbers) if first else 0)


def reach(pieces: Sequence[bytes], tile: Field) -> int:
    depths = outline(tile).depths
    return depths[min(sum(piece[0] & PIECE_LEVELS for piece in pieces if piece), len(depths) - 1)]
