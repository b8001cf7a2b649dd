"""One pass over an array that finds whether it holds counts, and their marks and divisor."""

import functools
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from poissoncodec.base.geometry import TILE_CELLS, Box, Geometry, slab
from poissoncodec.base.progress import Meter
from poissoncodec.base.threads import spread
from poissoncodec.errors import PmdlError
from poissoncodec.models.protocol import TOTAL_LIMIT
from poissoncodec.values import dtypes
from poissoncodec.values.cells import MAX_MARKS, Values
from poissoncodec.values.given import Given

# Detectors have a few negative codes. More than this are measurements, and so not counts.
MAX_NEGATIVES = 4
# The search for a divisor starts with this many cells, which nearly always show that there is none.
FIRST_CELLS = 32
# How many cells are kept to show that a divisor is a scale factor, and the distinct counts that prove it.
EVIDENCE_CELLS, WARY_COUNTS = 4096, 4
# Below this a bound on the total is as good as the total, which takes a pass to find.
SAFE_TOTAL = TOTAL_LIMIT >> 10


class _Findings(NamedTuple):
    """Of one slab. `odd` holds the patterns that are not counts, and `total` may be an upper bound."""

    box: Box
    odd: frozenset[int]
    peak: int
    divisor: int
    total: int
    evidence: np.ndarray  # some positive counts, where there is a divisor


def survey(
    given: Given,
    marks: Any = None,
    threads: int | None = None,
    meter: Meter | None = None,
    wary: bool = False,
) -> tuple[Values | None, Box]:
    """Return how the values become counts, or None if they are not counts, and a box with the largest.

    Dividing turns a lone count of 1000 into 1, which a parse takes for noise. So it needs several cells as
    evidence, and if `wary`, as for the models that are there for their parse, several distinct counts.
    """
    dtype = given.dtype
    asked = None if marks is None else _asked(marks, dtype)
    if given.cells <= TILE_CELLS:
        boxes = [tuple(slice(0, side) for side in given.shape or (1,))][: given.cells]
    else:
        slabs = Geometry(given.shape, slab(given.shape))
        boxes = [slabs.box(number) for number in range(slabs.tiles)]

    def examine(job: tuple[Box, np.ndarray]) -> _Findings:
        return _examine(job[0], np.ascontiguousarray(job[1]), asked, given.cells)

    odd: frozenset[int] = frozenset()
    peak = divisor = total = 0
    busiest: Box = ()
    evidence: list[int] = []
    for found in spread(examine, ((box, given.read(box)) for box in boxes), len(boxes), threads):
        if len(odd) <= MAX_MARKS:
            odd |= found.odd
        if found.peak >= peak:
            peak, busiest = found.peak, found.box
        divisor, total = math.gcd(divisor, found.divisor), total + found.total
        evidence += found.evidence[: EVIDENCE_CELLS - len(evidence)].tolist()
        if meter:
            meter.advance(math.prod(span.stop - span.start for span in found.box))
    if total >= TOTAL_LIMIT or (odd and not _all_marks(odd, asked, dtype)):
        return None, busiest
    shown = len(evidence) >= FIRST_CELLS and (not wary or len(set(evidence)) >= WARY_COUNTS)
    return Values(dtype, odd, divisor if shown else 1, peak), busiest


def _asked(marks: Any, dtype: np.dtype) -> frozenset[int]:
    """The patterns of a user's marks."""
    found = set()
    for mark in marks if isinstance(marks, Iterable) and not isinstance(marks, str) else [marks]:
        value = mark.item() if isinstance(mark, np.generic) else mark
        try:
            with np.errstate(all="ignore"):
                kept = np.array(value, dtype).item() if isinstance(value, Real) else None
        except (OverflowError, ValueError):
            kept = None
        if kept is None or (kept != value and kept == kept):
            raise PmdlError(f"the mark {value!r} is not a value of dtype {dtype}")
        found.add(dtypes.pattern(value, dtype))
    if len(found) > MAX_MARKS:
        raise PmdlError(f"{len(found)} marks are more than the format's {MAX_MARKS}")
    return frozenset(found)


