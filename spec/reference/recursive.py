"""recursive.md: generations of cuts, and then the payload."""

from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from . import batches, exact
from .fields import must
from .stream import Stream

GENERATIONS, PAYLOAD = 126, 127


class Block(NamedTuple):
    box: tuple[slice, ...]
    total: int

    def choices(self) -> list[int]:
        """The block's length along each cut axis, and 1 along the others."""
        lengths = [side.stop - side.start for side in self.box]
        cut_axes = sorted(range(len(lengths)), key=lengths.__getitem__)[-3:]
        return [n if a in cut_axes else 1 for a, n in enumerate(lengths)]

    def parts(self, c: int) -> list[tuple[slice, ...]]:
        sides = []
        for side, offset in zip(self.box, np.unravel_index(c, self.choices()), strict=True):
            cut = side.start + int(offset)
            sides.append([slice(side.start, cut), slice(cut, side.stop)] if offset else [side])
        return list(product(*sides))


def admit(blocks: list[Block], leaves: list[Block]) -> list[Block]:
    opened: list[Block] = []
    for block in blocks:
        (opened if block.total and prod(block.choices()) > 1 else leaves).append(block)
    return opened


def read_generation(stream: Stream, equal: int, opened: list[Block], leaves: list[Block]) -> list[Block]:
    sizes = [prod(block.choices()) for block in opened]
    classes = batches.uniform(stream, sizes if equal else [2] * len(sizes))
    if not equal:
        asked = [i for i, c in enumerate(classes) if c and sizes[i] > 2]
        for i, value in zip(asked, batches.uniform(stream, [sizes[i] - 1 for i in asked]), strict=True):
            classes[i] = value + 1
    leaves += [block for block, c in zip(opened, classes, strict=True) if not c]
    cut = [(block.total, block.parts(c)) for block, c in zip(opened, classes, strict=True) if c]
    counts = batches.chain(stream, [(total, len(boxes)) for total, boxes in cut])
    parts = [part for (_, boxes), n in zip(cut, counts, strict=True) for part in map(Block, boxes, n)]
    return admit(parts, leaves)


def decode(
    pieces: list[bytes],
    shape: tuple[int, ...],
    order: list[int],
    total: int,
    live: np.ndarray | None,
    version: int,
) -> np.ndarray:
    leaves: list[Block] = []
    opened = admit([Block(tuple(slice(0, n) for n in shape), total)], leaves)
    stage = generations = equal = 0
    for number, (first, stream) in enumerate(exact.opened(piece, version) for piece in pieces):
        prior, target = divmod(first, 128)
        must(target > stage and not (number and prior), "stages rise, and the first piece has the prior")
        stage, equal = target, equal | prior
        while opened and generations < min(stage, GENERATIONS):
            opened = read_generation(stream, equal, opened, leaves)
            generations += 1
    must(stage == PAYLOAD, "the last piece holds the payload")

    if live is None or len(pieces) == 1:
        live = np.ones(shape, bool)
    filled = [leaf for leaf in leaves + opened if leaf.total]
    shares = [(leaf.total, [1] * int(live[leaf.box].sum())) for leaf in filled]
    must(all(weights for _, weights in shares), "a leaf with a count has a live cell")
    counts = np.zeros(shape, np.int64)
    for leaf, parts in zip(filled, batches.multinomial(stream, shares), strict=True):
        counts[leaf.box][live[leaf.box]] = parts
    return counts
