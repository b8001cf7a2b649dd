"""Slicing an open file gives what NumPy gives, and reads little."""

import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import fsspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import poissoncodec as pc
from poissoncodec.base import geometry
from poissoncodec.packs import arrays
from tests.support import CountingFile, assert_same, scene

CUBE = scene((11, 20, 27), dtype=">i2", marks=True)


@pytest.fixture(scope="module")
def cube():
    return pc.encode(CUBE, tile=(4, 8, 16))


@settings(max_examples=200)
@given(index=basic_indices(CUBE.shape, allow_newaxis=True), threads=st.sampled_from([1, 2]))
def test_any_basic_index(cube, index, threads):
    got, expected = pc.open(cube, threads)[index], CUBE[index]
    assert type(got) is type(expected)
    assert_same(got, expected)


@settings(max_examples=150)
@given(data=st.data(), axis=st.integers(0, 2))
def test_a_list_on_any_axis(cube, data, axis):
    index = [data.draw(st.slices(side) | st.integers(-side, side - 1)) for side in CUBE.shape]
    side = CUBE.shape[axis]
    lists = st.lists(st.integers(-side, side - 1), max_size=30)
    masks = st.lists(st.booleans(), min_size=side, max_size=side).map(np.array)
    index[axis] = data.draw(lists | masks | lists.map(lambda cells: np.array([cells, cells], np.int8)))
    if data.draw(st.booleans()):
        index.insert(data.draw(st.integers(0, 3)), None)
    assert_same(pc.open(cube)[tuple(index)], CUBE[tuple(index)])


def test_a_list_reads_only_its_tiles():
    counts = scene((64, 64, 64))
    file = CountingFile(data := pc.encode(counts, tile=(1, None, None)))
    assert_same(pc.open(file)[[63, 0, 63]], counts[[63, 0, 63]])
    assert file.bytes_read < 0.1 * len(data)


WRONG = [11, (0, -21), (0, 0, 0, 0), (..., ...), 0.5, "a", True, slice(0, 5, 0), CUBE > 0]
WRONG_LISTS = [[1, 11], [-12], [0.5], [True], [[1], [2, 3]], ([1], [2]), np.array([2**64 - 1], np.uint64)]


@pytest.mark.parametrize("index", WRONG + WRONG_LISTS)
def test_other_indexes_are_refused(cube, index):
    with pytest.raises(pc.PmdlError) as refusal:
        pc.open(cube)[index]
    assert isinstance(refusal.value, IndexError)


def test_a_reader_acts_like_an_array(cube):
    with pc.open(cube) as reader:
        assert (reader.shape, reader.dtype, reader.ndim, len(reader)) == (CUBE.shape, CUBE.dtype, 3, 11)
        assert_same(np.asarray(reader), CUBE)
        reader[0, 0][:] = 99  # A result is the caller's own.
        assert_same(reader[0, 0], CUBE[0, 0])
        assert pc.encode(reader, tile=reader.tile) == cube


def test_a_reader_can_be_pickled(cube, tmp_path, monkeypatch):
    (tmp_path / "cube.pmdl").write_bytes(cube)
    monkeypatch.chdir(tmp_path)
    with open("cube.pmdl", "rb") as file:
        origins = ["cube.pmdl", file, cube, memoryview(cube), io.BytesIO(cube)]
        readers = [pc.open(origin, limits=pc.Limits(decoded_bytes=2000)) for origin in origins]
        monkeypatch.chdir(tmp_path.parent)
        copies = pickle.loads(pickle.dumps(readers))
    for copy in copies:
        assert_same(copy[3], CUBE[3])
        with pytest.raises(pc.LimitError):
            copy[:]


def test_a_reader_of_a_pack_can_be_pickled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("cube.npy", CUBE)
    pc.pack("cube.npy", "run.pmdz")
    with arrays.open("run.pmdz") as reader:
        assert_same(pickle.loads(pickle.dumps(reader))[3], CUBE[3])


def test_a_copy_refuses_a_file_that_has_changed(cube, tmp_path):
    (path := tmp_path / "cube.pmdl").write_bytes(cube)
    pickled = pickle.dumps(pc.open(path))
    path.write_bytes(pc.encode(CUBE[::-1], tile=(4, 8, 16)))
    with pytest.raises(pc.PmdlError, match="changed"):
        pickle.loads(pickled)


