"""The parse that is in a tile: its homogeneous blocks."""

from collections.abc import Sequence

import numpy as np

from poissoncodec.base.geometry import Field
from poissoncodec.models.protocol import Regions
from poissoncodec.models.pyramid.decoder import unfold
from poissoncodec.models.pyramid.framing import outline
from poissoncodec.models.pyramid.levels import Store, values

# A block that no flag or rule speaks of is still split if, within AHEAD levels, class 1 beats class 0 by
# about MARGIN nats. The encoder leaves a level without a rule when that would save too little for its time.
AHEAD, MARGIN = 4, 4


def _children(level: np.void, child: np.void, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The children of these blocks, and each one's parent among them."""
    both = np.repeat(places, 2, axis=0)
    both[:, level["axis"]] = 2 * both[:, level["axis"]] + np.arange(len(both)) % 2
    real = np.flatnonzero(both[:, level["axis"]] < child["extent"][level["axis"]])
    return both[real], real // 2


def _uneven(store: Store, levels: np.ndarray, places: np.ndarray, lengths: list[int]) -> np.ndarray:
    """Which blocks of the first level have a split, down to the last, that the paper gives class 1."""
    level, child, axis = levels[0], levels[1], levels[0]["axis"]
    half, lefts = 1 << child["halvings"][axis], places.copy()
    lefts[:, axis] *= 2
    n, k = _sums(store, level, places).astype(float), _sums(store, child, lefts)
    ratio = half / np.clip(lengths[axis] - lefts[:, axis] * half, half, 2 * half)
    uneven = (k - n * ratio) ** 2 > n * ratio * (1 - ratio) * (np.log1p(n) + 2 * MARGIN)  # its Gaussian form
    if len(levels) > 2:
        children, parents = _children(level, child, places)
        uneven[parents[_uneven(store, levels[1:], children, lengths)]] = True
    return uneven


def _index(level: np.void, places: np.ndarray) -> np.ndarray:
    extent = level["extent"][: places.shape[1]]
    return places @ (np.cumprod(extent[::-1])[::-1] // extent)


def _sums(store: Store, level: np.void, places: np.ndarray) -> np.ndarray:
    return values(store, level)[_index(level, places)].astype(np.int64)


def regions_of(store: Store, levels: np.ndarray, flags: np.ndarray, tile: Field) -> Regions:
    """Walk down from the total to the blocks that are flagged, are empty, or are even with no rule below."""
    shape, axes, _, _ = outline(tile)
    ruled = np.flatnonzero(levels["tail"][:-1])
    last = ruled[-1] + 1 if len(ruled) else 0
    places, found = np.zeros((1, len(axes)), np.int64), []
    for depth, level in enumerate(levels):
        counts = _sums(store, level, places)
        done = (counts == 0) | (depth == len(levels) - 1)
        if depth < last and level["flag_lean"]:
            done |= flags[level["flag_start"] + _index(level, places)] != 0
        elif last <= depth < len(levels) - 1:
            done |= ~_uneven(store, levels[depth : depth + AHEAD + 1], places, [shape[axis] for axis in axes])
        start, stop = np.zeros((2, np.count_nonzero(done), len(shape)), np.int64)
        start[:, axes] = places[done] << level["halvings"][: len(axes)]
        stop[:, axes] = (places[done] + 1) << level["halvings"][: len(axes)]
        found.append((start, np.clip(stop, 1, shape), counts[done]))
        if done.all():
            break
        places, _ = _children(level, levels[depth + 1], places[~done])
    return Regions(*map(np.concatenate, zip(*found, strict=True)))


def parse(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int
) -> tuple[Regions, np.ndarray | None]:
    store, levels, flags, _ = unfold(pieces, live, tile, total, None if total else 0)
    return regions_of(store, levels, flags, tile), None
