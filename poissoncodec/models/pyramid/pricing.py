"""What a batch of splits costs under the laws that it holds."""

import numpy as np

from poissoncodec.base.jit import Record, step
from poissoncodec.base.scalars import int32, int64, uint32
from poissoncodec.entropy.laws import each, place, to_symbols
from poissoncodec.entropy.tables import BIT, PRECISION, look_up


@step
def find_codes(tables: Record, splits: Record, codes: np.ndarray) -> None:
    """Each split's entry in the tables, and its code as the lanes take it."""
    place(splits)
    to_symbols(splits)
    look_up(tables, splits)
    for i in each(splits):
        codes[i] = splits.entry[i] = splits.entry[i] + splits.symbol[i]
    if splits.large:
        for i in each(splits):
            codes[i] |= uint32(splits.width[i] << PRECISION)


@step
def price(tables: Record, splits: Record, costs: np.ndarray) -> float:
    """Set the cost of each split whose code is found, in units of 1 / BIT. Returns their sum in bits."""
    whole = 0
    for i in each(splits):
        costs[i] = cost = tables.cost[splits.entry[i]]
        whole += int64(cost)
    if splits.large:
        for i in each(splits):
            costs[i] += int32(splits.width[i] * BIT)
            whole += splits.width[i] * BIT
    return whole / BIT
