"""The HDF5 filter, as programs meet it through h5py."""

import gc
import io
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

import poissoncodec as pc
from poissoncodec.formats import hdf5_filter, hdf5_filter_chunks
from poissoncodec.hdf5 import FILTER_ID, Filter
from tests.support import assert_same, flipped, run_python, scene

FRAMES = scene((4, 40, 50), marks=True)


def written(values, target=None, **options):
    target = target or io.BytesIO()
    with h5py.File(target, "w") as file:
        file.create_dataset("data", data=values, **{**Filter(), **options})
    return target


def read(target):
    with h5py.File(target) as file:
        return file["data"][...]


def chunk(target, number=0):
    """A stored chunk's mask of skipped filters, and its bytes."""
    with h5py.File(target) as file:
        dataset = file["data"].id
        return dataset.read_direct_chunk(dataset.get_chunk_info(number).chunk_offset)


@pytest.mark.parametrize("dtype", ["u1", "<i2", ">i4", "<u8", "<f2", ">f8"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_each_chunk_is_a_pmdl_of_its_cells(dtype, shuffle):
    counts = FRAMES.astype(dtype)
    target = written(counts, chunks=(1, 40, 50), shuffle=shuffle)
    assert_same(read(target), counts)
    assert chunk(target, 2) == (0, pc.encode(counts[2:3]))


def test_the_number_name_and_cd_values_are_those_of_the_docs():
    with h5py.File(written(FRAMES.astype(">u2"), chunks=(2, 8, 9), **Filter("best"))) as file:
        number, _, values, name = file["data"].id.get_create_plist().get_filter(0)
    assert (number, values) == (53325, (1, 1, ord("u"), 2, 1, 2, 8, 9))
    assert b"install the Python package poissoncodec[hdf5]" in name


def test_frames_are_appended_and_changed(tmp_path):
    path = written(
        FRAMES[:1], tmp_path / "a.h5", chunks=(3, 32, 32), maxshape=(None, 40, 50), fletcher32=True
    )
    for number in range(1, 4):
        with h5py.File(path, "r+") as file:
            file["data"].resize(number + 1, axis=0)
            file["data"][number] = FRAMES[number]
            file["data"][0, 5] += 1
    expected = FRAMES.copy()
    expected[0, 5] += 3
    assert_same(read(path), expected)


OTHERS = {
    "fractions": np.r_[FRAMES.ravel() / 7, np.nan, -0.0],
    "noise": np.random.default_rng(0).integers(0, 2**64, 999, "u8"),
    "bool": FRAMES > 2,
    "compound": FRAMES.view("u1,S1,>f2"),
    "complex": FRAMES + 0.5j,
    "long double": np.arange(99, dtype=np.longdouble) / 3,
    "strings": FRAMES.astype("S3"),
    "many axes": FRAMES.reshape((1,) * 9 + (2, 2, 4, 10, 5, 10)),
}


@pytest.mark.parametrize("kind", OTHERS)
@pytest.mark.parametrize("shuffle", [False, True])
def test_values_that_are_not_counts_are_coded_too(kind, shuffle):
    target = written(OTHERS[kind], chunks=OTHERS[kind].shape, shuffle=shuffle)
    assert_same(read(target), OTHERS[kind])
    assert chunk(target)[0] == 0


def test_variable_length_values_are_kept():
    words = np.array([b"a", b"", b"ccc"] * 50, h5py.string_dtype())
    assert read(written(words)).tolist() == words.tolist()


def test_a_chunk_that_cannot_be_coded_is_stored_as_it_is(monkeypatch):
    def fail(*args, **options):
        raise MemoryError

    monkeypatch.setattr(hdf5_filter_chunks, "encode", fail)
    target = written(FRAMES, chunks=FRAMES.shape)
    assert chunk(target) == (1, FRAMES.tobytes())
    assert_same(read(target), FRAMES)
    assert gc.isenabled()


def test_bad_options_are_refused():
    with pytest.raises(pc.PmdlError, match="effort"):
        Filter("fast")
    with pytest.raises(ValueError, match="no filter but shuffle"):
        written(FRAMES, scaleoffset=0)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: flipped(data, 4 * len(data)),
        lambda data: data[:-1],
        lambda data: pc.encode(FRAMES[:1]),
        lambda data: pc.encode(FRAMES.astype("i2")),
        lambda data: pc.encode(np.zeros((400, 40, 50), "i4")),
    ],
)
def test_a_damaged_or_foreign_chunk_fails_the_read(spoil, caplog):
    with h5py.File(written(FRAMES, chunks=FRAMES.shape), "r+") as file:
        file["data"].id.write_direct_chunk((0, 0, 0), spoil(pc.encode(FRAMES)))
        with pytest.raises(OSError):
            file["data"][...]
    assert "an HDF5 chunk cannot be read" in caplog.text


