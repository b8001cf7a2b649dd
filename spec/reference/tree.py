"""tree.md: the steps of the paper's tree. A node is its first corner and its count."""

from itertools import product

import numpy as np

from . import batches, exact
from .fields import must
from .stream import Stream

Node = tuple[tuple[int, ...], int]
GROUP = 65536


def step_ends(order: list[int]) -> list[int]:
    ends, step = [len(order)], []
    for depth in range(len(order), 0, -1):
        if len(step) == 4 or order[depth - 1] in step:
            ends.insert(0, depth)
            step = []
        step.append(order[depth - 1])
    return ends


def decode(
    pieces: list[bytes],
    shape: tuple[int, ...],
    order: list[int],
    total: int,
    live: np.ndarray | None,
    version: int,
) -> np.ndarray:
    nodes: list[Node] = [((0,) * len(shape), total)]
    ends, depth = step_ends(order), -1
    for number, (first, stream) in enumerate(exact.opened(piece, version) for piece in pieces):
        grouped, target = divmod(first, 128)
        must(version > 1 or not grouped, "version 1 has no grouped pieces")
        must(target in ends and target > depth, "a piece ends at a later step")
        weighed = live if number and live is not None else np.ones(shape, bool)
        for start, end in zip([0, *ends], ends, strict=False):
            if max(depth, 0) < end <= target:
                sides = [[2 ** order[at:].count(a) for a in range(len(shape))] for at in (start, end)]
                size = GROUP if grouped else len(nodes)
                groups = [nodes[at : at + size] for at in range(0, len(nodes), size)]
                nodes = [node for group in groups for node in read_step(stream, group, weighed, *sides)]
        depth = target
    must(depth == len(order), "the last piece reaches the cells")
    counts = np.zeros(shape, np.int64)
    for cell, count in nodes:
        counts[cell] = count
    return counts


def children(corner: tuple[int, ...], weighed: np.ndarray, outer: list[int], inner: list[int]) -> dict:
    """The weight of each child that is not left out, by its corner."""
    weights = {}
    for child in product(*(range(c, c + o, i) for c, o, i in zip(corner, outer, inner, strict=True))):
        box = tuple(slice(c, c + side) for c, side in zip(child, inner, strict=True))
        if weight := int(np.count_nonzero(weighed[box])):
            weights[child] = weight
    must(weights, "a node has a child with live cells")
    return weights


def read_step(
    stream: Stream, nodes: list[Node], weighed: np.ndarray, outer: list[int], inner: list[int]
) -> list[Node]:
    families = [children(corner, weighed, outer, inner) for corner, _ in nodes]
    shares = [(count, list(family.values())) for (_, count), family in zip(nodes, families, strict=True)]
    flagged = [len(w) > 1 and not (n == 1 and w == [w[0], w[0]]) for n, w in shares]
    flags = iter(batches.flags(stream, sum(flagged)))
    classes = [next(flags) if has_flag else 0 for has_flag in flagged]
    chained = batches.chain(stream, [(n, len(w)) for (n, w), c in zip(shares, classes, strict=True) if c])
    spread = batches.multinomial(stream, [share for share, c in zip(shares, classes, strict=True) if not c])
    parts = iter(spread), iter(chained)
    return [
        (corner, count)
        for family, c in zip(families, classes, strict=True)
        for corner, count in zip(family, next(parts[c]), strict=True)
        if count
    ]
