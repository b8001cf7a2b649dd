"""The paper's two ways to share a known total among parts, for many totals at once.

The parts of all the totals lie end to end in one array. The encoder passes that array, or its running
sum, and the decoder passes an array of zeros to fill in.
"""

from typing import NamedTuple

import numpy as np

from poissoncodec.base.jit import inline, kernel
from poissoncodec.entropy.batches import Channel
from poissoncodec.entropy.laws.keys import bit_length

NOTHING = np.empty(0, np.int64)
# The rows of a table of stretches.
FIRST, SIZE, TOTAL, LEFT = range(4)


class Shares(NamedTuple):
    """`total[i]` is shared among the `size[i]` parts that start at `first[i]`."""

    first: np.ndarray
    size: np.ndarray
    total: np.ndarray

    @classmethod
    def packed(cls, size: np.ndarray, total: np.ndarray) -> "Shares":
        return cls(size.cumsum() - size, size, total)

    def where(self, chosen: np.ndarray) -> "Shares":
        index = np.flatnonzero(chosen)
        return Shares(self.first[index], self.size[index], self.total[index])


def running_sum(values: np.ndarray) -> np.ndarray:
    out = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, out=out[1:])
    return out


def uniform_chain(channel: Channel, line: str, shares: Shares, parts: np.ndarray, known: bool) -> None:
    """Class 1: each part but the last takes log2(what is left + 1) bits."""
    while len(shares.total):
        if not known:
            parts[shares.first] = shares.total
        first, size, left = shares.where((shares.size > 1) & (shares.total > 0))
        parts[first] = sent = channel.uniform(line, left + 1, parts[first] if known else None)
        shares = Shares(first + 1, size - 1, left - sent)


def multinomial(
    channel: Channel, line: str, shares: Shares, weights: np.ndarray, running: np.ndarray, parts: np.ndarray
) -> None:
    """Class 0: the multinomial law, as a chain of binomials that halve each stretch of parts.

    `weights` is the running sum of the parts' weights, or NOTHING if they are equal. The encoder gives
    `running`, the running sum of the parts, and the decoder gives `parts`; the other is NOTHING.
    """
    stretches, count, halve = np.array([*shares, shares.total]), len(shares.total), False
    while count:
        room = min(count << halve, max(len(running), len(parts)) // 2)
        following, ratio = np.empty((4, room), np.int64), np.empty(room)
        count = _descend(stretches, count, halve, (weights, running, parts), following, ratio)
        stretches, halve = following, True
        channel.binomials(
            line, stretches[TOTAL, :count], ratio[:count], stretches[LEFT, :count], len(running) > 0
        )


@inline
def _left_half(size: int) -> int:
    """The largest power of two below `size`. Nearly all ratios are then 1/2, so few tables are used."""
    return 1 << (bit_length(size - 1) - 1)


@kernel
def _descend(
    stretches: np.ndarray,
    count: int,
    halve: bool,
    sums: tuple[np.ndarray, np.ndarray, np.ndarray],
    following: np.ndarray,
    ratio: np.ndarray,
) -> int:
    """List the stretches, or their halves, that still have something to share."""
    weights, running, parts = sums
    made = 0
    for i in range(count):
        first, size, total = stretches[FIRST, i], stretches[SIZE, i], stretches[TOTAL, i]
        end, whole = first + size, total
        if halve:
            size, total = _left_half(size), stretches[LEFT, i]
        while first < end:
            if total and size > 1:
                half = _left_half(size)
                following[FIRST, made], following[SIZE, made], following[TOTAL, made] = first, size, total
                if len(weights):
                    ratio[made] = (weights[first + half] - weights[first]) / (
                        weights[first + size] - weights[first]
                    )
                else:
                    ratio[made] = half / size
                if len(running):
                    following[LEFT, made] = running[first + half] - running[first]
                made += 1
            elif total and len(parts):
                parts[first] = total
            first, size, total = first + size, end - first - size, whole - total
    return made
