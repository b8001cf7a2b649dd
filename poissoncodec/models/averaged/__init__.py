"""The intensity as the average over dyadic parses at many shifts, each weighted by its description length.

This estimates and codes nothing, so no file names it. A *root* is a box that one parse divides. The roots of
one shift tile the array, so each block takes a set of whole roots and adds their share to the result. The
blocks overlap, and the result does not depend on where they meet. Cells that the average cannot tell apart
then pool their counts.
"""

import threading

import numpy as np

from poissoncodec.base.progress import Meter, Progress
from poissoncodec.base.threads import spread
from poissoncodec.models.averaged import passes, pooling
from poissoncodec.models.averaged.blocks import Block, plan

# For the progress bar: averaging takes about this many times as long as pooling.
AVERAGING_PASSES = 4


def intensity(
    counts: np.ndarray, exposure: np.ndarray | None, threads: int | None, progress: Progress | None
) -> np.ndarray:
    """Each cell's rate at unit exposure. A cell without exposure must have no counts, and its rate is NaN."""
    shape, weights = counts.shape, np.broadcast_to(1.0 if exposure is None else exposure, counts.shape)
    counts, weights = np.atleast_1d(counts.squeeze(), weights.squeeze())
    meter = Meter(progress, counts.size, AVERAGING_PASSES + 1)
    rates, variances = average(counts, weights, threads, meter)
    rates = pooling.pooled(counts, weights, rates, variances, threads, meter)
    meter.finish()
    return rates.reshape(shape)


def average(
    counts: np.ndarray, exposure: np.ndarray, threads: int | None, meter: Meter
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior mean and variance of each rate."""
    blocks, nodes = plan(counts.shape, int(np.count_nonzero(counts)))
    scratch = threading.local()

    def work(block: Block) -> tuple[Block, np.ndarray]:
        if not hasattr(scratch, "space"):
            scratch.space = passes.Space(counts.ndim, nodes)
        return block, scratch.space.average(counts[block.box], exposure[block.box], block.axes())

    rates, squares = np.zeros(counts.shape), np.zeros(counts.shape)
    for block, added in spread(work, blocks, len(blocks), threads):
        rates[block.box] += added[0]  # In the blocks' order, so that threads do not change the rounding.
        squares[block.box] += added[1]
        meter.advance(AVERAGING_PASSES * counts.size // len(blocks))
    scratch = threading.local()  # Frees the threads' memory before more is taken.
    squares -= rates**2
    return rates, squares
