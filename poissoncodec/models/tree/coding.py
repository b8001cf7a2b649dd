"""Writes and reads the tree, level by level. Only nodes with a count are ever visited."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from poissoncodec.base.geometry import Field
from poissoncodec.entropy.batches import Channel
from poissoncodec.entropy.books import Books
from poissoncodec.models.exact import written
from poissoncodec.models.protocol import Coded, Glimpse
from poissoncodec.models.streams import piece_ends
from poissoncodec.models.tree import GROUP_NODES, GROUPED, reach
from poissoncodec.models.tree.decide import decide
from poissoncodec.models.tree.levels import Children, block_sums, children, levels_of
from poissoncodec.models.tree.regions import parse
from poissoncodec.models.tree.steps import Step, exchange, groups, read, require_whole

__all__ = ["audit", "decode", "encode", "glimpse", "parse"]


class _Tree:
    """A tile's block sums. Of each level it keeps only the nodes and their classes, and not the children."""

    def __init__(self, counts: np.ndarray, live: np.ndarray | None, tile: Field, first: int) -> None:
        self.shape, self.levels = tile.shape, levels_of(tile)
        self.sums = block_sums(counts, self.levels)
        self.weights = [] if live is None else block_sums(live, self.levels)
        # The steps in the first piece, and those that must do without the mask.
        self.leading = max(sum(level.depth < first for level in self.levels[:-1]), 1)
        self.blind = len(self.levels) - 1 if live is None else self.leading
        self.nodes = [np.zeros(1, np.int64)]
        self.free: list[np.ndarray] = []

    def decide(self, at: int) -> float:
        """Choose the classes of level `at`, after those above it. Returns the step's rough size in bytes."""
        free, below, size = [], [], 0.0
        for own in groups(len(self.nodes[at])):
            family, parts = self._family(at, own)
            chosen, length = decide(family, parts)
            free.append(chosen)
            size += length
            if at + 2 < len(self.levels):
                below.append(family.place[parts > 0])
        self.free.append(np.concatenate(free))
        if below:
            self.nodes.append(np.concatenate(below))
        return size

    def write(self, done: int, end: int, writer: Channel) -> None:
        for at in range(done, end):
            for own in groups(len(self.nodes[at])):
                totals = self.sums[at][self.nodes[at][own]].astype(np.int64, copy=False)
                exchange(writer, Step(totals, self.free[at][own], *self._family(at, own)), known=True)

    def _family(self, at: int, own: slice) -> tuple[Children, np.ndarray]:
        """The live children of some of a level's nodes, and their counts."""
        weights = self.weights[at + 1] if at >= self.blind else None
        family = children(self.nodes[at][own], self.levels[at], self.levels[at + 1], self.shape, weights)
        family = family if weights is None else family.alive()[0]
        return family, self.sums[at + 1][family.place].astype(np.int64, copy=False)


def encode(counts: np.ndarray, live: np.ndarray | None, tile: Field, first: int, best: bool) -> Coded:
    tree = _Tree(counts, live, tile, first)
    total = int(tree.sums[0][0])
    if not total:
        return Coded(0, [])
    sizes = [tree.decide(at) for at in range(len(tree.levels) - 1)]
    pieces, done = [], 0
    for end in piece_ends(sizes, tree.leading, tree.blind):
        grouped = any(len(nodes) > GROUP_NODES for nodes in tree.nodes[done:end])
        start = tree.levels[end].depth | GROUPED * grouped
        pieces.append(written(start, functools.partial(tree.write, done, end)))
        done = end
    return Coded(total, pieces)


def decode(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int, books: Books | None = None
) -> np.ndarray:
    require_whole(pieces, tile)
    return _sums(pieces, live, tile, total, len(tile.order), books)[1]


audit = decode


def glimpse(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int, depth: int | None
) -> Glimpse:
    reached = reach(pieces, tile)
    return Glimpse(*_sums(pieces, live, tile, total, reached if depth is None else min(depth, reached), None))


def _sums(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int, depth: int, books: Books | None
) -> tuple[int, np.ndarray]:
    """The depth of the first level at or below `depth`, and its sums in uint16 or, if need be, int64."""
    last, level = next((at, level) for at, level in enumerate(levels_of(tile)) if level.depth >= depth)
    sums = np.zeros(math.prod(level.grid), np.uint16) if last else np.array([total], np.int64)
    for at, step in read(pieces, live, tile, total, last, books):
        if at == last:
            if step.counts.max() > np.iinfo(sums.dtype).max:
                sums = sums.astype(np.int64)
            sums[step.family.place] = step.counts
    return level.depth, sums.reshape(level.grid)
