"""Every kind of file is read whole, or refused."""

import bz2
import gzip
import lzma
import subprocess
import sys

import numpy as np
import pytest

import poissoncodec as pc
from poissoncodec import formats
from poissoncodec.errors import PmdlError
from poissoncodec.formats import lazy
from tests.files import FILES, FRAME, MANIFEST, SELECT, STACK, assert_reads, assert_refused, load, make, tiles

PACKED = ["a.npz", "a.img", "a.pha.gz", "a.fz", "a.h5", "zlib.tif", "appended.tif"]
SINGLE_FILES = [*PACKED, "a.npy", "a.tif", "a.mrc", "a.cbf"]


@pytest.mark.parametrize("entry", MANIFEST, ids=lambda entry: entry["file"])
def test_real_files_match_their_manifest(entry):
    with formats.read([FILES / entry["file"]], SELECT.get(entry["file"])) as source:
        data = pc.encode(np.asarray(source.array), metadata=source.metadata)
    counts = pc.decode(data)
    assert [list(counts.shape), counts.dtype.name, counts.sum()] == [
        entry[k] for k in ("shape", "dtype", "sum")
    ]


@pytest.mark.parametrize("name", [*SINGLE_FILES, "a.zarr"])
@pytest.mark.parametrize("memory", [lazy.MEMORY_BYTES, 1000], ids=["held", "streamed"])
def test_each_kind_reads_tile_by_tile(tmp_path, monkeypatch, name, memory):
    monkeypatch.setattr(lazy, "MEMORY_BYTES", memory)
    with formats.read([make(tmp_path, name)]) as source:
        for box, block in tiles(FRAME if name == "a.cbf" else STACK):
            np.testing.assert_array_equal(source.array[box], block)


@pytest.mark.parametrize("name", SINGLE_FILES)
def test_a_cut_file_is_refused_or_whole(tmp_path, name):
    path = make(tmp_path, name)
    data = path.read_bytes()
    for length in range(0, len(data), len(data) // 23):
        path.write_bytes(data[:length])
        try:
            counts = load(path).array
        except PmdlError as error:
            assert "\n" not in str(error)
        else:
            np.testing.assert_array_equal(counts, FRAME if name == "a.cbf" else STACK)


def test_tiles_across_chunks_do_not_unpack_them_again_and_again(monkeypatch):
    monkeypatch.setattr(lazy, "MEMORY_BYTES", 1000)
    frames = []

    def read(box):
        frames.extend(range(box[0].start, box[0].stop))
        return STACK[box]

    array = lazy.Lazy("frames", STACK.shape, STACK.dtype, read, (1, 20, 24))
    assert all(np.array_equal(array[box], block) for box, block in tiles(STACK, 3))
    assert len(frames) <= 3 * len(STACK)


def test_a_missing_library_gives_its_install_command(tmp_path, monkeypatch):
    path = make(tmp_path, "a.mrc")
    monkeypatch.delitem(sys.modules, "poissoncodec.formats.mrc", raising=False)
    monkeypatch.setitem(sys.modules, "mrcfile", None)
    with pytest.raises(PmdlError, match="pip install mrcfile"):
        load(path)


def test_no_library_is_imported_before_its_file():
    code = "import sys, poissoncodec.formats; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"astropy", "h5py", "tifffile", "zarr", "scipy", "numba"} & set(loaded.split())


@pytest.mark.parametrize("packer", [gzip, bz2, lzma], ids=lambda packer: packer.__name__)
def test_every_stream_of_a_packed_file_is_read(tmp_path, packer):
    first, second = packer.compress(b"5\n3\n"), packer.compress(b"8\n2\n")
    (path := tmp_path / "a.csv").write_bytes(first + second + bytes(4))
    assert assert_reads([5, 3, 8, 2], path).file_bytes == path.stat().st_size
    for damaged in (b"?" + second[1:], second[:-9]):
        path.write_bytes(first + damaged)
        assert_refused("cannot read", path)
