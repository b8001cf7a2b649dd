"""NumPy's files are read whole, and never unpickled."""

import zipfile

import numpy as np
import pytest
import zarr

from poissoncodec.errors import PmdlError
from tests.files import FRAME, STACK, assert_reads, assert_refused, load


class Trap:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([Trap()]))
    np.savez(tmp_path / "a.npz", a=np.array([Trap()]))
    store = zarr.create_array(tmp_path / "a.zarr", data=FRAME, zarr_format=2, compressors={"id": "pickle"})
    assert store.compressors[0].codec_id == "pickle"
    for name in ("a.npy", "a.npz", "a.zarr"):
        with pytest.raises(PmdlError, match=r"objects|pickle|no array"):
            load(tmp_path / name)


def test_several_arrays_need_a_choice(tmp_path):
    np.savez(tmp_path / "a.npz", mask=FRAME > 30, image=FRAME.astype("f4"), **{"a\x1b[2J": FRAME})
    with pytest.raises(PmdlError, match=r"--select: mask \(20x24 bool\), image .*, a\\x1b"):
        load(tmp_path / "a.npz")
    with pytest.raises(PmdlError, match=r"no array 'dark'.*image"):
        load(tmp_path / "a.npz", select="dark")
    source = load(tmp_path / "a.npz", select="image")
    assert (source.name, source.others) == ("image", ["mask", "a\x1b[2J"])


def test_arrays_saved_in_turn_to_one_file_are_refused(tmp_path):
    with open(tmp_path / "a.npy", "wb") as file:
        np.save(file, STACK[0])
        np.save(file, STACK[1])
    assert_refused("1,088 bytes after the array", tmp_path / "a.npy")
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "a.npy")
    assert_refused("1,088 bytes after a", tmp_path / "a.npz")


def test_a_damaged_member_does_not_block_its_neighbour(tmp_path):
    np.savez(tmp_path / "a.npz", frames=STACK)
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive:
        archive.writestr("odd.npy", "no array at all")
    assert assert_reads(STACK, tmp_path / "a.npz", select="frames").others == ["odd"]
