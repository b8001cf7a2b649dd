"""The arrays found in each format are those that were written, and can be read from within the pack."""

import gc
import io
import pickle
from pathlib import Path

import fabio
import h5py
import mrcfile
import numpy as np
import psutil
import pytest
import tifffile
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st

import poissoncodec as pc
from corpus.fuzz.pack_seeds import cbf, plant
from poissoncodec.cli import packs as commands
from poissoncodec.packs import arrays, byte_offset, suggest
from spec.reference.packs import formed
from tests.support import scene

CUBE = scene((5, 64, 96), dtype=np.uint16)
IMAGE = scene((80, 90), seed=1, marks=True)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def require_inside(paths, expected):
    pc.pack(paths, "run.pmdz", overwrite=True)
    for select, array in expected.items():
        with arrays.open("run.pmdz", select=select) as reader:
            assert reader.dtype.name == array.dtype.name and np.array_equal(reader[...], array), select


def test_fits_images_and_vector_columns():
    rows = CUBE.reshape(-1, 96)
    columns = [
        fits.Column("NAME", "3A", array=["abc"] * len(rows)),
        fits.Column("FLAGS", "11X", array=np.ones((len(rows), 11), bool)),
        fits.Column("A", "96I", bzero=32768, array=rows),
        fits.Column("LIST", "PJ()", array=[np.arange(n % 3) for n in range(len(rows))]),
        fits.Column("B", "96E", dim="(12,8)", array=rows[::-1].reshape(-1, 8, 12)),
    ]
    scaled = fits.ImageHDU(IMAGE.T.copy(), name="GAINED")
    scaled.header["BSCALE"] = 2
    images = [
        fits.PrimaryHDU(CUBE),
        fits.ImageHDU(IMAGE, name="SCI"),
        fits.ImageHDU(IMAGE[::-1], name="SCI"),
        scaled,
    ]
    table = fits.BinTableHDU.from_columns(columns, name="T")
    fits.HDUList([*images, fits.CompImageHDU(IMAGE), table]).writeto("a.fits")
    expected = {
        "a.fits:PRIMARY": CUBE,
        "SCI": IMAGE,
        "SCI,2": IMAGE[::-1],
        "GAINED unscaled": IMAGE.T,
        "T/A": rows,
    }
    require_inside("a.fits", expected | {"T/B": rows[::-1].reshape(-1, 8, 12).astype(np.float32)})


@pytest.mark.parametrize("options", [{}, {"byteorder": ">", "bigtiff": True}, {"imagej": True}])
def test_tiff_series(options):
    tifffile.imwrite("a.tif", CUBE, photometric="minisblack", **options)
    require_inside("a.tif", {None: CUBE})


def test_tiff_pages_strips_and_tiles():
    with tifffile.TiffWriter("pages.tif") as tiff:
        for frame in CUBE:
            tiff.write(frame, rowsperstrip=7, metadata=None, contiguous=False)
    tifffile.imwrite("tiles.tif", CUBE[0], tile=(64, 48))
    tifffile.imwrite("zlib.tif", CUBE[0], compression="zlib")
    require_inside(".", {"pages.tif": CUBE, "tiles": np.stack(np.hsplit(CUBE[0], 2))})
    assert pc.pack("zlib.tif", "z.pmdz").kept == {"zlib.tif": suggest.COMPRESSED}


@pytest.mark.parametrize("options", [{}, {"userblock_size": 512}, {"libver": "latest"}])
def test_hdf5_layouts(options):
    with h5py.File("a.h5", "w", **options) as file:
        file["entry/plain"] = IMAGE.astype(">i4")
        file.create_dataset("frames", data=CUBE, chunks=(2, 64, 96), fletcher32=True)
        file.create_dataset("blocks", data=CUBE[0], chunks=(64, 48))
        file.create_dataset("unwritten", (9, 100, 100), "i4", chunks=(1, 100, 100))
        file["link"] = h5py.ExternalLink("absent.h5", "/data")
    blocks = np.stack(np.hsplit(CUBE[0], 2))
    require_inside("a.h5", {"/entry/plain": IMAGE, "a.h5:frames": CUBE, "blocks chunks": blocks})


def test_compressed_hdf5_points_to_repack_even_beside_a_coded_array():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("data", data=CUBE, compression="gzip")
    assert "repack" in pc.pack("a.h5", "a.pmdz").kept["a.h5"]
    with h5py.File("a.h5", "a") as file:
        file["mask"] = IMAGE
    assert "repack" in pc.pack("a.h5", "b.pmdz").kept["a.h5"]


