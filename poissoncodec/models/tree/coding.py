"""Writes and reads the tree, level by level. Only nodes with a count are ever visited."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from poissoncodec.base.geometry import Field
from poissoncodec.entropy.batches import Channel, Reader, Writer
from poissoncodec.entropy.books import Books
from poissoncodec.entropy.shares import NOTHING, multinomial, running_sum, uniform_chain
from poissoncodec.errors import CorruptError
from poissoncodec.models.cells import painted, scattered
from poissoncodec.models.protocol import Coded, Glimpse, Regions
from poissoncodec.models.streams import first_byte, piece_ends
from poissoncodec.models.tree.decide import decide
from poissoncodec.models.tree.levels import Children, Level, block_sums, children, levels_of


class Step(NamedTuple):
    """From one level to the next: each node's total, whether it took class 1, and its children's counts."""

    totals: np.ndarray
    free: np.ndarray
    family: Children
    counts: np.ndarray


def encode(counts: np.ndarray, live: np.ndarray | None, tile: Field, first: int, best: bool) -> Coded:
    levels = levels_of(tile)
    sums = block_sums(counts, levels)
    total = int(sums[0][0])
    if not total:
        return Coded(0, [])
    leading = max(sum(level.depth < first for level in levels[:-1]), 1)
    blind = len(levels) - 1 if live is None else leading
    weights = [] if live is None else block_sums(live, levels)
    steps, sizes = [], []
    nodes, totals = np.zeros(1, np.int64), np.array([total])
    for at in range(1, len(levels)):
        family = children(nodes, levels[at - 1], levels[at], tile.shape, weights[at] if at > blind else None)
        family = family.alive()[0] if at > blind else family
        parts = sums[at][family.place].astype(np.int64, copy=False)
        free, size = decide(family, parts)
        steps.append(Step(totals, free, family, parts))
        sizes.append(size)
        filled = np.flatnonzero(parts)
        nodes, totals = family.place[filled], parts[filled]
    pieces, done = [], 0
    for end in piece_ends(sizes, leading, blind):
        writer = Writer()
        for step in steps[done:end]:
            _exchange(writer, step, known=True)
        pieces.append(bytes([levels[end].depth]) + writer.finish())
        done = end
    return Coded(total, pieces)


def decode(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int, books: Books | None = None
) -> np.ndarray:
    _require_whole(pieces, tile)
    return _sums(pieces, live, tile, total, None, books)[1]


audit = decode


def glimpse(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int, depth: int | None
) -> Glimpse:
    level, sums = _sums(pieces, live, tile, total, depth, None)
    return Glimpse(level.depth, sums)


def parse(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int
) -> tuple[Regions, np.ndarray]:
    """The largest blocks with only class 0 inside, and the intensity of the paper's section 3.1."""
    _require_whole(pieces, tile)
    levels = levels_of(tile)
    steps = [step for _, step in _read(pieces, live, tile, total, None)]
    weights = None if live is None else block_sums(live, levels)
    mixed = _mixed(steps)
    # The blocks whose parents are mixed, their counts, and their rates. `reached` finds them in the step.
    index, counts = np.zeros(1, np.int64), np.array([total])
    rates = counts / max(np.prod(tile.shape) if weights is None else weights[0][0], 1)
    reached, found = np.zeros(1, np.int64), []
    for at, level in enumerate(levels):
        inner = np.zeros(len(index), bool)
        if at < len(steps):
            inner[counts > 0] = mixed[at][reached]
        start = np.stack(np.unravel_index(index[~inner], level.grid), axis=1) * level.block
        found.append((start, np.minimum(start + level.block, tile.shape), counts[~inner], rates[~inner]))
        if not inner.any():
            break
        step, family = steps[at], steps[at].family
        weight = family.weight if weights is None else weights[at + 1][family.place].astype(np.int64)
        mass = rates[inner] * np.add.reduceat(weight, family.shares(step.totals).first)[mixed[at]]
        kept, fan = mixed[at].repeat(family.fan), family.fan[mixed[at]]
        index, counts = family.place[kept], step.counts[kept]
        measured = (mass / step.totals[mixed[at]]).repeat(fan) * counts / np.maximum(weight[kept], 1)
        rates = np.where(step.free[mixed[at]].repeat(fan), measured, rates[inner].repeat(fan))
        reached = np.flatnonzero(kept[step.counts > 0])
    start, stop, counts, rates = map(np.concatenate, zip(*found, strict=True))
    regions = Regions(start, stop, counts)
    return regions, painted(tile.shape, regions, rates)


