"""pyramid.md: a tile's pieces, its levels and its lists."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from .fields import ceil_log2, must
from .level import read_level
from .nodes import Level
from .syntax import SLOTS, LevelHeader, Piece, is_verbatim, verbatim

NARROW = 2**30


class Decoded(NamedTuple):
    counts: np.ndarray
    last_list: list[int] | None  # The number of each cell in it, if the cells come from lists.


def decode(
    pieces: list[bytes],
    shape: Sequence[int],
    order: Sequence[int],
    total: int,
    live: np.ndarray | None,
    version: int,
    unit: Sequence[int] | None = None,
) -> Decoded:
    """A tile's counts or, given the `unit` of a tile's sides, the trunk's."""
    sides = list(unit or [1] * len(shape))
    values = [-(-n // side) for n, side in zip(shape, sides, strict=True)]
    kept = [a for at, a in enumerate(order) if order[at:].count(a) <= ceil_log2(values[a])]
    ending = pieces[-1] if pieces and is_verbatim(pieces[-1], version) else None
    opened = [Piece(piece, not at, version) for at, piece in enumerate(pieces[:-1] if ending else pieces)]
    depth = sum(piece.levels for piece in opened)
    must(depth < len(kept) if ending else depth == len(kept), "the pieces hold all the levels, once")
    if opened:
        first = opened[0]
        must(not (unit and (first.saturation or first.listed)), "the trunk has no saturation level or lists")
        must(not first.listed or (first.listed <= len(kept) <= 31 and total < NARROW), "the lists fit")

    sides = [side << kept.count(a) for a, side in enumerate(sides)]
    found = read_levels(opened, shape, values, sides, kept, total, live, version)
    for piece in opened:
        must(all(lane.words_past_end <= 1 for lane in piece.lanes), "a lane takes in at most one word more")
    if not ending:
        return found
    cells = verbatim(ending, prod(values))
    must(sum(cells) == total, "a verbatim piece adds up to the total")
    counts = np.reshape(cells, values)
    sums = block_sums(counts, [2 ** kept[depth:].count(a) for a in range(len(shape))])
    must(np.array_equal(sums, found.counts), "a verbatim piece adds up to the levels before it")
    return Decoded(counts, None)


def read_levels(
    pieces: list[Piece],
    shape: Sequence[int],
    values: list[int],
    sides: list[int],
    kept: list[int],
    total: int,
    live: np.ndarray | None,
    version: int,
) -> Decoded:
    """The sums after the pieces' levels. `sides` are the root's, in cells."""
    counts, homogeneous = np.full([1] * len(shape), total), np.zeros([1] * len(shape), bool)
    axes, listed = [a for a, n in enumerate(values) if n > 1], None
    latest = [200 if slot == 1 and version > 1 else 192 for slot in range(SLOTS)]
    holders = [piece for piece in pieces for _ in range(piece.levels)]
    for depth, (axis, piece) in enumerate(zip(kept, holders, strict=False)):
        first, side = pieces[0], sides[axis]
        exposed = piece is not first and not first.listed and (live is not None or first.saturation > 0)
        if depth == len(kept) - first.listed:
            listed, homogeneous = np.flatnonzero(counts).tolist(), np.zeros_like(homogeneous)
        sides[axis] //= 2
        if exposed:
            cells = block_sums(np.ones(shape, bool) if live is None else live, sides)
        else:
            lengths = np.minimum(shape[axis] - np.arange(0, shape[axis], sides[axis]), sides[axis])
            others = counts.shape[:axis] + counts.shape[axis + 1 :]
            cells = np.moveaxis(np.broadcast_to(lengths, (*others, len(lengths))), -1, axis)
        lefts, children = np.arange(0, cells.shape[axis], 2), np.arange(cells.shape[axis])
        level = Level(
            version=version,
            narrow=version > 1 and counts.max() < NARROW,
            grid=tuple(counts.shape[a] for a in axes),
            axis=axes.index(axis),
            side=side,
            exposed=exposed,
            saturation=first.saturation,
            listed=listed,
            whole=counts.ravel().tolist(),
            live=np.add.reduceat(cells, lefts, axis).ravel().tolist(),
            left=cells.take(lefts, axis).ravel().tolist(),
        )
        flags = homogeneous.ravel().tolist()
        header = LevelHeader(piece, latest, counts.shape[axis], listed is not None)
        with np.errstate(all="ignore"):
            left = np.reshape(read_level(piece, level, header, flags), counts.shape)
        homogeneous = np.reshape(flags, counts.shape).take(children // 2, axis)
        pairs, grid = np.stack([left, counts - left], axis + 1), counts.shape
        counts = pairs.reshape(*grid[:axis], -1, *grid[axis + 1 :]).take(children, axis)
        if listed is not None:
            listed = next_list(listed, grid, axis, counts)
    return Decoded(counts, listed)


def next_list(listed: list[int], grid: tuple[int, ...], axis: int, children: np.ndarray) -> list[int]:
    found = []
    for node in listed:
        place = list(np.unravel_index(node, grid))
        for position in range(2 * place[axis], min(2 * place[axis] + 2, children.shape[axis])):
            child = *place[:axis], position, *place[axis + 1 :]
            if children[child]:
                found.append(int(np.ravel_multi_index(child, children.shape)))
    return found


def block_sums(cells: np.ndarray, sides: list[int]) -> np.ndarray:
    for axis, side in enumerate(sides):
        cells = np.add.reduceat(cells, np.arange(0, cells.shape[axis], side), axis, np.int64)
    return cells
