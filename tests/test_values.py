"""Marks, the divisor, values that are not counts, and what is refused."""

import numpy as np
import pytest
import scipy.sparse

import poissoncodec as pc
from tests.support import round_trip, scene


@pytest.mark.parametrize(
    ("dtype", "marks"),
    [("u2", [65535]), ("u4", [2**32 - 1]), ("u4", [2**32 - 1, 2**32 - 2]), ("i4", [-1, -2])],
)
def test_stripes_cost_little_and_stay_out_of_previews(dtype, marks, model, rng):
    plain = rng.poisson(1, (256, 256)).astype(dtype)
    striped = plain.copy()
    striped[:, 50::64], striped[100:103] = marks[0], marks[-1]
    marked = np.isin(striped, marks)
    data = round_trip(striped, model=model)
    assert len(data) <= 1.02 * len(pc.encode(plain, model=model))
    assert pc.info(data).marks == {str(mark): (striped == mark).sum() for mark in marks}
    view = pc.preview(data)
    assert (view.sums if view.regions is None else view.regions["count"]).sum() == plain[~marked].sum()
    assert np.array_equal(np.isnan(view.intensity()), marked)
    assert np.array_equal(view.mark_values[view.mark_codes()[marked] - 1], striped[marked])
    assert not view.mark_codes()[~marked].any()


@pytest.mark.parametrize("dtype", [">f4", "<f8", "<f2"])
def test_special_floats_keep_their_bits(dtype):
    counts = scene((20, 20)).astype(dtype)
    counts[0, :6] = np.nan, np.inf, -np.inf, -0.0, -1, np.inf
    counts.view(dtype.replace("f", "u"))[0, 5] += 1  # A signalling NaN.
    info = pc.info(round_trip(counts))
    assert info.marks == {"nan": 2, "inf": 1, "-inf": 1, "-0.0": 1, "-1.0": 1}


def test_which_values_are_marks_by_default():
    def marks(values, dtype, **options):
        info = pc.info(round_trip(np.array([*values, 3, 4], dtype), **options))
        return set(info.marks) if info.is_counts else None

    assert marks([255], "u1") == marks([127], "i1") == marks([65534], "u2") == set()
    assert marks([32767], "i2") == {"32767"}
    assert marks([-1, -2, -9, -9999], "i2") == {"-1", "-2", "-9", "-9999"}
    assert marks([-1, -2, -3, -4, -5], "i2") is None
    assert marks([-1, -2, -3, -4, -5], "i2", marks=range(-9, 0)) == {"-1", "-2", "-3", "-4", "-5"}
    assert marks([65535], "u2", marks=[]) == set()
    assert marks([63, 0, 99], "u1", marks=[0, 63]) == {"0", "63"}
    assert marks([-1], "i2", marks=[3]) is None
    assert marks([np.nan, -0.5], "f4", marks=[-0.5]) == {"nan", "-0.5"}
    assert marks([1e300], "f8") is None
    assert marks([1e300], "f8", marks=[1e300]) == {"1e+300"}


def test_many_nan_payloads_are_not_marks():
    assert not pc.info(round_trip(np.arange(0x7FC00000, 0x7FC00100, dtype="u4").view("f4"))).is_counts


def test_frames_pay_once_for_a_shared_mask(rng):
    frame = np.where(rng.random((64, 64)) < 0.1, -1, 0).astype(np.int16)
    once = len(pc.encode(frame))
    stack = np.broadcast_to(frame, (12, 64, 64))
    assert len(round_trip(stack)) < 1.3 * once
    assert len(round_trip(stack, tile=(1, 64, 64))) < 1.3 * once


@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
def test_random_marks_cost_little_more_than_their_entropy(share, rng):
    counts = np.where(rng.random((400, 400)) < share, np.nan, 0).astype(np.float32)
    entropy = -(share * np.log2(share) + (1 - share) * np.log2(1 - share)) * counts.size / 8
    assert len(round_trip(counts)) < 1.4 * entropy


@pytest.mark.parametrize("dtype", ["u2", ">i4", "f4", "i8"])
def test_a_common_factor_is_free(dtype, model):
    counts = scene((40, 40)).astype(dtype)
    scaled = (counts * 12).astype(dtype)
    data = round_trip(scaled, model=model)
    assert len(data) <= len(pc.encode(counts, model=model)) + 1
    assert (pc.info(data).divisor, pc.info(data).total) == (12, scaled.sum())
    assert pc.preview(data).intensity().sum() == pytest.approx(scaled.sum())


def test_the_divisor_ignores_marks_and_heeds_the_last_cell():
    counts = np.full(3_000_000, 12, np.int16)
    counts[5] = counts[70_000] = -1
    assert pc.info(round_trip(counts)).divisor == 12
    counts[-1] = 8
    assert pc.info(round_trip(counts)).divisor == 4


