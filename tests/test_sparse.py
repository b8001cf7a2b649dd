"""SciPy's sparse arrays go in and come out with their values and dtype, and are never made dense."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import poissoncodec as pc
from tests.support import assert_same

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]


def counts(shape, dtype="i4", mean=0.02):
    rng = np.random.default_rng(0)
    return (rng.poisson(mean, shape) * rng.integers(1, 9, shape)).astype(dtype)


def scattered(shape, entries):
    rng = np.random.default_rng(0)
    places = tuple(rng.integers(0, side, entries) for side in shape)
    return sparse.coo_array((rng.geometric(0.5, entries).astype("i4"), places), shape)


def assert_round_trip(given, **options):
    dense, data = given.toarray(), pc.encode(given, **options)
    assert_same(pc.decode(data), dense)
    for coded in data, pc.encode(dense, **options):
        back = pc.decode(coded, sparse=True)
        assert_same(back.toarray(), dense)
        assert (back.nnz, back.has_canonical_format) == (np.count_nonzero(dense), True)
        assert pc.verify(coded, against=given).balanced
    assert pc.verify(data, against=dense).balanced
    return data


@pytest.mark.filterwarnings("ignore:Constructing a DIA")
@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
def test_every_layout(layout, kind):
    data = assert_round_trip(getattr(sparse, f"{layout}_{kind}")(counts((60, 90))))
    assert isinstance(pc.decode(data, sparse=True), sparse.csr_array)


@pytest.mark.parametrize("tile", [None, (128, 256)])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(dtype, tile):
    assert_round_trip(sparse.csr_array(counts((400, 700), dtype)), tile=tile)


@pytest.mark.parametrize(
    "shape", [(1,), (300_000,), (1, 1), (1, 5000), (5000, 1), (30, 70, 90), (2, 1, 9, 2, 30)]
)
@pytest.mark.parametrize("mean", [0, 0.01, 3])
def test_any_axes_and_any_share_of_zeros(shape, mean):
    assert_round_trip(sparse.coo_array(counts(shape, mean=mean)))
    assert_round_trip(sparse.coo_array(counts(shape, mean=mean)), tile=[-(-side // 2) for side in shape])


@pytest.mark.parametrize("shape", [(0,), (0, 0), (0, 7), (7, 0), (2, 0, 3)])
def test_no_cells(shape):
    assert_round_trip(sparse.coo_array(shape, dtype="u2"))


@pytest.mark.parametrize("tile", [None, (128, 512)])
@pytest.mark.parametrize(
    ("dtype", "odd", "marks"),
    [
        ("i4", [-1, -2], None),
        ("u2", [65535], None),
        ("u2", [65535], []),
        ("u2", [7], [7]),
        ("f4", [np.nan, np.inf, -1], None),
        ("i4", range(-300, 0), None),
        ("i8", [2**40, 2**50], None),
        ("i8", [2**62, 2**62 + 1, 2**63 - 2], None),
        ("u8", [2**64 - 2, 2**63], None),
        ("f8", [1e300], None),
    ],
)
def test_marks_and_huge_values(dtype, odd, marks, tile):
    dense = counts((400, 700), dtype)
    dense[5, : len(odd)] = dense[300, -len(odd) :] = odd
    data = assert_round_trip(sparse.csc_array(dense), marks=marks, tile=tile)
    assert pc.info(data).marks == pc.info(pc.encode(dense, marks=marks, tile=tile)).marks


def test_a_common_factor_and_only_marks():
    assert_round_trip(sparse.csr_array(counts((400, 700)) * 12))
    assert_round_trip(sparse.csr_array(-counts((400, 700)).clip(0, 1)))


@pytest.mark.parametrize(
    "options", [{"model": "tree"}, {"model": "recursive"}, {"prior": "equal"}, {"effort": "best"}]
)
@pytest.mark.parametrize("tile", [None, (16, 16)])
def test_other_models(options, tile):
    dense = counts((30, 40), mean=0.1)
    dense[3, 3] = -1
    assert_round_trip(sparse.csr_array(dense), tile=tile, **options)


def test_repeats_add_up_and_stored_zeros_go_and_the_input_is_untouched():
    values, columns = np.array([2, 0, 3, 4, -4]), np.array([3, 1, 3, 2, 2])
    for given in (
        sparse.coo_array((values, ([0, 0, 0, 1, 1], columns)), (2, 4), copy=True),
        sparse.csr_array((values, columns, [0, 3, 5]), (2, 4), copy=True),
    ):
        assert pc.decode(assert_round_trip(given)).tolist() == [[0, 0, 0, 5], [0] * 4]
        assert given.data.tolist() == values.tolist()


@pytest.mark.parametrize(("value", "cause"), [(0.5, "0.5"), (1j, "complex")])
def test_what_is_no_count_is_refused(value, cause):
    with pytest.raises(pc.PmdlError, match=cause):
        pc.encode(sparse.csr_array([[0, value]]))


@pytest.mark.parametrize("cell", [(0, 0), (399, 699)])
@pytest.mark.parametrize("values", [(0, 1), (1, 0), (1, 2)])
def test_verify_names_the_cell_that_differs(cell, values):
    ours, theirs = counts((400, 700)), counts((400, 700))
    ours[cell], theirs[cell] = values
    with pytest.raises(pc.PmdlError, match=rf"cell \[{cell[0]}, {cell[1]}\] is {values[0]} in the file"):
        pc.verify(pc.encode(sparse.csr_array(ours), tile=(128, 256)), against=sparse.csr_array(theirs))


@pytest.mark.parametrize("shape", [(20_000, 50_000), (3_000_000_000,)])
def test_a_vast_array_is_never_dense(tmp_path, shape):
    given = scattered(shape, 3000)
    pc.decode(pc.encode(scattered((2000, 2000), 3000)), sparse=True)  # Compiling takes memory too.
    tracemalloc.start()
    try:
        pc.save(tmp_path / "a.pmdl", given, threads=1)
        back = pc.load(tmp_path / "a.pmdl", 1, sparse=True).tocoo()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    given.sum_duplicates()
    assert np.array_equal([*back.coords, back.data], [*given.coords, given.data])
    assert peak < 100e6


@pytest.mark.parametrize("given", [None, "counts.npy", b"123", {"a": 1}, {1, 2}, object(), iter([1]), len])
def test_what_is_no_array_is_called_so(given):
    with pytest.raises(pc.PmdlError, match=f"not an array.*{type(given).__name__}"):
        pc.encode(given)


def test_entries_for_one_cell_add_up_unless_they_would_wrap():
    def twice(*values):
        return sparse.coo_array((np.array(values, np.uint8), ([0, 0], [1, 1])), (2, 2))

    assert pc.decode(pc.encode(twice(200, 55))).tolist() == [[0, 255], [0, 0]]
    with pytest.raises(pc.PmdlError, match="too large to add"):
        pc.encode(twice(200, 100))
