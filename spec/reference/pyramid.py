"""pyramid.md: levels, flags, groups and splits."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from .fields import ceil_log2, must
from .laws import law
from .nodes import Features, Level
from .rule import SLOTS, Piece, Rule
from .stream import Table


def decode(
    pieces: list[bytes],
    shape: Sequence[int],
    order: list[int],
    total: int,
    live: np.ndarray | None,
    unit: Sequence[int] | None = None,
) -> np.ndarray:
    """A tile's counts or, given the `unit` of a tile's sides, the trunk's."""
    sides = list(unit or [1] * len(shape))
    values = [-(-n // side) for n, side in zip(shape, sides, strict=True)]
    kept = [a for at, a in enumerate(order) if order[at:].count(a) <= ceil_log2(values[a])]
    sides = [side << kept.count(a) for a, side in enumerate(sides)]
    counts, homogeneous = np.full([1] * len(shape), total), np.zeros([1] * len(shape), bool)
    axes = [a for a, n in enumerate(values) if n > 1]

    opened = [Piece(piece, first=not number) for number, piece in enumerate(pieces)]
    holders = [piece for piece in opened for _ in range(piece.levels)]
    must(len(holders) == len(kept), "the pieces hold all the levels")
    latest = [192] * SLOTS
    for axis, piece in zip(kept, holders, strict=True):
        ceiling, side = opened[0].ceiling, sides[axis]
        must(not (unit and ceiling), "the trunk has no ceiling")
        exposed = piece is not opened[0] and (live is not None or ceiling > 0)
        sides[axis] //= 2
        if exposed:
            weights = block_sums(np.ones(shape, bool) if live is None else live, sides)
        else:
            lengths = np.minimum(shape[axis] - np.arange(0, shape[axis], sides[axis]), sides[axis])
            others = counts.shape[:axis] + counts.shape[axis + 1 :]
            weights = np.moveaxis(np.broadcast_to(lengths, (*others, len(lengths))), -1, axis)
        lefts = np.arange(0, weights.shape[axis], 2)
        lists = counts, np.add.reduceat(weights, lefts, axis), weights.take(lefts, axis)
        grid = tuple(counts.shape[a] for a in axes)
        level = Level(grid, axes.index(axis), side, exposed, ceiling, *(x.ravel().tolist() for x in lists))

        flags = homogeneous.ravel().tolist()
        rule = Rule(piece.lanes[0], latest, counts.shape[axis])
        with np.errstate(all="ignore"):
            left = np.reshape(read_level(piece, level, rule, flags), counts.shape)
        children = np.arange(weights.shape[axis])
        homogeneous = np.reshape(flags, counts.shape).take(children // 2, axis)
        pairs = np.stack([left, counts - left], axis + 1)
        counts = pairs.reshape(*counts.shape[:axis], -1, *counts.shape[axis + 1 :]).take(children, axis)
    for piece in opened:
        must(all(lane.words_past_end <= 1 for lane in piece.lanes), "a lane takes in at most one word more")
    return counts


def block_sums(cells: np.ndarray, sides: list[int]) -> np.ndarray:
    for axis, side in enumerate(sides):
        cells = np.add.reduceat(cells, np.arange(0, cells.shape[axis], side), axis, np.int64)
    return cells


def read_level(piece: Piece, level: Level, rule: Rule, homogeneous: list[bool]) -> list[int]:
    """Each node's left child. The level's flags are added to `homogeneous`."""
    coded = [i for i, whole in enumerate(level.whole) if whole]
    if rule.flag_lean:
        rest = 1 - abs(rule.flag_lean - 16) / 16
        lean = 1 - rest * rest if rule.flag_lean > 16 else rest * rest - 1
        for i in coded:
            homogeneous[i] |= law(0 if homogeneous[i] else 1, lean).read(piece.deal()) == 1
    left = read_groups(piece, level, 2 ** (rule.grouping - 1)) if rule.grouping else {}
    features = Features(level, rule)
    for i in coded:
        if i not in left:
            plain = homogeneous[i] or not rule.tail
            k = (law(level.n(i), level.even_lean(i)) if plain else features.law(i)).read(piece.deal())
            features.hear(i, k)
            left[i] = level.left_child(i, k)
            must(0 <= left[i] <= level.whole[i], "no count is negative")
    return [left.get(i, 0) for i in range(len(level.whole))]


def read_groups(piece: Piece, level: Level, width: int) -> dict[int, int]:
    left, nodes, run = {}, range(len(level.whole)), 8 // width
    for start in nodes[::run]:
        shifts = {i: (i - start) * width for i in nodes[start : start + run] if level.in_group(i, width)}
        if shifts:
            symbols, table = group_table(sum(level.whole[i] << at for i, at in shifts.items()), width)
            byte_of_k = symbols[piece.deal().symbol(table)]
            left.update({i: (byte_of_k >> at) % 2**width for i, at in shifts.items()})
    return left


@cache
def group_table(byte_of_n: int, width: int) -> tuple[list[int], Table]:
    symbols, chances = [], []
    for byte in range(256):
        fields = [((byte_of_n >> at) % 2**width, (byte >> at) % 2**width) for at in range(0, 8, width)]
        if all(k <= n for n, k in fields):
            chance = 1.0
            for n, k in fields:
                for i in range(min(k, n - k)):
                    chance = chance * (n - i) / (i + 1)
                chance /= 2**n
            symbols.append(byte)
            chances.append(chance)
    return symbols, Table.of_chances(chances)
