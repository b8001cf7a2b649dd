"""What can be known of a tile and of its pieces without decoding, and so without numba."""

import functools
import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

from poissoncodec.base.geometry import Field
from poissoncodec.base.varint import Cursor, varint
from poissoncodec.errors import CorruptError

PIECE_LEVELS = 31  # the most that a piece's head can count
SHORT_PIECE = 1 << 16  # Below this many bytes, a lane's size in format 1 takes two bytes rather than four.
_SATURATED, _LISTED = 1, 2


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


@functools.lru_cache(maxsize=256)
def grid(tile: Field, depth: int) -> tuple[int, ...]:
    """The shape of the block sums after `depth` of the file's levels."""
    shape = outline(tile).shape
    return tuple(
        math.ceil(length / (1 << tile.order[depth:].count(axis))) for axis, length in enumerate(shape)
    )


class Head(NamedTuple):
    """`saturation` and `listed` are the first piece's. The lanes, and then the raw bits, begin at `start`."""

    levels: int
    sizes: Sequence[int]  # of the lanes
    saturation: int = 0
    listed: int = 0
    start: int = 0


def pack_head(head: Head, first: bool) -> bytes:
    """The first piece has one lane, so there the bits that count lanes announce an option instead."""
    high, numbers = len(head.sizes).bit_length() - 1, head.sizes
    if first:
        high = _SATURATED * bool(head.saturation) | _LISTED * bool(head.listed)
        numbers = [*filter(None, (head.saturation, head.listed)), *numbers]
    return bytes([head.levels | high << 5]) + b"".join(map(varint, numbers))


def unpack_head(piece: bytes, first: bool, version: int) -> Head:
    if not piece or piece[0] >> 5 > (5 if not first else _SATURATED if version == 1 else _LISTED):
        raise CorruptError("a piece's head is malformed")
    head = _unpack_head_1(piece, first) if version == 1 else _unpack_head_2(piece, first)
    if min(head.sizes) <= 0 or head.start + sum(head.sizes) > len(piece):
        raise CorruptError("a piece is shorter than its lanes")
    return head


def _unpack_head_1(piece: bytes, first: bool) -> Head:
    high, levels = divmod(piece[0], 32)
    layout = f"<{high}I" if first else f"<{(1 << high) - 1}{'H' if len(piece) < SHORT_PIECE else 'I'}"
    start = 1 + struct.calcsize(layout)
    numbers, rest = struct.unpack_from(layout, piece, 1) if start <= len(piece) else (), len(piece) - start
    if first:
        return Head(levels, [rest], sum(numbers), 0, start)
    return Head(levels, [*numbers, rest - sum(numbers)], 0, 0, start)


def _unpack_head_2(piece: bytes, first: bool) -> Head:
    (high, levels), fields = divmod(piece[0], 32), Cursor(piece, "a piece's head", 1)
    option = fields.varint() if first and high else 0
    if first and high and not 0 < option < 1 << 32:
        raise fields.malformed()
    sizes = [fields.varint() for _ in range(1 if first else 1 << high)]
    return Head(levels, sizes, option * (high == _SATURATED), option * (high == _LISTED), fields.at)


def is_verbatim(piece: bytes, tile: Field) -> bool:
    """Whether a piece holds all of the cells under Zstandard, in place of the levels that are left."""
    return tile.version > 1 and bool(piece) and not piece[0] & PIECE_LEVELS


def is_listed(pieces: Sequence[bytes], tile: Field) -> bool:
    """Whether a tile's last levels are lists."""
    if tile.version == 1 or not (pieces and pieces[0]):
        return False
    return pieces[0][0] >> 5 == _LISTED and not is_verbatim(pieces[-1], tile)


def reach(pieces: Sequence[bytes], tile: Field) -> int:
    depths = outline(tile).depths
    if pieces and is_verbatim(pieces[-1], tile):
        return depths[-1]
    return depths[min(sum(piece[0] & PIECE_LEVELS for piece in pieces if piece), len(depths) - 1)]
