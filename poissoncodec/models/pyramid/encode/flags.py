"""Flags for the blocks that the paper's rule, on their sums, finds homogeneous."""

import math

import numpy as np

from poissoncodec.models.pyramid.encode.build import Pyramid
from poissoncodec.models.pyramid.flags import EVEN_RATE
from poissoncodec.models.pyramid.framing import outline
from poissoncodec.models.pyramid.levels import CHILD_COUNTS, CHILD_LIVE, values
from poissoncodec.models.pyramid.prune import prune

# A flag stands this many levels above the last predictor's children, and so speaks for up to 63 splits.
FLAG_LEVELS = 6
# By default a tile gets flags if the predictors lose this share of the bits, and this many, where it is calm.
WORTHY_SHARE, WORTHY_BITS = 0.003, 512


def propose_flags(pyramid: Pyramid, best: bool) -> int | None:
    """Give a level flags if they are likely to shorten the tile or, if `best`, might. Returns its depth."""
    levels = pyramid.levels[: len(pyramid.levels) - 1 - pyramid.listed]
    spare = float(levels["spare_bits"].sum())
    worthy = spare >= WORTHY_BITS and spare >= WORTHY_SHARE * pyramid.levels["bits"][:-1].sum()
    if not (worthy or (best and levels["tail"].any())):
        return None
    last = int(levels["tail"].nonzero()[0][-1])
    depth, store = last + 1 - FLAG_LEVELS, pyramid.store(last < pyramid.wide)
    if depth < 0:
        return None
    shape = pyramid.levels["extent"][last + 1, : levels["axes"][0]]
    sums = values(store, levels[last], CHILD_COUNTS).reshape(shape)
    live = (
        values(store, levels[last], CHILD_LIVE).reshape(shape)
        if levels["exposed"][last]
        else np.ones_like(sums)
    )
    blocks = prune(sums, live, outline(pyramid.tile).order[depth : last + 1])[0]
    homogeneous, coded = blocks.saving.reshape(-1) == 0, blocks.sums.reshape(-1) > 0
    rate = np.count_nonzero(homogeneous & coded) / np.count_nonzero(coded)
    if not rate:
        return None
    steps = min(round(EVEN_RATE * (1 - math.sqrt(2 * min(rate, 1 - rate)))), EVEN_RATE - 1)
    levels["flag_rate"][depth], levels["flag_start"][depth] = EVEN_RATE + (steps if rate > 0.5 else -steps), 0
    store.flags[: len(homogeneous)] = homogeneous
    return depth
