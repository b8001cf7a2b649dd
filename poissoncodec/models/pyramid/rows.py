"""A batch of a level's non-zero nodes: where they lie, and what there is to split in each."""

import numpy as np

from poissoncodec.base.flags import WINDOW
from poissoncodec.base.jit import Record, inline, records, step
from poissoncodec.base.scalars import float32, int32, int64, uint32, uint64
from poissoncodec.entropy.laws.splits import ROW, each, split_fields
from poissoncodec.models.pyramid.levels import (
    CHILD_COUNTS,
    CHILD_LIVE,
    COUNTS,
    LIVE,
    SLOTS,
    Store,
    Sums,
    quotient,
    run_of,
)
from poissoncodec.models.pyramid.sums import put_children, take


def _rows(integer: type, real: type) -> np.dtype:
    return records(
        index=(uint32, ROW + WINDOW),
        filled=(np.uint8, WINDOW),
        position=(int32, ROW),  # along the axis that is split
        left=(uint32, ROW),  # the children's indices; equal where there is no room for a right child
        right=(uint32, ROW),
        other=(uint32, ROW),
        block=(uint32, ROW),
        whole=(integer, ROW),
        live=(integer, ROW),
        # The left child's count is basis + k, or basis - k where the node splits its complement.
        basis=(integer, ROW),
        complement=(integer, ROW),
        even_bias=(real, ROW),  # the bias of a uniform intensity
        fetched=(integer, ROW),
        fetched_live=(integer, ROW),
        near=(float32, (2, ROW)),
        scale=(float32, ROW),
        shift=(float32, ROW),  # of the bias, by the predictor
        observed=(float32, (4, ROW)),  # a term and its weight, for the bias and for the dispersion
        cost=(int32, (3, ROW)),  # under the binomial, under the predictor, and under a tail on trial
        feature=(float32, (SLOTS + 2, ROW)),  # and then the two targets of a fit
        **split_fields(integer, real),
        straight=int64,
        weight=float32,  # in a sample, how many of the level's nodes each stands for
    )


NARROW_ROWS, WIDE_ROWS = _rows(np.int32, np.float32), _rows(np.int64, np.float64)


@inline
def _locate_straight(level: Record, rows: Record) -> None:
    first = int64(rows.index[0])
    left, _, lone = run_of(level, first)
    rows.left[0], rows.right[0] = left, left if lone else left + level.inner
    position, along = first // level.inner % level.length, int64(level.inner == 1)
    for i in each(rows):
        rows.position[i] = position + i * along


@inline
def _locate_scattered(level: Record, rows: Record) -> None:
    inner, length, final = uint32(level.inner), uint32(level.length), uint32(level.length - 1)
    per_inner, per_length, ragged = 1 / level.inner, 1 / level.length, uint32(level.ragged)
    for i in each(rows):
        index = rows.index[i]
        row = quotient(index, per_inner)
        slab = quotient(row, per_length)
        position, left = uint32(row - slab * length), uint32(index + uint32(row - slab * ragged) * inner)
        rows.position[i], rows.left[i] = position, left
        rows.right[i] = left if (position == final) & (ragged != 0) else uint32(left + inner)


@inline
def listed_position(store: Store, level: Record, node: uint64) -> int32:
    place = store.places[uint64(level.places) + node]
    return int32(place >> uint32(level.position_shift & 31) & uint32(level.position_mask))


@inline
def _child_stride(level: Record, rows: Record) -> int:
    return rows.straight * (1 + (level.inner == 1))


@inline
def _split_evenly(level: Record, rows: Record) -> None:
    integer, real = rows.n.dtype.type, rows.bias.dtype.type
    final, last_bias, lone = int32(level.length - 1), real(level.last_bias), integer(-level.lone)
    for i in each(rows):
        whole, last = rows.whole[i], rows.position[i] == final
        rows.basis[i] = basis = integer(whole & lone) if last else integer(0)
        rows.n[i] = whole - basis
        rows.bias[i] = rows.even_bias[i] = last_bias if last else real(0)


