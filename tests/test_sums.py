"""A reader's sums are exact, leave out the marks, and read only the levels that they need."""

import itertools

import numpy as np
import pytest

import poissoncodec as pc
from tests.support import CountingFile, assert_same, flipped, scene

AXES = [None, -1, *(axes for count in range(4) for axes in itertools.combinations(range(3), count))]


@pytest.mark.parametrize("tile", [None, (4, 8, 16), (1, None, None)])
def test_sums_along_any_axes(model, tile):
    counts = scene((9, 17, 20), dtype=">i2", marks=True)
    counts[:4, :8] = 0
    counts[counts > 0] *= 3
    reader = pc.open(pc.encode(counts, model, tile=tile))
    for axis in AXES:
        assert_same(reader.sum(axis), counts.clip(0).sum(axis, np.int64))


def test_floats_and_huge_counts_are_summed_exactly():
    floats = scene((40, 30), dtype=np.float32) + np.float32(2**24 - 99)
    floats[3] = np.nan
    assert_same(pc.open(pc.encode(floats)).sum(0), np.nan_to_num(floats).astype(np.int64).sum(0))
    huge = scene((4, 6), dtype=np.uint64) + np.uint64(2**56)
    assert pc.open(pc.encode(huge, "pyramid")).sum(1).tolist() == [sum(row) for row in huge.tolist()]


@pytest.mark.parametrize(
    "counts", [np.array(7), np.zeros((0, 3), int), np.zeros((2, 3), int), np.array(2**62)]
)
def test_arrays_without_axes_cells_or_counts(counts):
    reader = pc.open(pc.encode(counts))
    for axis in (None, (), *range(counts.ndim)):
        assert_same(reader.sum(axis), counts.sum(axis))


def test_values_that_are_not_counts_are_all_summed(rng):
    for values in (rng.integers(-999, 999, (20, 30), np.int16), rng.integers(-99, 99, (20, 30)) * 1.0):
        reader = pc.open(pc.encode(values, tile=8))
        for axis in (None, 0, 1):
            assert_same(reader.sum(axis), values.sum(axis))
    with pytest.raises(pc.PmdlError, match="64 bits"):
        pc.open(pc.encode(rng.integers(2**61, 2**62, 100))).sum()


def test_numpy_can_ask_for_the_sum():
    counts = scene((6, 7))
    reader, out = pc.open(pc.encode(counts)), np.zeros((1, 7))
    assert np.sum(reader) == counts.sum()
    assert np.sum(reader, 0, float, out, keepdims=True) is out and (out == counts.sum(0)).all()


@pytest.mark.parametrize("axis", [2, -3, (0, 0), 0.5, "a"])
def test_a_wrong_axis_is_refused(axis):
    with pytest.raises(pc.PmdlError, match="axis"):
        pc.open(pc.encode(scene((6, 7)))).sum(axis)


@pytest.fixture(scope="module")
def still():
    """Frames of one sharp scene, so that time is merged first."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(1, 20, (32, 32)), (128, 32, 32)).astype(np.uint16)
    return counts, pc.encode(counts, "pyramid", tile=(64, None, None))


def test_the_finest_levels_are_not_read(still):
    counts, data = still
    file = CountingFile(data)
    assert_same(pc.open(file).sum(0), counts.sum(0, np.int64))
    assert file.bytes_read < len(data) / 4


def test_damage_is_noticed_or_harmless(still):
    counts, data = still
    noticed = 0
    for bit in range(0, 8 * len(data) // 10, len(data) // 50):
        try:
            assert_same(pc.open(flipped(data, bit)).sum(0), counts.sum(0, np.int64))
        except pc.PmdlError:
            noticed += 1
    assert noticed
