"""The laws of a split of n into (k, n - k), and the symbol that stands for k under each.

A law has a lean (the expected (k - (n - k)) / n), a dispersion (variance over the binomial's) and a
tail. Tail 0 is the binomial itself, the paper's class 0. Below SMALL, the symbol is k. From there up
it is a bin of k's distance from the mean, or from the nearer end where the dispersion nears n, and the
position in the bin follows in raw bits.
"""

import numpy as np

from poissoncodec.base.jit import Record, inline, records, step
from poissoncodec.base.scalars import float32, float64, int32, int64, uint64

# Splits are handled in batches that fit the first-level cache. The odd size keeps rows off one cache set.
BATCH = 576
SMALL = 64

# Each tail mixes three laws whose variances are 1, 4 and 16 times CORE[tail] times the law's own.
MIXTURES = np.array([[1, 0, 0], [0.995, 0.0047, 0.0003], [0.93, 0.065, 0.005], [0.7, 0.26, 0.04]])
CORE = np.array([1, 1, 0.875, 0.625], float32)
TAILS = len(CORE)

# A small table's key is row * SMALL + n. The binomial has the first rows, one for each step of lean.
FINE_STEPS, STEPS = 256, 32
DISPERSIONS = 29  # 1/2 to 64, four to an octave
FIRST_BELL = (FINE_STEPS + (TAILS - 1) * DISPERSIONS * STEPS) * SMALL
# A large split's table is a bell: the law of the heads in `tosses` fair tosses, about their middle.
TOSSES, BINS = 258, 128
ESCAPE = BINS  # The symbol for a k outside the bins. All of k follows in raw bits.
KEYS = FIRST_BELL + TAILS * TOSSES
# A large split whose dispersion nears n, such as a hot pixel's, goes mostly to one side or the other. Its
# symbol is the side and the smaller part's bit length. The key names a steepness, a lean and n's octave.
FIRST_ENDS, STEEPNESSES, ENDS_LEANS, OCTAVES = KEYS, 5, 4, 64
ENDS_KEYS = STEEPNESSES * ENDS_LEANS * OCTAVES

SPLITS = records(
    n=(int64, BATCH),
    k=(int64, BATCH),
    lean=(float64, BATCH),
    dispersion=(float32, BATCH),
    plain=(np.uint8, BATCH),  # which splits are binomial although the batch's tail is not 0
    key=(np.uint32, BATCH),
    origin=(int64, BATCH),  # the first k of the first bin
    width=(int64, BATCH),  # the number of raw bits
    extra=(int64, BATCH),  # the raw bits
    symbol=(np.uint32, BATCH),
    entry=(np.uint32, BATCH),  # the symbol's place in the tables
    count=int64,
    tail=int64,
    large=int64,  # whether any n reaches SMALL; `origin`, `width` and `extra` mean nothing otherwise
    at_ends=int64,  # whether any split has a table of ends
)


@inline
def each(batch: Record) -> range:
    """A batch's places. The bound shows the compiler that its rows never overlap."""
    return range(min(batch.count, BATCH))


@inline
def rung(value: float32) -> int:
    """The nearest rung of the ladder ... 0.875, 1, 1.25, 1.5, 1.75, 2, 2.5 ..., on which 1 is rung 0."""
    return ((int64(np.float32(value).view(np.int32)) + (1 << 20)) >> 21) - 127 * 4


@inline
def ladder(number: int) -> float32:
    """The value of a rung."""
    return float32(np.int32((number + 127 * 4) << 21).view(np.float32))


@inline
def bit_length(value: int) -> int:
    length = 0
    while value >> length:
        length += 1
    return length


@inline
def _step(lean: float, steps: int) -> int32:
    """Steps crowd towards the ends, where a ratio must be known more exactly."""
    slant = float32(1) - np.sqrt(float32(1) - abs(float32(lean)))
    return min(int32(slant * float32(steps) + float32(0.5)), int32(steps - 1))