@inline
def _split_by_live_cells(sums: Sums, level: Record, rows: Record) -> None:
    integer, real, stride = rows.n.dtype.type, rows.bias.dtype.type, _child_stride(level, rows)
    take(sums, level, int64(LIVE), rows.index[:], rows.straight, rows.count, rows.live[:])
    take(sums, level, int64(CHILD_LIVE), rows.left[:], stride, rows.count, rows.fetched[:])
    for i in each(rows):
        whole, live, left = rows.whole[i], rows.live[i], rows.fetched[i]
        rows.basis[i] = whole if left == live else integer(0)
        rows.n[i] = integer(0) if (left == 0) | (left == live) else whole
        rows.bias[i] = rows.even_bias[i] = real(integer(2 * left - live)) / real(max(live, integer(1)))


@inline
def _split_complements(level: Record, rows: Record) -> None:
    integer, largest = rows.n.dtype.type, np.iinfo(rows.n.dtype).max
    saturation = integer(min(level.saturation, largest))
    most_live = integer(largest // saturation)  # With more, a block is far from full.
    for i in each(rows):
        whole, live, left = rows.whole[i], rows.live[i], min(rows.fetched[i], most_live)
        lacking = integer(integer(saturation * min(live, most_live)) - whole)
        rows.complement[i] = complement = (lacking >= 0) & (lacking < whole) & (live <= most_live)
        # A choice that may keep the old value would compile to a masked store, which is slow.
        changed, basis, n = integer(complement & (rows.n[i] != 0)), rows.basis[i], rows.n[i]
        rows.basis[i] = basis + (integer(saturation * left) - basis) * changed
        rows.n[i] = n + (lacking - n) * changed


@step
def load(store: Store, level: Record, rows: Record) -> None:
    """From the nodes' indices to their splits under a uniform intensity.

    A split whose outcome is certain has n = 0. Under a saturation level, a block that is more than half
    full splits its complement: what it lacks to be full.
    """
    take(store.sums, level, int64(COUNTS), rows.index[:], rows.straight, rows.count, rows.whole[:])
    if rows.straight:
        _locate_straight(level, rows)
    else:
        _locate_scattered(level, rows)
    if level.listed:
        for i in each(rows):
            rows.position[i] = listed_position(store, level, uint64(rows.index[i]))
    if level.exposed:
        _split_by_live_cells(store.sums, level, rows)
    else:
        _split_evenly(level, rows)
    if level.saturation:
        _split_complements(level, rows)
    rows.tail = 0


@inline
def observe(sums: Sums, level: Record, rows: Record) -> None:
    """The encoder's k."""
    take(sums, level, int64(CHILD_COUNTS), rows.left[:], _child_stride(level, rows), rows.count, rows.k[:])
    for i in each(rows):
        rows.k[i] = abs(rows.n.dtype.type(rows.k[i] - rows.basis[i]))


@inline
def _scatter(sums: np.ndarray, rows: Record) -> None:
    for i in each(rows):
        sums[rows.right[i]] = rows.whole[i] - rows.fetched[i]
        sums[rows.left[i]] = rows.fetched[i]


@step
def settle(sums: Sums, level: Record, rows: Record) -> int:
    """Store the children that the decoder's k gives. Returns their OR: negative if they are impossible."""
    integer = rows.n.dtype.type
    for i in range(rows.count if level.saturation else 0):
        rows.k[i] *= 1 - 2 * rows.complement[i]
    union = integer(0)
    for i in each(rows):
        rows.fetched[i] = left = integer(rows.basis[i] + rows.k[i])
        union = integer(union | left | integer(rows.whole[i] - left))
    if rows.straight:
        lone = rows.left[0] == rows.right[0]
        put_children(sums, level, int64(rows.left[0]), lone, rows.whole[: rows.count], rows.fetched[:])
    elif level.wide[CHILD_COUNTS]:
        _scatter(sums.wide[level.start[CHILD_COUNTS] :], rows)
    else:
        _scatter(sums.narrow[level.start[CHILD_COUNTS] :], rows)
    return int64(union)


@inline
def imbalance(rows: Record, i: int) -> float32:
    """k - (n - k), less what a uniform intensity gives."""
    real, n = rows.bias.dtype.type, rows.n[i]
    return float32(real(rows.n.dtype.type(2 * rows.k[i] - n)) - real(n) * rows.even_bias[i])
