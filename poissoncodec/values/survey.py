"""One pass over an array that finds whether it holds counts, and their marks and divisor."""

import functools
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from poissoncodec.base.geometry import TILE_CELLS, Box, Geometry, shape_of, slab
from poissoncodec.base.progress import Meter
from poissoncodec.base.threads import spread
from poissoncodec.errors import PmdlError
from poissoncodec.models.protocol import TOTAL_LIMIT, WARY_COUNTS
from poissoncodec.values import dtypes
from poissoncodec.values.cells import MAX_MARKS, Values
from poissoncodec.values.given import Given
from poissoncodec.values.runs import Runs, find_runs
from poissoncodec.values.sparse import SparseGiven

# Detectors have a few negative codes. More than this are measurements, and so not counts.
MAX_NEGATIVES = 4
# The search for a divisor starts with this many cells, which nearly always show that there is none.
FIRST_CELLS = 32
# How many cells are kept to show that a divisor is a scale factor.
EVIDENCE_CELLS = 4096
# Below this a bound on the total is as good as the total, which takes a pass to find.
SAFE_TOTAL = TOTAL_LIMIT >> 10
# 16-bit detectors write these in their gaps and bad pixels, also when a file holds them in a wider dtype.
# They are marks if the higher one occurs, and every other count is below NEAR_GAPS.
GAPS, NEAR_GAPS = (0xFFFE, 0xFFFF), 60_000


class Slab(NamedTuple):
    """C-contiguous values from a box. In a sparse one each stands for a run of cells, at flat positions."""

    box: Box
    values: np.ndarray
    runs: Runs | None = None


class Survey(NamedTuple):
    """`values` is None if they are not counts. `busiest` is a box with the largest.

    Dividing turns a lone count of 1000 into 1, which a parse takes for noise. So for the models that are
    there for their parse, the `wary` values have a divisor only if several distinct counts show it.
    """

    values: Values | None
    wary: Values | None
    busiest: Box


class _Findings(NamedTuple):
    """Of one slab. `odd` holds the patterns that are not counts, and `total` may be an upper bound."""

    box: Box
    odd: frozenset[int]
    gaps: frozenset[int]  # those of GAPS that occur above all else; the other fields leave them out
    peak: int
    divisor: int
    total: int
    evidence: np.ndarray  # some positive counts, where there is a divisor


def survey(
    given: Given | SparseGiven, marks: Any = None, threads: int | None = None, meter: Meter | None = None
) -> Survey:
    """Find how an array's values become counts."""
    dtype = given.dtype
    asked = None if marks is None else _asked(marks, dtype)
    if asked and 0 in asked and isinstance(given, SparseGiven):
        raise PmdlError("0 cannot be a mark of a sparse array, whose zeros are not stored")
    odd: frozenset[int] = frozenset()
    gaps: frozenset[int] = frozenset()
    peak = divisor = total = 0
    busiest: Box = ()
    evidence: list[int] = []
    for found in spread(lambda slab: _examine(slab, asked, given.cells), *_slabs(given), threads):
        if len(odd) <= MAX_MARKS:
            odd |= found.odd
        if found.peak >= peak:
            peak, busiest = found.peak, found.box
        gaps, divisor, total = gaps | found.gaps, math.gcd(divisor, found.divisor), total + found.total
        evidence += found.evidence[: EVIDENCE_CELLS - len(evidence)].tolist()
        if meter:
            meter.advance(math.prod(shape_of(found.box)))
    if gaps and peak < NEAR_GAPS and GAPS[1] in gaps | odd:
        odd |= gaps
    elif gaps:
        peak, divisor = max(peak, *gaps), math.gcd(divisor, *gaps)
    if total >= TOTAL_LIMIT or (odd and not _all_marks(odd, asked, dtype)):
        return Survey(None, None, busiest)
    values = Values(dtype, odd, divisor if len(evidence) >= FIRST_CELLS else 1, peak)
    return Survey(
        values, values if len(set(evidence)) >= WARY_COUNTS else values._replace(divisor=1), busiest
    )


def _slabs(given: Given | SparseGiven) -> tuple[Iterable[Slab], int]:
    """The array's slabs, and how many there are."""
    whole = tuple(slice(0, side) for side in given.shape or (1,))
    if isinstance(given, SparseGiven):
        stored = given.whole.pattern.view(given.dtype.newbyteorder("="))
        return ([Slab(whole, stored, given.whole)], 1) if len(stored) else ([], 0)
    if given.cells <= TILE_CELLS:
        return ([Slab(whole, given.read(whole))], 1) if given.cells else ([], 0)
    slabs = Geometry(given.shape, slab(given.shape))
    return (Slab(box, given.read(box)) for box in map(slabs.box, range(slabs.tiles))), slabs.tiles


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


