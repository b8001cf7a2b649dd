"""A key names a table. This is how keys are laid out, and the parameters that each stands for."""

import numpy as np

from poissoncodec.base.jit import inline
from poissoncodec.base.scalars import float32, float64, int32

SMALL = 64

# Each tail mixes three laws whose variances are 1, 4 and 16 times CORE[tail] times the law's own.
MIXTURES = np.array([[1, 0, 0], [0.995, 0.0047, 0.0003], [0.93, 0.065, 0.005], [0.7, 0.26, 0.04]])
CORE = np.array([1, 1, 0.875, 0.625], float32)
TAILS = len(CORE)

# A beta-binomial's key is row * SMALL + n. The binomial has the first rows, one for each step of bias.
FINE_STEPS, STEPS = 256, 32
DISPERSIONS = 29  # 1/2 to 64, four to an octave
FIRST_NORMAL = (FINE_STEPS + (TAILS - 1) * DISPERSIONS * STEPS) * SMALL
# A binned normal is the law of the heads in `tosses` fair tosses, about their middle.
TOSSES, BINS = 258, 128
ESCAPE = BINS  # The symbol for a k outside the bins. All of k follows in raw bits.
# A large split whose dispersion nears n, such as a hot pixel's, goes mostly to one side or the other. Its
# symbol is the side and the smaller part's bit length. The key names a steepness, a bias and n's octave.
FIRST_U_SHAPED, STEEPNESSES, U_BIASES, OCTAVES = FIRST_NORMAL + TAILS * TOSSES, 5, 4, 64
# A group's key is this, plus 256 for each earlier grouping, plus its byte of n.
FIRST_GROUP, GROUPINGS = FIRST_U_SHAPED + STEEPNESSES * U_BIASES * OCTAVES, 4
KEYS = FIRST_GROUP + 256 * GROUPINGS


@inline
def float_bits(value: float32) -> int32:
    return int32(np.float32(value).view(np.int32))


@inline
def bits_float(bits: int32) -> float32:
    return float32(np.int32(bits).view(np.float32))


@inline
def quantise(value: float32) -> int32:
    """The number of the nearest of ... 0.875, 1, 1.25, 1.5, 1.75, 2, 2.5 ..., in which 1 is number 0."""
    return int32((int32(float_bits(value) + (1 << 20)) >> 21) - 127 * 4)


@inline
def dequantise(number: int) -> float32:
    return bits_float(int32((number + 127 * 4) << 21))


@inline
def bit_length(value: int) -> int:
    length = 0
    while value >> length:
        length += 1
    return length


@inline
def beta_binomial(key: int, part: int) -> tuple[int, int, float, float]:
    """(tail, n, p, theta): after i draws, j of them left, the next goes left with probability
    (p + j theta) / (1 + i theta). For theta < 0 that is narrower than the binomial.
    """
    row, n = key // SMALL, key % SMALL
    if row < FINE_STEPS:
        rest = 1 - row / FINE_STEPS
        return 0, n, rest * rest / 2, 0.0
    law, rest = (row - FINE_STEPS) // STEPS, 1 - (row - FINE_STEPS) % STEPS / STEPS
    p = rest * rest / 2
    correlation = min((float64(dequantise(law % DISPERSIONS - 4 + 8 * part)) - 1) / max(n - 1, 1), 0.9)
    return 1 + law // DISPERSIONS, n, p, max(correlation / (1 - correlation), -0.9 * p / max(n, 1))


@inline
def binned_normal(key: int, part: int) -> tuple[int, float]:
    """(tosses, share). The parts' shares leave a little over for the escape."""
    tail, tosses = (key - FIRST_NORMAL) // TOSSES, (key - FIRST_NORMAL) % TOSSES
    if part:
        tosses = ((tosses + 1) << (2 * part)) + (tosses & 1)
    return tosses, MIXTURES[tail, part] * (1 - MIXTURES[tail, 2] / 4)


@inline
def u_shaped(key: int) -> tuple[int, float, int]:
    """(steepness, far, octave). With probability `far`, k is the larger part. The probability that the
    smaller part has at most b bits is 2^-((octave - b) / 2^(steepness + 1)).
    """
    shape, octave = (key - FIRST_U_SHAPED) // OCTAVES, (key - FIRST_U_SHAPED) % OCTAVES
    return shape // U_BIASES, (1 - shape % U_BIASES / U_BIASES) / 2, octave
