"""A tile as kernels read it, and the live cells of its regions laid end to end."""

import math
from typing import NamedTuple

import numpy as np

from poissoncodec.base.jit import kernel
from poissoncodec.models.protocol import Regions


class Cells(NamedTuple):
    """Flat, read-only arrays. Those that do not apply are empty, so one compiled signature serves all."""

    narrow: np.ndarray
    wide: np.ndarray
    live: np.ndarray
    exposure: np.ndarray
    strides: np.ndarray


def cells_of(
    shape: tuple[int, ...],
    counts: np.ndarray | None,
    live: np.ndarray | None,
    exposure: np.ndarray | None = None,
) -> Cells:
    def flat(array: np.ndarray | None, dtype: type) -> np.ndarray:
        view = np.empty(0, dtype) if array is None else np.require(array, dtype, ["C", "A"]).reshape(-1)
        view.flags.writeable = False
        return view

    narrow = counts is not None and counts.itemsize <= 2
    return Cells(
        flat(counts if narrow else None, np.uint16),
        flat(None if narrow else counts, np.int64),
        flat(live, np.bool_),
        flat(exposure, np.float64),
        np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], np.int64),
    )


def line_up(cells: Cells, regions: Regions) -> tuple[np.ndarray, np.ndarray]:
    """Lay the regions' live cells end to end, each region in C order.

    Returns the number of live cells in each region, and one value for each such cell after a leading 0:
    the running sum of the counts if `cells` has counts, or else the cell's flat index.
    """
    sizes = (regions.stop - regions.start).prod(axis=1)
    line = np.empty(int(sizes.sum()) + 1, np.int64)
    used = _line_up(cells, regions, np.empty(len(cells.strides), np.int64), sizes, line)
    return sizes, line[:used]


@kernel
def _line_up(cells: Cells, regions: Regions, at: np.ndarray, sizes: np.ndarray, line: np.ndarray) -> int:
    last = len(at) - 1
    line[0] = 0
    running = line[0]
    used = 1
    for row in range(len(sizes)):
        for axis in range(len(at)):
            at[axis] = regions.start[row, axis]
        before, carry = used, 0
        while carry >= 0:
            first = 0
            for axis in range(len(at)):
                first += at[axis] * cells.strides[axis]
            for cell in range(first, first + regions.stop[row, last] - at[last]):
                index = np.uint64(cell)
                if len(cells.live) and not cells.live[index]:
                    continue
                if len(cells.narrow):
                    running += cells.narrow[index]
                elif len(cells.wide):
                    running += cells.wide[index]
                else:
                    running = cell
                line[np.uint64(used)] = running
                used += 1
            carry = last - 1
            while carry >= 0 and at[carry] + 1 == regions.stop[row, carry]:
                at[carry] = regions.start[row, carry]
                carry -= 1
            if carry >= 0:
                at[carry] += 1
        sizes[row] = used - before
    return used


def painted(shape: tuple[int, ...], regions: Regions, values: np.ndarray) -> np.ndarray:
    """Each region's value in all of its cells."""
    sizes, index = line_up(cells_of(shape, None, None), regions)
    out = np.empty(len(index) - 1, values.dtype)
    out[index[1:]] = values.repeat(sizes)
    return out.reshape(shape)


def scattered(shape: tuple[int, ...], index: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """An array of zeros with `counts` at the flat `index`, in the narrowest dtype that models return."""
    out = np.zeros(math.prod(shape), np.uint16 if counts.max() <= np.iinfo(np.uint16).max else np.int64)
    out[index] = counts
    return out.reshape(shape)
