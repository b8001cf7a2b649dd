"""Non-local means, whose distances are in posterior variances and so need no scale. Two cells differ by

    d = (rate - other rate)^2 / (variance + other variance)

and share counts with the weight e^-(PATCH mean(d) + CENTRE d). The mean is over patches of side 3.
"""

import numpy as np

from poissoncodec.base import jit

PATCH, CENTRE = 2.0, 0.2


@jit.kernel
def pool(
    cells: np.ndarray,
    sums: np.ndarray,
    steps: np.ndarray,
    strides: np.ndarray,
    first: int,
    stop: int,
    scratch: np.ndarray,
) -> None:
    """Weigh each cell from `first` to `stop` against those `steps` after it, and add to the sums of both.

    The rows of `cells` are the flat counts, exposure, rate and variance.
    """
    rim = 0
    for stride in strides:
        rim += stride
    patch, stretch = PATCH / 3.0 ** len(strides), scratch.shape[1] - 2 * rim
    for start in range(first, stop, stretch):
        size = min(stretch, stop - start)
        for step in steps:
            wide, distances = size + 2 * rim, scratch[0]
            _differ(cells, start - rim, step, distances[:wide])
            summed = distances
            for axis in range(len(strides)):
                wide -= 2 * strides[axis]
                _add_three(summed, strides[axis], scratch[1 + axis % 2][:wide])
                summed = scratch[1 + axis % 2]
            _weigh(summed[:size], patch, distances[rim:])
            _share(summed[:size], cells, start + step, sums, start)
            _share(summed[:size], cells, start, sums, start + step)


@jit.step
def _differ(cells: np.ndarray, start: int, step: int, out: np.ndarray) -> None:
    rate, variance = cells[2][start:], cells[3][start:]
    other_rate, other_variance = rate[step:], variance[step:]
    for i in range(len(out)):
        gap = rate[i] - other_rate[i]
        out[i] = gap * gap / (variance[i] + other_variance[i])


@jit.step
def _add_three(row: np.ndarray, stride: int, out: np.ndarray) -> None:
    second, third = row[stride:], row[2 * stride :]
    for i in range(len(out)):
        out[i] = row[i] + second[i] + third[i]


@jit.step
def _weigh(patches: np.ndarray, patch: float, centres: np.ndarray) -> None:
    """Turn each patch's distance x into the weight (1 - x / 8)^8, which is near e^-x and ends at 0."""
    for i in range(len(patches)):
        weight = 1 - (patch / 8 * patches[i] + CENTRE / 8 * centres[i])
        weight = weight * weight if weight > 0 else 0.0
        weight *= weight
        patches[i] = weight * weight


@jit.step
def _share(weights: np.ndarray, cells: np.ndarray, source: int, sums: np.ndarray, target: int) -> None:
    """Add w counts, w exposure, w^2 exposure and w exposure rate."""
    counts, exposure, rate = cells[0][source:], cells[1][source:], cells[2][source:]
    counted, exposed, twice, expected = sums[0][target:], sums[1][target:], sums[2][target:], sums[3][target:]
    for i in range(len(weights)):
        weight, share = weights[i], weights[i] * exposure[i]
        counted[i] += weight * counts[i]
        exposed[i] += share
        twice[i] += share * weight
        expected[i] += share * rate[i]
