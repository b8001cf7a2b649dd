"""One axis of the parses: the intervals that its roots divide into. A node is one interval on each axis."""

import functools
from typing import NamedTuple

import numpy as np

# `left` and `right` say how many rows back the halves lie. `prior` favours cutting a node's longer sides. All
# three are 0 for a cell. `root` is the share of the shifts at which the interval is a root.
INTERVAL = np.dtype([("left", np.int64), ("right", np.int64), ("prior", float), ("root", float)])


class Roots(NamedTuple):
    """Rows of start, cut and stop, counted from `offset`, that come from `shifts` tilings of the axis."""

    offset: int
    rows: tuple[tuple[int, int, int], ...]
    shifts: int

    @classmethod
    def of(cls, rows: np.ndarray, shifts: int) -> "Roots":
        offset = int(rows.min())
        return cls(offset, tuple(map(tuple, (rows - offset).tolist())), shifts)

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + max(stop for _, _, stop in self.rows))

    def intervals(self) -> np.ndarray:
        """Every interval below the roots, once: the cells in order, and then each after its halves."""
        return _intervals(self.rows, self.shifts)


def tilings(length: int, side: int, shifts: int) -> np.ndarray:
    """The start, cut and stop of the roots of every shift, in order of position.

    An odd step spreads the shifts over a root, and also puts narrow intervals at every position.
    """
    found = []
    for shift in np.arange(shifts) * (side // shifts | 1) % side:
        grid = np.arange(shift or side, length, side)
        # A sliver at an end would have too few counts of its own, so it joins the next root.
        edges = np.concatenate([[0], grid[(2 * grid >= side) & (2 * (length - grid) >= side)], [length]])
        start, stop = edges[:-1], edges[1:]
        cut = _cut_from_start(start, stop)
        if shift and shift < length:
            cut[0] = shift if shift < stop[0] else _cut_from_stop(start[:1], stop[:1])[0]
        found.append(np.stack([start, cut, stop], axis=1))
    rows = np.concatenate(found)
    return rows[(rows[:, 0] + rows[:, 2]).argsort(kind="stable")]


def _longest_half(width: np.ndarray) -> np.ndarray:
    """The largest power of two below each width, or 0 for a cell."""
    return (1 << np.frexp(width - 1)[1].astype(np.int64)) >> 1


def _cut_from_start(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return start + _longest_half(stop - start)


def _cut_from_stop(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return stop - np.maximum(_longest_half(stop - start), 1)


@functools.lru_cache(32)  # Blocks away from the array's ends all have the same roots.
def _intervals(rows: tuple[tuple[int, int, int], ...], shifts: int) -> np.ndarray:
    roots = np.array(rows).T
    sizes = (int(roots.max()) + 1,) * 3

    def keys(start: np.ndarray, cut: np.ndarray, stop: np.ndarray) -> np.ndarray:
        return np.ravel_multi_index((stop - start, start, cut), sizes)

    def halves(parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both keep to the dyadic grid through the cut, however the array's ends clip them."""
        width, start, cut = np.unravel_index(parents, sizes)
        stop = start + width
        return keys(start, _cut_from_stop(start, cut), cut), keys(cut, _cut_from_start(cut, stop), stop)

    first_wide, generations = 2 * sizes[1] * sizes[2], [keys(*roots)]
    while (parents := generations[-1][generations[-1] >= first_wide]).size:
        generations.append(np.unique(halves(parents)))
    every = np.unique(np.concatenate(generations))
    table, wide = np.zeros(every.size, INTERVAL), every >= first_wide
    table["left"][wide], table["right"][wide] = np.flatnonzero(wide) - every.searchsorted(halves(every[wide]))
    table["prior"][wide] = np.sqrt(np.unravel_index(every[wide], sizes)[0])
    table["root"] = np.bincount(every.searchsorted(generations[0]), minlength=every.size) / shifts
    return table