def _examine(slab: Slab, asked: frozenset[int] | None, cells: int) -> _Findings:
    dtype, bits = slab.values.dtype, dtypes.patterns(np.ascontiguousarray(slab.values))
    if dtype.kind == "f":
        _require_whole(slab, bits, dtype, asked)
    odd = gaps = frozenset[int]()
    if asked:
        odd = frozenset(mark for mark in asked if (bits == mark).any())
        bits = np.where(np.isin(bits, np.array(list(odd), bits.dtype)), 0, bits)
    highest, ceiling = int(bits.max()), _ceiling(dtype, asked is None)
    if highest >= ceiling:
        others, highest = _from(bits, ceiling)
        odd |= others
    if highest in GAPS and asked is None and dtype.kind != "f":
        gaps, highest = _from(bits, GAPS[0])
        gaps -= odd
    counts, peak = dtypes.numbers(bits, dtype), int(dtypes.numbers(bits.dtype.type(highest), dtype))
    if peak >= TOTAL_LIMIT:
        return _Findings(slab.box, odd, gaps, peak, 1, peak, counts[:0])
    total = max(peak, *gaps, 0) * math.prod(shape_of(slab.box))
    if peak * cells >= SAFE_TOTAL:
        whole = np.where(bits <= highest, counts, 0).astype(np.int64)
        high, low = np.divmod(whole.repeat(slab.runs.length) if slab.runs else whole, 1 << 32)
        total = (int(high.sum()) << 32) + int(low.sum()) + max(gaps, default=0) * counts.size
    divisor = _divisor(counts, peak)
    return _Findings(
        slab.box,
        odd,
        gaps,
        peak,
        divisor,
        total,
        _evidence(slab, counts, peak) if divisor > 1 else counts[:0],
    )


def _from(bits: np.ndarray, least: int) -> tuple[frozenset[int], int]:
    """The distinct patterns from `least` up, or just too many of them; and the highest below it."""
    runs, highest = find_runs(bits, least, most=MAX_MARKS)
    return frozenset(np.unique(runs.pattern)[: MAX_MARKS + 1].tolist()), highest


def _require_whole(slab: Slab, bits: np.ndarray, dtype: np.dtype, asked: frozenset[int] | None) -> None:
    numbers = dtypes.numbers(bits, dtype)
    with np.errstate(invalid="ignore"):
        broken = np.floor(numbers) < numbers
    for mark in asked or ():
        broken &= bits != mark
    if broken.any():
        at = int(broken.argmax())
        within = np.unravel_index(slab.runs.start[at] if slab.runs else at, shape_of(slab.box))
        cell = [span.start + int(step) for span, step in zip(slab.box, within, strict=True)]
        raise PmdlError(f"cell {cell} holds {numbers[at]}, which is not a whole number")


def _positive(values: np.ndarray, peak: int) -> np.ndarray:
    """The counts above 0. Marks are negative, or above the peak."""
    return values[(values > 0) & (values <= peak)]


def _evidence(slab: Slab, counts: np.ndarray, peak: int) -> np.ndarray:
    """Evenly spaced cells are evidence enough in all but a sparse slab."""
    evidence = _positive(counts[:: counts.size // EVIDENCE_CELLS | 1], peak)
    if len(evidence) >= EVIDENCE_CELLS // 4:
        return evidence
    return _positive(counts.repeat(slab.runs.length.clip(0, FIRST_CELLS)) if slab.runs else counts, peak)


def _divisor(counts: np.ndarray, peak: int) -> int:
    """The positive counts' greatest common divisor, from stretches that grow while there is one."""
    divisor, probes = peak, counts[:: counts.size // (16 * FIRST_CELLS) | 1]
    for count in probes.compress(probes)[:FIRST_CELLS].tolist():
        if 0 < count <= peak and (divisor := math.gcd(divisor, int(count))) == 1:
            break
    start, size = 0, 16 * FIRST_CELLS
    while divisor > 1 and start < counts.size:
        stretch = counts[start : start + size]
        if stretch.any():
            whole = _positive(stretch, peak).astype(np.int64) if stretch.dtype.kind == "f" else stretch
            stray = _positive(whole[whole // divisor * divisor != whole], peak)
            if stray.size:  # The divisor at least halves, and the stretch is tried again.
                divisor = math.gcd(divisor, *stray[:FIRST_CELLS].tolist())
                continue
        start, size = start + size, 4 * size
    return divisor
