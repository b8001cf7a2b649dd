"""The parse that is in a tile: its homogeneous blocks."""

from collections.abc import Sequence

import numpy as np

from ..contract import Field, Regions
from .decoder import unfold
from .framing import outline
from .levels import Store, values


def regions_of(store: Store, levels: np.ndarray, flags: np.ndarray, tile: Field) -> Regions:
    """Walk down from the total. A block is a region once it is flagged, is empty, or has no rule below it."""
    shape, axes, _, _ = outline(tile)
    ruled = np.flatnonzero(levels["tail"][:-1])
    last = ruled[-1] + 1 if len(ruled) else 0
    places, found = np.zeros((1, len(axes)), np.int64), []
    for depth, level in enumerate(levels[: last + 1]):
        extent = level["extent"][: len(axes)]
        places = places[(places < extent).all(axis=1)]
        index = places @ (np.cumprod(extent[::-1])[::-1] // extent)
        counts = values(store, level)[index].astype(np.int64)
        done = (counts == 0) | (depth == last)
        if depth < last and level["flag_lean"]:
            done |= flags[level["flag_start"] + index] != 0
        start, stop = np.zeros((2, np.count_nonzero(done), len(shape)), np.int64)
        start[:, axes] = places[done] << level["halvings"][: len(axes)]
        stop[:, axes] = (places[done] + 1) << level["halvings"][: len(axes)]
        found.append((start, np.clip(stop, 1, shape), counts[done]))
        if depth < last:
            places = np.repeat(places[~done], 2, axis=0)
            places[:, level["axis"]] = 2 * places[:, level["axis"]] + np.arange(len(places)) % 2
    return Regions(*map(np.concatenate, zip(*found, strict=True)))


def parse(
    pieces: Sequence[bytes], live: np.ndarray | None, tile: Field, total: int
) -> tuple[Regions, np.ndarray | None]:
    store, levels, flags, _ = unfold(pieces, live, tile, total, None if total else 0)
    if total == 0:
        levels["tail"] = 0
    return regions_of(store, levels, flags, tile), None