@pytest.mark.parametrize("size", [1, 300, 100_000])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "u4", "u8"])
def test_noise_barely_grows(size, dtype, model, rng):
    noise = np.frombuffer(rng.bytes(size * np.dtype(dtype).itemsize), dtype)
    assert len(round_trip(noise, model=model)) <= 1.001 * noise.nbytes + 100


def test_signed_noise_shrinks_but_is_not_counts(rng):
    noise = rng.normal(0, 10, (300, 300)).round().astype(np.int32)
    data = round_trip(noise, tile=128)
    entropy = np.log2(10 * np.sqrt(2 * np.pi * np.e)) * noise.size / 8
    assert len(data) < 1.05 * entropy
    assert pc.info(data).model == "general"
    with pytest.raises(pc.PmdlError, match="not counts"):
        pc.preview(data)


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        (np.array([[1, 2, 3], [4, 0.5, 1.5]]), r"cell \[1, 1\] holds 0.5"),
        (np.array([1j]), "complex128"),
        (np.array(["a"]), "<U1"),
        (np.array([None]), "object"),
        (np.array([1], "M8[s]"), "datetime64"),
        ([[1], [2, 3]], "not an array"),
        (np.ma.array([1, 2], mask=[False, True]), "filled"),
        ([np.ma.array([1, 2]), np.ma.array([1, 2], mask=[False, True])], "filled"),
        ([2**53 + 1, 1.0], "rounded"),
        (scipy.sparse.eye(3) / 2, r"cell \[0, 0\] holds 0.5"),
    ],
)
def test_what_cannot_be_kept_is_refused(counts, words):
    with pytest.raises(pc.PmdlError, match=words):
        pc.encode(counts)


def test_a_fraction_far_into_the_array_is_named():
    counts = np.zeros((5, 1024, 1024), np.float32)
    counts[3, 7, 9] = counts[4, 0, 0] = 2.25
    with pytest.raises(pc.PmdlError, match=r"cell \[3, 7, 9\] holds 2.25"):
        pc.encode(counts)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "zip"},
        {"effort": 9},
        {"threads": 0},
        {"tile": (4,)},
        {"tile": (0, 4)},
        {"tile": 2.5},
        {"marks": [-1]},
        {"marks": [0.5]},
        {"marks": [np.nan]},
        {"marks": "7"},
        {"marks": range(100)},
        {"metadata": [1]},
        {"metadata": {"a": object}},
    ],
    ids=str,
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(pc.PmdlError, match=next(iter(options)).rstrip("s")):
        pc.encode(scene((8, 8), dtype=np.uint8), **options)


@pytest.mark.parametrize(
    ("dtype", "odd", "marks"),
    [
        ("u4", [65535], ["65535"]),
        (">i4", [65535, 65534], ["65534", "65535"]),
        ("u2", [65535, 65534], ["65534", "65535"]),
        ("u2", [65535, 65534, 65000], ["65535"]),
        ("u2", [65534], []),
        ("u4", [65535, 61000], []),
        ("u4", [65535, 70000], []),
    ],
)
@pytest.mark.parametrize("mean", [0.001, 4])
def test_a_16_bit_detectors_gaps_are_marks_when_no_count_comes_near(dtype, odd, marks, mean, rng):
    counts = rng.poisson(mean, (400, 400)).astype(dtype)
    counts[:, 10 : 10 + len(odd)] = odd
    about = pc.info(round_trip(counts))
    assert about.marks == dict.fromkeys(marks, 400)
    assert about.total == counts.sum() - 400 * sum(map(int, marks))
    assert pc.info(pc.encode(counts, marks=[])).marks == {}


def test_gaps_are_judged_over_all_slabs(rng):
    counts = rng.poisson(0.2, (3, 1024, 1024)).astype("u4") * 2
    counts[0, 5] = 65535
    assert (pc.info(pc.encode(counts)).marks, pc.info(pc.encode(counts)).divisor) == ({"65535": 1024}, 2)
    counts[2, 7, 7] = 64000
    assert (pc.info(round_trip(counts)).marks, pc.info(pc.encode(counts)).divisor) == ({}, 1)


@pytest.mark.parametrize("tile", [None, (256, 512)])
def test_zero_can_be_a_mark_of_a_dense_array_however_sparse(tile, rng):
    counts = rng.poisson(0.01, (512, 512))
    assert pc.info(round_trip(counts, marks=[0], tile=tile)).marks == {"0": np.count_nonzero(counts == 0)}
    with pytest.raises(pc.PmdlError, match="0 cannot be a mark"):
        pc.encode(scipy.sparse.csr_array(counts), marks=[0], tile=tile)


def test_a_mask_inside_a_dask_array_is_refused():
    dask_array = pytest.importorskip("dask.array")
    counts = dask_array.from_array(np.arange(6), 3)
    np.testing.assert_array_equal(pc.decode(pc.encode(counts)), np.arange(6))
    with pytest.raises(pc.PmdlError, match="filled"):
        pc.encode(dask_array.ma.masked_equal(counts, 2))