def _mixed(steps: list[Step]) -> list[np.ndarray]:
    """For each step, which nodes take class 1 or have a descendant that does."""
    mixed: list[np.ndarray] = []
    for step in steps[::-1]:
        below = np.zeros(len(step.counts), bool)
        below[step.counts > 0] = mixed[-1] if mixed else False
        mixed.append(step.free | np.logical_or.reduceat(below, step.family.shares(step.totals).first))
    return mixed[::-1]


def _exchange(channel: Channel, step: Step, known: bool) -> None:
    """Write a step, or fill in its `free` and `counts`. Every child must have a weight."""
    family, free, counts = step.family, step.free, step.counts
    shares = family.shares(step.totals)
    flagged = family.fan > 1
    # One count between two equal children is a tie, so it needs no flag.
    pairs = np.flatnonzero((family.fan == 2) & (step.totals == 1))
    flagged[pairs] = family.weight[shares.first[pairs]] != family.weight[shares.first[pairs] + 1]
    free[flagged] = channel.flags(
        "decisions", int(np.count_nonzero(flagged)), free[flagged] if known else None
    )
    uniform_chain(channel, "splits", shares.where(free), counts, known)
    weights = NOTHING if family.weight.min() == family.weight.max() else running_sum(family.weight)
    sums = (running_sum(counts), NOTHING) if known else (NOTHING, counts)
    multinomial(channel, "payloads", shares.where(~free), weights, *sums)


def _require_whole(pieces: Sequence[bytes], tile: Field) -> None:
    if not pieces or first_byte(pieces[-1]) != len(tile.order) or (len(pieces) > 1 and not tile.order):
        raise CorruptError("the pieces do not end at the cells")


def _read(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int, books: Books | None
) -> Iterator[tuple[Level, Step]]:
    """Each level below the root, with the step to it. Steps list the children without live cells too."""
    levels = levels_of(tile)
    depths = [level.depth for level in levels]
    weights: list[np.ndarray] = []
    nodes, totals, done = np.zeros(1, np.int64), np.array([total]), 0
    for number, piece in enumerate(pieces if tile.order else ()):
        if first_byte(piece) not in depths[done + 1 :]:
            raise CorruptError("a piece ends at no later level of the tree")
        if number == 1 and live is not None:
            weights = block_sums(live, levels)
        reader = Reader(piece[1:], books)
        for at in range(done + 1, depths.index(piece[0]) + 1):
            family = children(nodes, levels[at - 1], levels[at], tile.shape, weights[at] if weights else None)
            coded, kept = family.alive() if weights else (family, None)
            step = Step(totals, np.zeros(len(nodes), bool), coded, np.zeros(len(coded.place), np.int64))
            _exchange(reader, step, known=False)
            filled = np.flatnonzero(step.counts)
            nodes, totals, done = coded.place[filled], step.counts[filled], at
            if kept is not None:
                step = step._replace(family=family, counts=np.zeros(len(kept), np.int64))
                step.counts[np.flatnonzero(kept)[filled]] = totals
            yield levels[at], step


def _sums(
    pieces: Sequence[bytes],
    live: np.ndarray | None,
    tile: Field,
    total: int,
    depth: int | None,
    books: Books | None,
) -> tuple[Level, np.ndarray]:
    level, index, counts = levels_of(tile)[0], np.zeros(1, np.int64), np.array([total])
    for level, step in _read(pieces if depth != 0 else (), live, tile, total, books):
        index, counts = step.family.place, step.counts
        if depth is not None and level.depth >= depth:
            break
    return level, scattered(level.grid, index, counts)
