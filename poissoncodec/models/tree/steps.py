"""A step from one level of the tree to the next, as it is written and read."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from poissoncodec.base.geometry import Field
from poissoncodec.entropy.batches import Channel
from poissoncodec.entropy.books import Books
from poissoncodec.entropy.shares import NOTHING, multinomial, running_sum, uniform_chain
from poissoncodec.errors import CorruptError
from poissoncodec.models.exact import reader_of
from poissoncodec.models.streams import first_byte, require_version
from poissoncodec.models.tree import GROUP_NODES, GROUPED, depth_of
from poissoncodec.models.tree.levels import Children, block_sums, children, levels_of


class Step(NamedTuple):
    """For some of a level's nodes: their totals, which took class 1, and their children's counts."""

    totals: np.ndarray
    free: np.ndarray
    family: Children
    counts: np.ndarray


def groups(nodes: int, size: int = GROUP_NODES) -> Iterator[slice]:
    """A child takes about 100 bytes while it is coded, so a level's nodes go a group at a time."""
    return (slice(start, start + size) for start in range(0, nodes, size))


def exchange(channel: Channel, step: Step, known: bool) -> None:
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


def require_whole(pieces: Sequence[bytes], tile: Field) -> None:
    if not pieces or depth_of(pieces[-1]) != len(tile.order) or (len(pieces) > 1 and not tile.order):
        raise CorruptError("the pieces do not end at the cells")


def read(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int, last: int, books: Books | None
) -> Iterator[tuple[int, Step]]:
    """The steps to each level up to number `last`, with that number. They list dead children too."""
    require_version(pieces, tile, GROUPED)
    levels = levels_of(tile)
    depths = [level.depth for level in levels]
    ends = [0]
    for piece in pieces if tile.order else ():
        if depth_of(piece) not in depths[ends[-1] + 1 :]:
            raise CorruptError("a piece ends at no later level of the tree")
        ends.append(depths.index(depth_of(piece)))
    weights: list[np.ndarray] = []
    nodes, totals = np.zeros(1, np.int64), np.array([total])
    for piece, done, end in zip(pieces, ends, ends[1:], strict=False):
        if done >= last:
            return
        if done and live is not None and not weights:
            weights = block_sums(live, levels)
        reader = reader_of(piece, books)
        for at in range(done + 1, min(end, last) + 1):
            below = []
            for own in groups(len(nodes), GROUP_NODES if first_byte(piece) & GROUPED else len(nodes)):
                family = children(
                    nodes[own], levels[at - 1], levels[at], tile.shape, weights[at] if weights else None
                )
                step = _read_step(reader, totals[own], family, bool(weights))
                if at < last:
                    filled = np.flatnonzero(step.counts)
                    below.append((family.place[filled], step.counts[filled]))
                yield at, step
            if below:
                nodes, totals = map(np.concatenate, zip(*below, strict=True))


def _read_step(reader: Channel, totals: np.ndarray, family: Children, masked: bool) -> Step:
    coded, kept = family.alive() if masked else (family, None)
    step = Step(totals, np.zeros(len(totals), bool), coded, np.zeros(len(coded.place), np.int64))
    exchange(reader, step, known=False)
    if kept is None:
        return step
    counts = np.zeros(len(kept), np.int64)
    counts[kept] = step.counts
    return Step(totals, step.free, family, counts)