@step
def place(splits: Record) -> None:
    """Choose each split's table. Its leans must lie in [-1, 1]."""
    union = leaning = 0
    for i in each(splits):
        union |= splits.n[i]
        leaning |= splits.n[i] & -int64(splits.lean[i] != 0)
        splits.key[i] = splits.n[i] & (SMALL - 1)
    if splits.tail:
        core, first_row = CORE[splits.tail], int32(FINE_STEPS + (splits.tail - 1) * DISPERSIONS * STEPS)
        for i in each(splits):
            law = min(max(int32(rung(splits.dispersion[i] * core) + 4), int32(0)), int32(DISPERSIONS - 1))
            fine, coarse = _step(splits.lean[i], int64(FINE_STEPS)), _step(splits.lean[i], int64(STEPS))
            splits.key[i] += (
                int32(fine if splits.plain[i] else int32(first_row + law * STEPS + coarse)) * SMALL
            )
    elif leaning:
        for i in each(splits):
            splits.key[i] += _step(splits.lean[i], int64(FINE_STEPS)) * SMALL
    splits.large, splits.at_ends = union >= SMALL, False
    if splits.large:
        _place_large(splits)


@inline
def _power_of_two(exponent: int) -> float:
    return np.int64((1023 + exponent) << 52).view(np.float64)


@inline
def _place_large(splits: Record) -> None:
    """Bins are 2^width wide, and the bell has (2 sigma / 2^width)^2 tosses, which is below 256."""
    core, tail, at_ends = CORE[splits.tail], splits.tail, 0
    for i in each(splits):
        n, lean, key = float64(splits.n[i]), abs(splits.lean[i]), int64(splits.key[i])
        plain = (splits.plain[i] != 0) | (tail == 0)
        dispersion = float64(splits.dispersion[i] * core)
        dispersion = dispersion if dispersion > 0.5 else 0.5
        dispersion = dispersion if dispersion < n else n
        spread = (1.0 if plain else dispersion) * n * (1 - lean * lean)
        spread = spread if spread < 2.0**110 else 2.0**110
        width = max((int64(np.float64(spread).view(np.int64)) >> 52) - 1023 - 6, 0) >> 1
        spread *= _power_of_two(-2 * width)
        mean = n * (1 - lean) * 0.5
        # With bins of one, the parity of the tosses puts the bell's middle within a quarter of the mean.
        odd = int64(2 * mean + 0.5) & 1
        nearest, matched = int64(spread + 0.5), 2 * int64((spread - odd) * 0.5 + 0.5) + odd
        tosses = nearest if width else matched
        origin = int64(np.floor(mean + 1 - (BINS + 1 + (tosses & 1)) * 0.5 * _power_of_two(width)))
        large = -int64(splits.n[i] >= SMALL)  # all ones, or none
        splits.origin[i], splits.width[i] = origin & large, width & large
        steepness = -1 if plain | (n < 1) else min(int64(8 * dispersion / n) - 3, STEEPNESSES - 1)
        octave = (int64(np.float64(n).view(np.int64)) >> 52) - 1023
        ends_key = FIRST_ENDS + (steepness * ENDS_LEANS + int64(lean * ENDS_LEANS)) * OCTAVES + octave
        bell_key = FIRST_BELL + (0 if plain else tail) * TOSSES + tosses
        splits.key[i] = (ends_key if steepness >= 0 else bell_key) & large | key & ~large
        at_ends |= large & ~steepness
    splits.at_ends = at_ends < 0


@inline
def frame(splits: Record, i: int) -> None:
    """Settle the raw bits of a split whose symbol is an escape, or is from a table of ends."""
    symbol = int64(splits.symbol[i])
    if splits.key[i] >= FIRST_ENDS:
        past = 1 << (symbol >> 1)
        splits.origin[i] = splits.n[i] + 1 - past if symbol & 1 else past >> 1
        splits.width[i] = max((symbol >> 1) - 1, 0)
    else:
        splits.origin[i], splits.width[i] = 0, bit_length(splits.n[i])


