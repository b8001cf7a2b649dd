"""Whatever is accepted comes back with the same shape, dtype and bits."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import poissoncodec as pc
from poissoncodec.models import MODELS
from tests.support import SHARED, assert_same, round_trip, scene

INTEGERS = [f"{order}{kind}{size}" for order in "<>" for kind in "ui" for size in (1, 2, 4, 8)]
FLOATS = [f"{order}f{size}" for order in "<>" for size in (2, 4, 8)]
DTYPES = [*INTEGERS, *FLOATS, "?"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_counts_in_every_dtype_are_coded_as_counts(dtype, model):
    counts = scene((19, 23)).astype(dtype)
    info = pc.info(round_trip(counts, model=model))
    assert (info.model, info.total) == (model, counts.astype(np.int64).sum())


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_at_their_extremes(dtype, model):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    for values in (
        [low, high],
        [0, high - 2, 1],
        [high] * 9,
        [low] * 9,
        [low, low + 1, 0, 1, high - 1, high],
    ):
        round_trip(np.array(values, dtype), model=model)
        round_trip(np.array(values, dtype), model=model, marks=[])


def test_bool_keeps_bytes_other_than_0_and_1():
    round_trip(np.array([0, 1, 2, 255], np.uint8).view(bool))


@pytest.mark.parametrize("dtype", [">u2", ">i4"])
def test_big_endian_values_are_read_as_values(dtype):
    assert pc.info(round_trip(np.array([1, 256, 258], dtype))).total == 515


@pytest.mark.parametrize(
    ("bits", "is_counts"), [(25, True), (33, True), (61, True), (62, False), (65, False)]
)
def test_large_totals(bits, is_counts, model, rng):
    counts = (2**bits // 64 + rng.integers(0, 1000, 64)).astype(np.uint64).reshape(8, 8)
    info = pc.info(round_trip(counts, model=model))
    assert info.total == (sum(counts.ravel().tolist()) if is_counts else None)


def test_one_huge_count_among_many_cells_is_still_counts(model):
    counts = np.ones(1000, np.int64)
    counts[7] = 2**61
    assert pc.info(round_trip(counts, model=model, tile=256)).total == 2**61 + 999


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (900, 1), (2, 3, 1, 4, 2, 3), (1,) * 32])
def test_shapes(shape, model, rng):
    counts = np.asarray(rng.poisson(5, shape), np.int16)
    for tile in (None, 2):
        data = round_trip(counts, model=model, tile=tile)
        assert pc.verify(data, against=counts).balanced
        assert pc.preview(data).intensity().shape == shape
        assert_same(pc.open(data)[...], counts)
        assert_same(pc.salvage(data)[0], counts)


@pytest.mark.parametrize("length", [1009, 1_000_003])
def test_nothing_and_one_count_take_under_100_bytes(length, model):
    counts = np.zeros(length, np.int32)
    assert len(round_trip(counts, model=model)) < 100
    counts[-1] = 1
    assert len(round_trip(counts, model=model)) < 100


def test_empty_tiles_are_nearly_free():
    counts = np.zeros((256, 16, 16), np.uint8)
    counts[3, 4, 5] = 1
    assert len(round_trip(counts, tile=(1, 16, 16))) < 4 * 256


def test_layouts_give_the_same_file_and_are_untouched(tmp_path):
    counts = scene((40, 50), marks=True)
    np.save(tmp_path / "counts.npy", counts)
    views = [
        np.asfortranarray(counts),
        counts[::-1, ::2],
        np.broadcast_to(counts[0], (7, 50)),
        np.load(tmp_path / "counts.npy", mmap_mode="r"),
        np.frombuffer(b"\0" + counts.tobytes(), counts.dtype, offset=1),
    ]
    for view in views:
        before = view.copy()
        assert round_trip(view) == pc.encode(np.ascontiguousarray(before))
        assert_same(view, before)


@pytest.mark.parametrize("dtype", ["u2", "i8", "u8"])
def test_input_that_needs_no_conversion_is_untouched(dtype, model):
    counts = scene((30, 30), dtype=dtype)
    counts[0, 0], counts[1, 1] = 60_000 if dtype == "u2" else 10**6, 7
    for marks in (None, [7]):
        before = counts.copy()
        round_trip(counts, model=model, marks=marks)
        assert_same(counts, before)


def test_lists_and_scalars_become_arrays():
    assert_same(pc.decode(pc.encode([[1, 2], [3, 4]])), np.array([[1, 2], [3, 4]]))
    assert_same(pc.decode(pc.encode(np.uint8(7))), np.array(7, np.uint8))


def test_best_effort_is_never_larger(rng):
    for counts in (scene((48, 48)), rng.poisson(np.repeat([1, 40, 3], [77, 13, 110]))):
        best = len(round_trip(counts, effort="best"))
        assert best <= min(len(pc.encode(counts, model=model)) for model in MODELS)


def test_metadata_comes_back():
    metadata = {"detector": "Ångström \n \ud800", "axes": [{"scale": 0.25}], "none": None}
    data = round_trip(scene((9, 9)), metadata=metadata)
    assert pc.info(data).metadata == pc.open(data).metadata == metadata


@st.composite
def fields(draw):
    dtype = np.dtype(draw(st.sampled_from(DTYPES)))
    shape = draw(arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=9))
    small = st.integers(0, 1 if dtype.kind == "b" else 20)
    anything = arrays.from_dtype(dtype)
    elements = draw(st.sampled_from([small, small | anything, anything]))
    counts = draw(arrays.arrays(dtype, shape, elements=elements))
    with np.errstate(invalid="ignore"):
        return np.asarray(np.floor(counts), dtype) if dtype.kind == "f" else counts


@settings(max_examples=400)
@given(fields(), st.sampled_from(MODELS), st.sampled_from([None, 2, 4, 8]), st.sampled_from([None, [], [1]]))
def test_any_array(counts, model, tile, marks):
    round_trip(counts, model=model, tile=tile, marks=marks, threads=1)


@pytest.mark.parametrize("path", sorted(SHARED.glob("corpus/*.npz")), ids=lambda path: path.stem)
def test_measured_arrays(path):
    counts = np.load(path)["counts"]
    data = round_trip(counts)
    assert pc.info(data).total == counts.clip(0).sum(dtype=np.int64)
    if len(data) > 50_000:
        assert pc.preview(data[: len(data) // 50]).sums.size >= 256