def test_registering_again_changes_nothing():
    with h5py.File(written(FRAMES)) as file:
        hdf5_filter.register()
        assert h5py.h5z.filter_avail(FILTER_ID)
        assert_same(file["data"][...], FRAMES)


def test_threads_share_a_file():
    with h5py.File(io.BytesIO(), "w", rdcc_nbytes=0) as file, ThreadPoolExecutor(4) as pool:
        dataset = file.create_dataset("data", (32, 40, 50), "i4", chunks=(1, 40, 50), **Filter())

        def work(number):
            dataset[number] = frame = scene((40, 50), number)
            return np.array_equal(dataset[number], pc.decode(pc.encode(frame)))

        assert all(pool.map(work, range(32)))
        assert dataset.id.get_storage_size() < dataset.nbytes / 4


def copy(source, target):
    written(read(source), target, chunks=(1, 40, 50))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_reads_and_writes(tmp_path):
    paths = written(FRAMES, tmp_path / "parent.h5"), tmp_path / "child.h5"
    child = multiprocessing.get_context("fork").Process(target=copy, args=paths, daemon=True)
    child.start()
    child.join(300)
    assert child.exitcode == 0
    assert_same(read(paths[1]), FRAMES)
    assert chunk(paths[1]) == (0, pc.encode(FRAMES[:1]))


def test_a_file_closed_in_the_middle_of_coding_harms_neither_array():
    target = io.BytesIO()
    file = h5py.File(target, "w")
    dataset = file.create_dataset("data", data=FRAMES, chunks=FRAMES.shape, **Filter())
    exec("file.close()", {"__name__": "poissoncodec.models.pyramid", "file": file})  # as the collector may
    assert not dataset and chunk(target) == (1, FRAMES.tobytes())


UNTIDY = """
import atexit, ctypes, signal, sys
atexit.register(lambda: late.__setitem__(..., counts))  # This runs after the filter's own handler.
import h5py, numpy as np, poissoncodec.hdf5
from poissoncodec.formats import hdf5_filter_chunks

signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.
counts = np.arange(2000).reshape(40, 50) % 7
file = h5py.File(sys.argv[1], "w")
data, late, stopped = (
    file.create_dataset(name, (40, 50), "i4", chunks=chunks, **poissoncodec.hdf5.Filter())
    for name, chunks in [("data", (40, 50)), ("late", (40, 50)), ("stopped", (10, 50))]
)
stopped[...] = counts
encode, hdf5_filter_chunks.encode = hdf5_filter_chunks.encode, lambda *_, **__: signal.raise_signal(2)
try:
    file.flush()
    (lambda: None)()
except KeyboardInterrupt:
    print("interrupted")
hdf5_filter_chunks.encode = encode
data[...] = counts
for kept in file, data, late:  # HDF5 itself will close these, after Python has gone.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))
"""


def test_ctrl_c_and_exit_with_a_file_still_open_lose_nothing(tmp_path):
    assert run_python(UNTIDY, tmp_path / "open.h5") == "interrupted\n"
    with h5py.File(tmp_path / "open.h5") as file:
        for name in "data", "late", "stopped":
            assert np.array_equal(file[name], np.arange(2000).reshape(40, 50) % 7)
    assert chunk(tmp_path / "open.h5")[0] == 0
