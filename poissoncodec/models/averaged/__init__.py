"""The intensity as the average over dyadic parses at many shifts, each weighted by its description length.

This estimates and codes nothing, so no file names it. A *root* is a box that one parse divides. The roots of
one shift tile the array, so each block takes a set of whole roots and adds their share to the result. The
blocks overlap, and the result does not depend on where they meet.
"""

import threading

import numpy as np

from poissoncodec.base.progress import Meter, Progress
from poissoncodec.base.threads import spread
from poissoncodec.models.averaged import passes
from poissoncodec.models.averaged.blocks import Block, plan


def intensity(
    counts: np.ndarray, exposure: np.ndarray | None, threads: int | None, progress: Progress | None
) -> np.ndarray:
    """Each cell's rate at unit exposure. A cell without exposure must have no counts, and its rate is NaN."""
    shape = counts.shape
    weights = np.broadcast_to(1.0 if exposure is None else exposure, shape)
    counts, weights = np.atleast_1d(counts.squeeze(), weights.squeeze())
    blocks, nodes = plan(counts.shape, np.count_nonzero(counts))
    scratch = threading.local()

    def work(block: Block) -> tuple[Block, np.ndarray]:
        if not hasattr(scratch, "space"):
            scratch.space = passes.Space(counts.ndim, nodes)
        return block, scratch.space.average(counts[block.box], weights[block.box], block.axes())

    out, meter, done = np.zeros(counts.shape), Meter(progress, counts.size), 0
    for number, (block, rates) in enumerate(spread(work, blocks, len(blocks), threads), 1):
        out[block.box] += rates  # In the blocks' order, so that threads do not change the rounding.
        meter.advance(out.size * number // len(blocks) - done)
        done = out.size * number // len(blocks)
    return out.reshape(shape)
