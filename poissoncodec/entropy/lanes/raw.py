"""The stream of raw bits. Words fill from their lowest bit, and each value goes lowest bit first."""

import numpy as np

from poissoncodec.base.jit import Record, inline, step
from poissoncodec.base.scalars import uint64
from poissoncodec.entropy.lanes.state import LOW_WORD, ONE, WORD
from poissoncodec.entropy.laws.splits import each

_WITHIN, _TO_WORDS = uint64(31), uint64(5)


@inline
def _peek(words: np.ndarray, at: uint64, width: uint64) -> uint64:
    """Up to 32 bits."""
    word = at >> _TO_WORDS
    return (uint64(words[word]) | uint64(words[word + ONE]) << WORD) >> (at & _WITHIN) & (ONE << width) - ONE


@inline
def read_bits(words: np.ndarray, at: uint64, width: uint64, long: bool) -> uint64:
    """The value at bit `at`. Unless it may be `long`, it has at most 32 bits."""
    if long and width > WORD:
        return _peek(words, at, WORD) | _peek(words, at + WORD, width - WORD) << WORD
    return _peek(words, at, width)


@inline
def _append(words: np.ndarray, at: uint64, pending: uint64, value: uint64, width: uint64) -> uint64:
    """Write up to 32 bits. `pending` is the unfinished word, and the next one is returned."""
    held = at & _WITHIN
    pending |= value << held
    words[at >> _TO_WORDS] = pending & LOW_WORD
    return pending >> (held + width & WORD)


@inline
def write_bits(
    words: np.ndarray, at: uint64, pending: uint64, value: uint64, width: uint64, long: bool
) -> uint64:
    if long and width > WORD:
        pending = _append(words, at, pending, value & LOW_WORD, WORD)
        return _append(words, at + WORD, pending, value >> WORD, width - WORD)
    return _append(words, at, pending, value, width)


@inline
def unfinished_word(lanes: Record) -> uint64:
    return lanes.raw_at >> _TO_WORDS


@inline
def _has_raw_bits(splits: Record) -> bool:
    widths = splits.n.dtype.type(0)
    for i in each(splits):
        widths = splits.n.dtype.type(widths | splits.width[i])
    return widths != 0


@step
def read_extras(lanes: Record, words: np.ndarray, splits: Record) -> None:
    if not _has_raw_bits(splits):
        for i in each(splits):
            splits.extra[i] = 0
        return
    at = lanes.raw_at
    for i in each(splits):
        splits.extra[i] = read_bits(words, at, uint64(splits.width[i]), splits.n.itemsize > 4)
        at += uint64(splits.width[i])
    lanes.raw_at = at


@step
def write_extras(lanes: Record, words: np.ndarray, splits: Record) -> None:
    if not _has_raw_bits(splits):
        return
    at, pending = lanes.raw_at, uint64(words[unfinished_word(lanes)])
    for i in each(splits):
        width = uint64(splits.width[i])
        pending = write_bits(words, at, pending, uint64(splits.extra[i]), width, splits.n.itemsize > 4)
        at += width
    lanes.raw_at = at
    words[unfinished_word(lanes)] = pending
