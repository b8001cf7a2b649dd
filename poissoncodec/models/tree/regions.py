"""The parse that a tree holds."""

import itertools
from collections.abc import Sequence

import numpy as np

from poissoncodec.base.geometry import Field
from poissoncodec.models.cells import painted
from poissoncodec.models.protocol import Regions
from poissoncodec.models.tree.levels import Children, block_sums, levels_of
from poissoncodec.models.tree.steps import Step, read, require_whole


def parse(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int
) -> tuple[Regions, np.ndarray]:
    """The largest blocks with only class 0 inside, and the intensity of the paper's section 3.1."""
    require_whole(pieces, tile)
    levels = levels_of(tile)
    by_level = itertools.groupby(read(pieces, live, tile, total, len(levels) - 1, None), lambda pair: pair[0])
    steps = [_joined([step for _, step in own]) for _, own in by_level]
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


def _joined(steps: list[Step]) -> Step:
    totals, free, families, counts = zip(*steps, strict=True)
    family = Children(*map(np.concatenate, zip(*families, strict=True)))
    return Step(np.concatenate(totals), np.concatenate(free), family, np.concatenate(counts))


def _mixed(steps: list[Step]) -> list[np.ndarray]:
    """For each step, which nodes take class 1 or have a descendant that does."""
    mixed: list[np.ndarray] = []
    for step in steps[::-1]:
        below = np.zeros(len(step.counts), bool)
        below[step.counts > 0] = mixed[-1] if mixed else False
        mixed.append(step.free | np.logical_or.reduceat(below, step.family.shares(step.totals).first))
    return mixed[::-1]