def test_dask_processes_and_xarray(cube, tmp_path):
    da, xr = map(pytest.importorskip, ("dask.array", "xarray"))
    (path := tmp_path / "cube.pmdl").write_bytes(cube)
    with pc.open(path) as reader:
        lazy = da.from_array(reader, chunks=reader.chunks)
        assert lazy.chunksize == reader.tile
        chosen = xr.DataArray(lazy, dims=["t", "y", "x"]).isel(t=[9, 1, 5])
        assert np.array_equal(chosen.compute(scheduler="processes", num_workers=1), CUBE[[9, 1, 5]])
        assert np.array_equal(xr.DataArray(reader), CUBE)
        assert np.array_equal(da.from_array(reader).compute(), CUBE)


def test_metadata_takes_numpy_values():
    given = {
        "scalars": [np.uint64(2**64 - 1), np.float32(0.5), np.bool_(True), np.str_("a")],
        "arrays": (np.arange(4).reshape(2, 2), np.array([np.int8(1), None]), np.array(["é".encode()])),
        np.int64(7): np.datetime64("2020-01-02T03:04:05.000000006"),
    }
    assert pc.info(pc.encode(CUBE[0], metadata=given)).metadata == {
        "scalars": [2**64 - 1, 0.5, True, "a"],
        "arrays": [[[0, 1], [2, 3]], [1, None], ["é"]],
        "7": "2020-01-02T03:04:05.000000006",
    }
    for value in (np.complex64(1), np.timedelta64(1, "ns"), np.zeros(1, "i4,i4"), np.bytes_(b"\xff")):
        with pytest.raises(pc.PmdlError, match="metadata must be JSON"):
            pc.encode(CUBE[0], metadata={"value": value})
    with pytest.raises(pc.LimitError):
        pc.encode(CUBE[0], metadata={"value": np.broadcast_to(0, 10**12)})


def test_tiles_cover_the_array_once(cube):
    seen, calls = np.zeros(CUBE.shape, int), []
    for box, values in pc.open(cube).tiles(lambda *call: calls.append(call)):
        seen[box] += 1
        assert_same(values, CUBE[box])
    assert (seen == 1).all()
    assert calls == sorted(calls) and calls[-1] == (CUBE.size, CUBE.size)


def test_threads_share_a_reader(cube, tmp_path):
    (path := tmp_path / "cube.pmdl").write_bytes(cube)
    with fsspec.open(f"file://{path}") as file, ThreadPoolExecutor(8) as pool:
        for source in (path, file):
            with pc.open(source) as reader:
                assert np.array_equal(list(pool.map(reader.__getitem__, list(range(11)) * 4)), [*CUBE] * 4)
        assert not file.closed


@pytest.mark.parametrize(
    ("shape", "tile"),
    [
        ((2000, 256, 256), (32, 256, 256)),
        ((2527, 2463), (1024, 2048)),
        ((10**9,), (2**21,)),
        ((10**7, 3), (2**19, 3)),
        ((99, 99, 128, 128), (1, 99, 128, 128)),
    ],
)
def test_default_tiles_favour_frames(shape, tile):
    assert geometry.Geometry(shape, geometry.default_tile(shape)).tile == tile


def test_sparse_arrays_stay_whole_and_dense_ones_do_not():
    counts = np.zeros((2048, 2048), np.uint8)
    counts[::3, ::5] = 1
    assert pc.info(pc.encode(counts)).tiles == 1
    assert pc.info(pc.encode(counts + 1)).tiles == 2


def test_tiles_round_up_to_powers_of_two():
    assert pc.info(pc.encode(CUBE, tile=(3, None, 9))).tile == (4, 20, 16)


@pytest.mark.parametrize("mean", [0.01, 10])
def test_one_frame_of_a_stack_takes_few_bytes_and_calls(mean, rng):
    # The 63 tiles of 32 frames that 2000 x 256 x 256 gets by default, with smaller frames.
    stack = rng.poisson(mean, (2000, 128, 128) if mean < 1 else (2000, 64, 64)).astype(np.uint8)
    file = CountingFile(data := pc.encode(stack, tile=(32, None, None)))
    assert_same(pc.open(file)[1234], stack[1234])
    assert file.calls <= 64
    assert file.bytes_read <= 0.03 * len(data)


def test_tiles_can_favour_spectra(rng):
    cube = rng.poisson(1, (32, 32, 512)).astype(np.uint8)
    file = CountingFile(data := pc.encode(cube, tile=(4, 4, None)))
    assert_same(pc.open(file)[9, 20], cube[9, 20])
    assert file.bytes_read < 0.05 * len(data)