def test_mrc_and_npy():
    with mrcfile.new("a.mrc", CUBE) as mrc:
        mrc.set_extended_header(np.zeros(24, "V1"))
    np.save("f.npy", np.asfortranarray(IMAGE))
    np.save("whole.npy", CUBE.astype(np.float32))
    require_inside(".", {"a.mrc": CUBE, "f.npy:transposed": IMAGE.T, "whole.npy": CUBE.astype(np.float32)})


@pytest.mark.parametrize("dtype", ["i4", "u4", "i2", "u2"])
def test_cbf_as_fabio_writes_it(dtype):
    counts = IMAGE.clip(0).astype(dtype)
    counts[3, 3:6] = 200, 32_000, 0
    fabio.cbfimage.CbfImage(counts).write("a.cbf")
    require_inside("a.cbf", {None: counts})


def test_like_frames_form_one_stack_in_order_and_odd_ones_stay_out():
    Path("run").mkdir()
    frames = [scene((70, 60), seed, marks=True) for seed in range(12)]
    for number, frame in enumerate(frames):
        Path(f"run/x_{number}.cbf").write_bytes(cbf(frame))
    Path("run/other.cbf").write_bytes(cbf(IMAGE))
    # A difference of 5 spelled the long way decodes to the same cells, but is not what we would rebuild.
    long_way = b"\x80\x05\0" + byte_offset.encode(frames[0].ravel()[1:], 5).tobytes()
    Path("run/x_12.cbf").write_bytes(cbf(frames[0], data=long_way))
    require_inside("run", {"run/x_*.cbf": np.stack(frames), "x_10.cbf": frames[10], "run/other.cbf": IMAGE})
    for select, message in [(None, "several arrays"), ("x_12.cbf", "kept as bytes"), ("y", "no array 'y'")]:
        with pytest.raises(pc.PmdlError, match=message):
            arrays.open("run.pmdz", select=select)


def test_stacks_of_the_same_name_are_offered_by_number():
    frames = [scene((100, 100 + number % 2), number) for number in range(4)]
    for number, frame in enumerate(frames):
        np.save(f"f_{number}.npy", frame)
    pc.pack(".", "run.pmdz")
    with pytest.raises(pc.PmdlError, match=r"--select: 0 \(f_\*.npy\), 1 \(f_\*.npy\)$"):
        pc.open("run.pmdz", select="f_*.npy")
    with pc.open("run.pmdz", select="1") as stack:
        assert np.array_equal(stack[:], frames[1::2])


def test_open_takes_packs_and_plain_files_alike_and_closes_them():
    plant(Path("tree"))
    pc.pack("tree/plain.npy", "no suffix")
    pc.save("a.pmdl", counts := np.load("tree/plain.npy"))
    gc.collect()  # Earlier tests may have left files for it to close.
    before, data = psutil.Process().open_files(), Path("no suffix").read_bytes()
    for source in ("no suffix", data, io.BytesIO(data), "a.pmdl"):
        with arrays.open(source) as reader:
            assert np.array_equal(reader[3:9], counts[3:9])
            assert np.array_equal(pickle.loads(pickle.dumps(reader))[7], counts[7])
            gc.collect()
        assert psutil.Process().open_files() == before
    with pytest.raises(pc.PmdlError, match="only a pack"):
        arrays.open("a.pmdl", select="x")
    with commands.coded(Path("no suffix"), None, pc.Limits()) as coded:
        assert pc.parse(coded).shape == counts.shape


EDGES = [0, 1, -1, 127, 128, -127, -128, 32767, 32768, -32767, -32768, 2**31 - 1, -(2**31)]


@given(st.lists(st.tuples(st.sampled_from(EDGES), st.integers(1, 150)), min_size=1, max_size=8), st.data())
def test_byte_offset_follows_the_spec(runs, data):
    cells = np.repeat(*zip(*runs, strict=True)).astype(np.int32)
    cut = data.draw(st.integers(1, cells.size))
    coded = np.append(
        byte_offset.encode(cells[:cut], 0), byte_offset.encode(cells[cut:], int(cells[cut - 1]))
    )
    assert coded.tobytes() == formed(cells, "byte-offset")
    # In CBF the most negative difference is the escape to 64 bits, so such bytes are never taken.
    decoded = byte_offset.decode(coded, cells.size)
    assert (
        decoded is None if -(2**31) in np.diff(cells, prepend=np.int32(0)) else np.array_equal(decoded, cells)
    )


@given(st.lists(st.sampled_from([0, 1, 0x7F, 0x80, 0x80, 0x81, 0xFF]), max_size=12), st.integers(1, 6))
def test_byte_offset_takes_only_what_it_gives_back(data, cells):
    decoded = byte_offset.decode(np.array(data, np.uint8), cells)
    assert decoded is None or byte_offset.encode(decoded, 0).tolist() == data
