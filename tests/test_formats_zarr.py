"""Zarr stores are read and written with their attributes."""

import numpy as np
import zarr

from tests.files import FRAME, LOADERS, STACK, assert_reads, assert_refused, load, make, save


def test_negative_zeros_are_not_zarrs_fill_value(tmp_path):
    assert np.signbit(LOADERS[".zarr"](save(tmp_path / "a.zarr", np.full(4, -0.0)))).all()


def test_zarr_attributes_return_and_scale_nothing(tmp_path):
    attributes = {"units": "counts", "_FillValue": 30}
    zarr.create_array(tmp_path / "a.zarr", data=FRAME, attributes=attributes, dimension_names=["y", "x"])
    source = load(tmp_path / "a.zarr")
    back = zarr.open_array(save(tmp_path / "b.zarr", source.array, source.metadata))
    assert dict(back.attrs) == {"units": "counts", "original__FillValue": 30}
    assert back.metadata.dimension_names == ("y", "x")


def test_an_unreadable_array_does_not_block_its_neighbour(tmp_path):
    path = make(tmp_path, "a.zarr")
    zarr.open_group(path).create_array("odd", data=FRAME)
    described = path / "odd" / "zarr.json"
    described.write_text(described.read_text().replace('"zstd"', '"unheard-of"'))
    assert assert_reads(STACK, path, select="deep/frames").others == ["odd"]
    assert_refused("odd cannot be read", path, select="odd")


def test_a_group_s_attributes_and_loose_files_are_named_as_left_out(tmp_path):
    path = make(tmp_path, "a.zarr")
    assert assert_reads(STACK, path).others == []
    zarr.open_group(path).attrs["multiscales"] = [{"scale": 0.3}]
    (path / "deep" / "notes.xml").touch()
    assert assert_reads(STACK, path).others == ["the attributes of the root group", "deep/notes.xml"]


def test_absent_chunks_are_mentioned(tmp_path):
    path = make(tmp_path, "a.zarr")
    zarr.create_array(tmp_path / "b.zarr", data=STACK, chunks=(1, 20, 24), shards=(4, 20, 24))
    assert load(path).notes == load(tmp_path / "b.zarr").notes == []
    (path / "deep/frames/c/0/0/0").unlink()
    source = assert_reads([0 * FRAME, *STACK[1:]], path)
    assert source.notes == ["some chunks of deep/frames are absent, and hold its fill value"]