@inline
def unbinned(splits: Record, i: int) -> bool:
    """Whether a large split's symbol needs `frame`. Its k is then its origin plus its raw bits."""
    return (splits.symbol[i] == ESCAPE) | (splits.key[i] >= FIRST_ENDS)


@inline
def _mirror(splits: Record, i: int, k: int) -> int:
    """Tables lean towards small k, so a split that leans the other way is coded by its other part."""
    other = splits.n[i] - k
    return other if splits.lean[i] > 0 else k


@step
def to_symbols(splits: Record) -> None:
    """From k to symbol and raw bits."""
    if not splits.large:
        for i in each(splits):
            splits.symbol[i] = _mirror(splits, i, splits.k[i])
        return
    union = 0
    for i in each(splits):
        offset, width = _mirror(splits, i, splits.k[i]) - splits.origin[i], splits.width[i]
        symbol = int64(min(uint64(offset >> width), uint64(ESCAPE)))
        splits.symbol[i] = symbol
        splits.extra[i] = offset & ((1 << width) - 1)
        union |= symbol
    for i in range(splits.count if union & ESCAPE or splits.at_ends else 0):
        if unbinned(splits, i):
            k = _mirror(splits, i, splits.k[i])
            if splits.key[i] >= FIRST_ENDS:
                splits.symbol[i] = 2 * bit_length(min(k, splits.n[i] - k)) + (2 * k > splits.n[i])
            frame(splits, i)
            splits.extra[i] = k - splits.origin[i]


@step
def from_symbols(splits: Record) -> bool:
    """From symbol and raw bits to k. Returns whether every k is possible."""
    union = 0
    for i in each(splits):
        k = int64(splits.symbol[i])
        if splits.large:
            k = (
                splits.origin[i]
                + (0 if unbinned(splits, i) else k) * (1 << splits.width[i])
                + splits.extra[i]
            )
        union |= k | (splits.n[i] - k)
        splits.k[i] = _mirror(splits, i, k)
    return union >= 0


@inline
def urn(key: int, part: int) -> tuple[int, int, float, float]:
    """(tail, n, p, theta) for a small table: after i draws, j of them left, the next goes left with
    probability (p + j theta) / (1 + i theta). That is a beta-binomial, or for theta < 0 a narrower law.
    """
    row, n = key // SMALL, key % SMALL
    if row < FINE_STEPS:
        rest = 1 - row / FINE_STEPS
        return 0, n, rest * rest / 2, 0.0
    law, rest = (row - FINE_STEPS) // STEPS, 1 - (row - FINE_STEPS) % STEPS / STEPS
    p = rest * rest / 2
    correlation = min((float64(ladder(law % DISPERSIONS - 4 + 8 * part)) - 1) / max(n - 1, 1), 0.9)
    return 1 + law // DISPERSIONS, n, p, max(correlation / (1 - correlation), -0.9 * p / max(n, 1))


@inline
def bell(key: int, part: int) -> tuple[int, int, float]:
    """(tail, tosses, share) for a large table. The shares leave a little over for the escape."""
    tail, tosses = (key - FIRST_BELL) // TOSSES, (key - FIRST_BELL) % TOSSES
    if part:
        tosses = ((tosses + 1) << (2 * part)) + (tosses & 1)
    return tail, tosses, MIXTURES[tail, part] * (1 - MIXTURES[tail, 2] / 4)


@inline
def ends(key: int) -> tuple[int, float, int]:
    """(steepness, far, octave) for a table of ends. With chance `far`, k is the larger part. The chance
    that the smaller part has at most b bits is 2^-((octave - b) / 2^(steepness + 1)).
    """
    shape, octave = (key - FIRST_ENDS) // OCTAVES, (key - FIRST_ENDS) % OCTAVES
    return shape // ENDS_LEANS, (1 - shape % ENDS_LEANS / ENDS_LEANS) / 2, octave
