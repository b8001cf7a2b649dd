"""HDF5 and NeXus files give their measurement, whatever lies beside it."""

import h5py
import numpy as np
import pytest

from poissoncodec.errors import PmdlError
from tests.files import FRAME, STACK, assert_reads, load, make, patch, save


def test_missing_hdf5_files_are_not_replaced_by_a_mask_or_zeros(tmp_path):
    frames = make(tmp_path, "a.h5")
    with h5py.File(tmp_path / "master.h5", "w") as file:
        file["mask"] = FRAME
        file.create_group("data").attrs["NX_class"] = "NXdata"
        file["data/data_000001"] = h5py.ExternalLink("a.h5", "scan/frames")
    with h5py.File(tmp_path / "virtual.h5", "w") as file:
        layout = h5py.VirtualLayout(STACK.shape, STACK.dtype)
        layout[:] = h5py.VirtualSource("a.h5", "scan/frames", STACK.shape)
        file.create_virtual_dataset("frames", layout)
    for name in ("master.h5", "virtual.h5"):
        np.testing.assert_array_equal(load(tmp_path / name).array, STACK)
    frames.unlink()
    for name in ("master.h5", "virtual.h5"):
        with pytest.raises(PmdlError, match="missing"):
            load(tmp_path / name)


def test_hdf5_attributes_return_and_scale_nothing(tmp_path):
    with h5py.File(make(tmp_path, "a.h5"), "a") as file:
        file["scan"].attrs["NX_class"] = "NXdata"
        file["scan/frames"].attrs.update(
            gain=np.float32("nan"), roi=np.int16([1, 2]), scale_factor=2, axes=["y", "x"]
        )
    source = load(tmp_path / "a.h5")
    source.metadata["hdf5"]["attributes"]["/scan/frames"] |= {"add_offset\0": 3, "odd": {"a": None}}
    with h5py.File(save(tmp_path / "b.h5", source.array, source.metadata)) as file:
        attributes = dict(file["scan/frames"].attrs)
        assert file["scan"].attrs["NX_class"] == "NXdata"
    assert set(attributes) == {"gain", "roi", "axes", "original_scale_factor"}
    assert (attributes["roi"].dtype, attributes["gain"].dtype) == (np.int16, np.float32)
    assert np.isnan(attributes["gain"]) and attributes["axes"].tolist() == ["y", "x"]


def odd_name(file):
    file[b"size_\xb5m"] = 1.5
    file.create_group(b"\xb5")["x"] = "text"
    file["data"].attrs[b"\xb5m"] = np.bytes_(b"\xb5")


def odd_links(file):
    file["dead"], file["loop"], file["up"] = h5py.SoftLink("/gone"), h5py.SoftLink("/loop"), file["/"]


def odd_types(file):
    """NumPy has no dtype for HDF5's times."""
    space, time = h5py.h5s.create_simple((3,)), h5py.h5t.UNIX_D32LE
    h5py.h5d.create(file.id, b"times", time, space)
    for owner, name in [(file, b"signal"), (file["data"], b"signal"), (file["data"], b"CLASS")]:
        h5py.h5a.create(owner.id, name, time, space)


def odd_attributes(file):
    file["data"].attrs.update(empty=h5py.Empty("f"), link=file.ref, z=1j, pair=np.zeros(2, "i2,f4"))
    file["data"].attrs["long"] = np.longdouble(1)


@pytest.mark.parametrize("add", [odd_name, odd_links, odd_types, odd_attributes])
def test_an_odd_neighbour_does_not_block_the_array(tmp_path, add):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = STACK
        add(file)
    assert assert_reads(STACK, tmp_path / "a.h5").name == "data"


def test_the_array_itself_may_have_an_odd_name(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file[b"z\xe4hler"] = STACK
    assert assert_reads(STACK, tmp_path / "a.h5").name == "z\\xe4hler"


@pytest.mark.parametrize("size", [512, 4096])
def test_a_user_block(tmp_path, size):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=size) as file:
        file["data"] = STACK
    patch(tmp_path / "a.mat", 0, b"MATLAB 7.3 MAT-file")
    assert_reads(STACK, tmp_path / "a.mat")


def test_a_linked_dataset_is_one_array(tmp_path):
    with h5py.File(make(tmp_path, "a.h5"), "a") as file:
        file["hard"], file["soft"] = file["scan/frames"], h5py.SoftLink("/scan/frames")
    assert assert_reads(STACK, tmp_path / "a.h5").others == []
    assert_reads(STACK, tmp_path / "a.h5", select="soft")


def test_chunks_that_were_never_written_are_mentioned(tmp_path):
    assert load(make(tmp_path, "a.h5")).notes == []
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["scan/frames"].resize(5, axis=0)
        file["scan/frames"].resize(6, axis=0)
    assert "never written" in assert_reads([*STACK[:5], 0 * FRAME], tmp_path / "a.h5").notes[0]


def test_groups_that_hold_only_attributes_are_named_as_left_out(tmp_path):
    with h5py.File(path := make(tmp_path, "a.h5"), "a") as file:
        file["scan"].attrs["title"] = "kept with the frames"
        file.create_group("scan/axis-0").attrs["scale"] = 0.5
        file.create_group("scan/bare").attrs["NX_class"] = "NXsample"
    assert assert_reads(STACK, path).others == ["scan/axis-0 (attributes)"]
