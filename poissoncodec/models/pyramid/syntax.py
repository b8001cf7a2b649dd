"""A level's header: whether it has flags and groups, and its predictor. One function writes and reads it."""

import numpy as np

from poissoncodec.base.jit import Record, inline, records, step
from poissoncodec.base.scalars import int64
from poissoncodec.entropy.lanes.numbers import exchange, number, signed
from poissoncodec.entropy.laws.keys import TAILS
from poissoncodec.models.pyramid.levels import PROFILE, SLOTS
from poissoncodec.models.pyramid.predictor import (
    CONSTANT,
    FACTOR,
    LARGEST,
    UNITY,
    set_coefficient,
    set_version,
)

# What is carried from one level to the next, through a tile's pieces.
PROGRESS = records(
    version=int64,
    depth=int64,
    flagged=int64,  # the last level with flags, or -1
    flag_cells=int64,
    union=int64,  # the decoder's OR of the last level's sums
    latest=(int64, SLOTS),  # the size of the last coefficient sent in each slot
)


def fresh_progress(version: int) -> np.ndarray:
    progress = np.zeros(1, PROGRESS)
    progress["version"], progress["flagged"], progress["latest"] = version, -1, UNITY - 8
    if version > 1:
        progress["latest"][0, CONSTANT] = UNITY
    return progress


@inline
def _optional(lanes: Record, words: np.ndarray, value: int, width: int, least: int) -> int:
    """One bit for whether a value is not 0, and then its excess over `least`."""
    if not exchange(lanes, words, int64(value != 0), int64(1)):
        return 0
    value = least + exchange(lanes, words, value - least, width)
    lanes.broken |= value == 0
    return value


@inline
def _exchange_coefficients(lanes: Record, words: np.ndarray, level: Record, latest: np.ndarray) -> None:
    slot = -1
    while not lanes.broken:
        gap = 0  # to the next slot with a coefficient, or 0 after the last
        for later in range(SLOTS - 1, slot, -1):
            gap = later - slot if level.quantised[later] else gap
        gap = number(lanes, words, gap, int64(1))
        slot += gap
        if gap == 0 or slot >= SLOTS:
            lanes.broken |= gap != 0
            return
        negative = exchange(lanes, words, int64(level.quantised[slot] < 0), int64(1))
        size = latest[slot] + signed(lanes, words, abs(level.quantised[slot]) - latest[slot], int64(2))
        lanes.broken |= not 0 < size <= LARGEST
        latest[slot] = min(max(size, 0), LARGEST)
        set_coefficient(level, slot, latest[slot] * (1 - 2 * negative))


@inline
def _exchange_profile(lanes: Record, words: np.ndarray, level: Record) -> None:
    level.profile_order = exchange(lanes, words, level.profile_order, int64(3))
    lanes.broken |= level.length > PROFILE
    for position in range(min(level.length, PROFILE)):
        factor = signed(lanes, words, int64(level.profile[position]), level.profile_order)
        lanes.broken |= abs(factor) >= 1 << 15
        level.profile[position] = 0 if lanes.broken else factor


@step
def exchange_header(lanes: Record, words: np.ndarray, level: Record, progress: Record) -> None:
    level.flag_rate = _optional(lanes, words, level.flag_rate, int64(5), int64(0))
    level.grouping = _optional(lanes, words, level.grouping, int64(2), int64(1))
    if progress.version > 1 and not level.listed:
        level.full = exchange(lanes, words, level.full, int64(1))
    level.tail = _optional(lanes, words, level.tail, int64(2), int64(1))
    lanes.broken |= (level.tail >= TAILS) | (level.listed != 0) & (level.flag_rate != 0)
    set_version(level, progress.version)
    if not (lanes.writing and level.tail):
        for slot in range(SLOTS):
            set_coefficient(level, slot, int64(0))
    if level.tail:
        _exchange_coefficients(lanes, words, level, progress.latest[:])
    if level.quantised[FACTOR]:
        _exchange_profile(lanes, words, level)
