"""A tile's parse: its homogeneous blocks, and below its flags those that the paper's rule leaves whole."""

from collections.abc import Sequence

import numpy as np

from poissoncodec.base.geometry import Field
from poissoncodec.models.protocol import WARY_COUNTS, Regions
from poissoncodec.models.pyramid.decode import Decoder
from poissoncodec.models.pyramid.framing import outline
from poissoncodec.models.pyramid.prune import prune


def parse(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int, divisor: int = 1
) -> tuple[Regions, np.ndarray | None]:
    decoder = Decoder(live, tile, total).read(pieces, None if total else 0)
    shape, axes, kept, _ = outline(tile)
    order = [axes[axis] for axis in kept[: decoder.depth]]
    sums = decoder.dense_sums().astype(np.int64)
    # A factor of few distinct counts may be chance, and dividing makes a lone 1000 pass for noise.
    scale = divisor if divisor > 1 and len(np.unique(sums[sums > 0])) < WARY_COUNTS else 1
    sums *= scale
    pruned = prune(sums, np.broadcast_to(True, sums.shape) if live is None or not total else live, order)
    flagged = decoder.levels["flag_rate"][: sum(head.levels for head in decoder.heads)].nonzero()[0]

    sides = np.array([1 << (side - 1).bit_length() for side in shape])
    blocks, found = np.zeros((1, len(shape)), np.int64), []
    for depth, level in enumerate(pruned):
        index = np.asarray(np.ravel_multi_index(tuple(blocks.T), level.sums.shape))
        whole = level.saving.reshape(-1)[index] == 0
        if depth in flagged and scale == 1:
            whole |= decoder.store.flags[decoder.levels["flag_start"][depth] + index] != 0
        start = blocks[whole] * sides
        found.append((start, np.minimum(start + sides, shape), level.sums.reshape(-1)[index[whole]] // scale))
        if whole.all():
            break
        axis, blocks = order[depth], blocks[~whole].repeat(2, axis=0)
        blocks[:, axis] = 2 * blocks[:, axis] + np.arange(len(blocks)) % 2
        sides[axis] //= 2
        blocks = blocks[blocks[:, axis] * sides[axis] < shape[axis]]
    return Regions(*map(np.concatenate, zip(*found, strict=True))), None