@functools.cache
def _ceiling(dtype: np.dtype, by_default: bool) -> int:
    """The least pattern that is not a count."""
    if dtype.kind == "f":
        return dtypes.pattern(np.inf, dtype)
    past_maximum = 1 << (8 * dtype.itemsize - (dtype.kind == "i"))
    if not by_default or dtype.itemsize == 1:
        return past_maximum
    # Detectors that write -1 and -2 do so in unsigned 32-bit frames too, where no count comes near.
    return past_maximum - (2 if dtype.kind == "u" and dtype.itemsize >= 4 else 1)


def _all_marks(odd: frozenset[int], asked: frozenset[int] | None, dtype: np.dtype) -> bool:
    values = dtypes.values(list(odd - (asked or frozenset())), dtype).tolist()
    negatives = sum(-math.inf < value < 0 for value in values)
    return len(odd) <= MAX_MARKS and negatives <= (MAX_NEGATIVES if asked is None else 0)


def _examine(box: Box, block: np.ndarray, asked: frozenset[int] | None, cells: int) -> _Findings:
    dtype, bits = block.dtype, dtypes.patterns(block)
    if dtype.kind == "f":
        _require_whole(box, bits, dtype, asked)
    ceiling, highest = _ceiling(dtype, asked is None), bits.max()
    odd: frozenset[int] = frozenset()
    if asked or int(highest) >= ceiling:
        marked = bits >= ceiling
        for mark in asked or ():
            marked |= bits == mark
        odd = _distinct(bits[marked])
        if dtype.kind == "i" and not asked and min(odd) > ceiling:
            # Only negatives are odd. They cannot be the peak, and the search for a divisor passes them by.
            bits = bits.view(f"i{dtype.itemsize}")
        else:
            bits = bits.copy()
            bits[marked] = 0
        highest = bits.max()
    counts, peak = dtypes.numbers(bits, dtype), max(int(dtypes.numbers(highest, dtype)), 0)
    if peak >= TOTAL_LIMIT:
        return _Findings(box, odd, peak, 1, peak, counts[:0])
    total = peak * counts.size
    if peak * cells >= SAFE_TOTAL:
        high, low = np.divmod(counts.astype(np.int64).clip(0), 1 << 32)
        total = (int(high.sum()) << 32) + int(low.sum())
    divisor = _divisor(counts, peak)
    # Evenly spaced cells are evidence enough in all but a sparse slab.
    evidence = counts[:: counts.size // EVIDENCE_CELLS | 1] if divisor > 1 else counts[:0]
    if divisor > 1 and np.count_nonzero(evidence > 0) < EVIDENCE_CELLS // 4:
        evidence = counts
    return _Findings(box, odd, peak, divisor, total, evidence[evidence > 0])


def _require_whole(box: Box, bits: np.ndarray, dtype: np.dtype, asked: frozenset[int] | None) -> None:
    numbers = dtypes.numbers(bits, dtype)
    with np.errstate(invalid="ignore"):
        broken = np.floor(numbers) < numbers
    for mark in asked or ():
        broken &= bits != mark
    if broken.any():
        at = int(broken.argmax())
        within = np.unravel_index(at, [span.stop - span.start for span in box])
        cell = [span.start + int(step) for span, step in zip(box, within, strict=True)]
        raise PmdlError(f"cell {cell} holds {numbers[at]}, which is not a whole number")


def _distinct(bits: np.ndarray) -> frozenset[int]:
    """The distinct patterns, or just too many of them. Marks come in runs, so few are left to sort."""
    heads = np.append(bits[:1], bits[1:][bits[1:] != bits[:-1]])
    return frozenset(np.unique(heads)[: MAX_MARKS + 1].tolist())


def _divisor(counts: np.ndarray, peak: int) -> int:
    """The positive counts' greatest common divisor, from stretches that grow while there is one."""
    divisor = math.gcd(peak, *[int(count) for count in counts[:FIRST_CELLS].tolist() if count > 0])
    start, size = 0, 16 * FIRST_CELLS
    while divisor > 1 and start < counts.size:
        stretch = counts[start : start + size]
        if stretch.any():
            whole = stretch.astype(np.int64) if stretch.dtype.kind == "f" else stretch
            stray = whole[(whole // divisor * divisor != whole) & (whole > 0)]
            if stray.size:  # The divisor at least halves, and the stretch is tried again.
                divisor = math.gcd(divisor, *stray[:FIRST_CELLS].tolist())
                continue
        start, size = start + size, 4 * size
    return divisor
