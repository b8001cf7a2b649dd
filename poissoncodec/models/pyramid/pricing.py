"""What a batch of splits costs under the laws that it holds."""

import numpy as np
from numpy import float32

from ...entropy.laws import place, to_symbols
from ...entropy.tables import look_up
from ...jit import Record, step, summing


@summing
def total(values: np.ndarray, count: int) -> float32:
    whole = float32(0)
    for i in range(count):
        whole += values[i]
    return whole


@step
def price(tables: Record, splits: Record, bits: np.ndarray) -> float32:
    """Find each split's entry in the tables, and its `bits`. Returns their sum."""
    place(splits)
    to_symbols(splits)
    look_up(tables, splits)
    for i in range(splits.count):
        splits.entry[i] += splits.symbol[i]
    for i in range(splits.count):
        bits[i] = tables.bits[splits.entry[i]]
    for i in range(splits.count if splits.large else 0):
        bits[i] += float32(splits.width[i])
    return total(bits, splits.count)
