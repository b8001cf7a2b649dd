"""HDF5's virtual and external data is read from its sources, and never filled in."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest

import poissoncodec as pc
from poissoncodec import formats
from poissoncodec.errors import PmdlError
from poissoncodec.formats import lazy
from tests.files import FRAME, MANIFEST, STACK, assert_reads, assert_refused, few_files, tiles
from tests.support import SHARED


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plain(path, data, name="data"):
    with h5py.File(path, "w") as file:
        file[name] = data


def virtual(path, sources, shape=FRAME.shape):
    layout = h5py.VirtualLayout((len(sources), *shape), STACK.dtype)
    for number, source in enumerate(sources):
        layout[number] = h5py.VirtualSource(source, "data", shape)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("data", layout)


def assert_both_read(expected, path):
    """As a file, and as an h5py dataset given to the library."""
    assert_reads(expected, path, select="data")
    with h5py.File(path) as file:
        np.testing.assert_array_equal(pc.decode(pc.encode(file["data"])), expected)


def assert_both_refuse(cause, path):
    assert_refused(cause, path, select="data")
    with h5py.File(path) as file, pytest.raises(PmdlError, match=cause):
        pc.save("out.pmdl", file["data"])
    assert not Path("out.pmdl").exists()


def dead_link():
    with h5py.File("b.h5", "w") as file:
        file["data"] = h5py.ExternalLink("gone.h5", "data")


FAULTS = {
    "no file": (lambda: os.remove("b.h5"), "b.h5.*missing"),
    "no dataset": (lambda: plain("b.h5", FRAME, "other"), "b.h5.*missing"),
    "dead link": (dead_link, "b.h5.*missing"),
    "cut file": (lambda: os.truncate("b.h5", 2000), "b.h5.*cannot be opened"),
    "short source": (lambda: plain("b.h5", FRAME[:5]), "gives 120 of 480"),
    "wider values": (lambda: plain("b.h5", FRAME + np.int32(70000)), "cannot hold"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("top", ["inner.h5", "outer.h5"])
def test_a_missing_source_is_refused_at_any_depth(fault, top):
    plain("a.h5", STACK[0])
    plain("b.h5", STACK[1].astype("i8"))
    virtual("inner.h5", ["a.h5", "b.h5"])
    virtual("outer.h5", ["inner.h5"], STACK[:2].shape)
    assert_both_read(STACK[:2] if top == "inner.h5" else STACK[None, :2], top)
    spoil, cause = FAULTS[fault]
    spoil()
    assert_both_refuse(cause, top)


def test_a_dataset_that_maps_itself_is_refused():
    virtual("a.h5", ["."], FRAME.shape)
    assert_both_refuse("own sources", "a.h5")


def test_more_sources_than_can_be_open():
    stack = np.arange(1, 241).reshape(60, 2, 2)
    for number, frame in enumerate(stack):
        plain(f"{number}.h5", frame)
    virtual("v.h5", [f"{number}.h5" for number in range(60)], (2, 2))
    pc.decode(pc.encode(stack.astype(STACK.dtype)))  # Loading the kernels opens files too.
    with few_files():
        assert_both_read(stack, "v.h5")


def test_mappings_of_every_form_agree_with_hdf5(monkeypatch):
    monkeypatch.setattr(lazy, "MEMORY_BYTES", 10)
    os.mkdir("run")
    plain("run/a.h5", STACK)
    source = h5py.VirtualSource("/moved/a.h5", "data", STACK.shape)
    layout = h5py.VirtualLayout((12, 20, 24), "i4")
    layout[0:6:2] = source[3:]
    layout[1, 2:12, :6] = source[1, ::2, 1::4]
    layout[3, :4, :6] = source[2, 5]
    layout[5, :6, :20] = source[:, :, 7]
    layout[[6, 7, 10], 3] = source[[0, 2, 3], 9]
    layout[9, h5py.MultiBlockSlice(1, 5, 3, 2)] = source[5, :6]
    layout[11] = h5py.VirtualSource(".", "own", FRAME.shape)
    with h5py.File("run/v.h5", "w") as file:
        file["own"] = FRAME
        file.create_virtual_dataset("data", layout, fillvalue=-1)
    with h5py.File("run/v.h5") as file:
        expected = file["data"][()]
    assert (expected[2] == STACK[4]).all() and (expected[8] == -1).all()
    assert_both_read(expected, "run/v.h5")
    with formats.read([Path("run/v.h5")], "data") as found:
        for box, block in tiles(expected, 7):
            np.testing.assert_array_equal(found.array[box], block)


def growing(name, source_space):
    """A virtual dataset of as many blocks of two frames as there are."""
    space = h5py.h5s.create_simple((0, 20, 24), (h5py.h5s.UNLIMITED, 20, 24))
    space.select_hyperslab((0, 0, 0), (h5py.h5s.UNLIMITED, 1, 1), (2, 1, 1), (2, 20, 24))
    layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    layout.set_virtual(space, name, b"data", source_space or space)
    with h5py.File("v.h5", "w") as file:
        h5py.h5d.create(file.id, b"data", h5py.h5t.NATIVE_UINT16, space, dcpl=layout)


def test_a_numbered_series_of_sources():
    for number in range(3):
        plain(f"{number}.h5", STACK[2 * number : 2 * number + 2])
    growing(b"%b.h5", h5py.h5s.create_simple((2, 20, 24)))
    assert_both_read(STACK, "v.h5")
    os.remove("1.h5")
    assert_both_refuse("stops at '1.h5'", "v.h5")


def test_a_source_without_an_end():
    plain("a.h5", STACK[:5])
    growing(b"a.h5", None)
    assert_both_read(STACK[:5], "v.h5")
    os.remove("a.h5")
    assert_both_refuse("missing", "v.h5")


@pytest.mark.parametrize("top", ["a.h5", "v.h5"])
def test_a_cut_raw_file_is_refused(top):
    Path("a.raw").write_bytes(bytes(8) + STACK.tobytes())
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("data", STACK.shape, STACK.dtype, external=[("a.raw", 8, h5py.h5f.UNLIMITED)])
    virtual("v.h5", ["a.h5"], STACK.shape)
    assert_both_read(STACK if top == "a.h5" else STACK[None], top)
    os.truncate("a.raw", STACK.nbytes)
    assert_both_refuse("a.raw.*cut short", top)


@pytest.mark.skipif(not MANIFEST, reason="needs the real files")
def test_a_real_master_without_its_data():
    assert_refused("data_000001.*missing", SHARED / "instruments" / "Therm_6_2.nxs")


def test_saving_never_replaces_a_file_behind_the_array():
    plain("source.h5", FRAME)
    virtual("all.h5", ["source.h5"])
    np.save("a.npy", FRAME)
    view = np.asarray(np.load("a.npy", mmap_mode="r"))[1:]
    with h5py.File("all.h5") as file:
        for name, array in [("source.h5", file["data"]), ("a.npy", view)]:
            with pytest.raises(PmdlError, match="read from"):
                pc.save(name, array, overwrite=True)
            assert_reads(FRAME, Path(name))
