"""Users' files are read as their own libraries read them, and written back with the same values."""

import errno
import gzip
import io
import itertools
import json
import resource
import subprocess
import sys
import tracemalloc
from pathlib import Path

import fabio
import h5py
import mrcfile
import numpy as np
import pytest
import tifffile
import zarr
from astropy.io import fits
from astropy.wcs import WCS

import poissoncodec as pc
from poissoncodec import formats
from poissoncodec.errors import PmdlError
from poissoncodec.formats import lazy, raw

FILES = Path(__file__).parents[2] / "shared" / "files"
MANIFEST = json.loads((FILES / "manifest.json").read_text()) if FILES.exists() else []
SELECT = {"o4sp040b0_raw.fits": "SCI,1", "chandra_test.fits": "pi"}
STACK = np.random.default_rng(0).poisson(30, (6, 20, 24)).astype(np.uint16)
FRAME = STACK[0]
LOADERS = {
    ".npy": np.load,
    ".fits": fits.getdata,
    ".h5": lambda path: h5py.File(io.BytesIO(path.read_bytes()))["counts"][()],
    ".tif": tifffile.imread,
    ".zarr": lambda path: zarr.open(path, mode="r")[...],
}


def tiles(array, tile=5):
    spans = [[slice(i, min(i + tile, n)) for i in range(0, n, tile)] for n in array.shape]
    return [(box, np.asarray(array[box])) for box in itertools.product(*spans)]


def load(*paths, select=None):
    with formats.read(list(paths), select) as source:
        metadata = json.loads(json.dumps(source.metadata, allow_nan=False))
        return formats.Source(np.array(source.array), source.name, source.others, metadata)


def save(path, array, metadata=None):
    formats.write(
        path, array.shape, array.dtype, tiles(array, 64 if array.size > 5000 else 5), metadata, False
    )
    return path


def make(folder, name):
    """STACK, or FRAME for CBF, as each library writes it."""
    path = folder / name
    match name:
        case "a.npy":
            np.save(path, STACK)
        case "a.npz":
            np.savez_compressed(path, frames=STACK, energy=np.linspace(0, 1, 24), title="run")
        case "a.img":
            fits.writeto(path, STACK)
        case "a.pha.gz":
            path.write_bytes(gzip.compress(make(folder, "a.img").read_bytes()))
        case "a.fz":
            fits.CompImageHDU(STACK).writeto(path)
        case "a.h5":
            with h5py.File(path, "w") as file:
                file.create_dataset("scan/frames", data=STACK, chunks=(1, 20, 24), compression="gzip")
        case "a.tif" | "zlib.tif":
            tifffile.imwrite(path, STACK, compression="zlib" if name == "zlib.tif" else None, byteorder=">")
        case "appended.tif":
            for frame in STACK:
                tifffile.imwrite(path, frame, append=True)
        case "a.mrc":
            mrcfile.write(path, STACK)
        case "a.cbf":
            fabio.cbfimage.CbfImage(data=FRAME.astype(np.int32)).write(str(path))
        case "a.zarr":
            zarr.open_group(path, mode="w").create_array("deep/frames", data=STACK, chunks=(1, 20, 24))
    return path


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


@pytest.mark.skipif(not MANIFEST, reason="needs the real files")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "hdu"), [("image2.fits", 0), ("o4sp040b0_raw.fits", 1), ("comp.fits", 1)])
def test_a_real_fits_image_keeps_its_wcs(tmp_path, name, hdu):
    source = load(FILES / name, select=str(hdu))
    with (
        fits.open(save(tmp_path / "b.fits", source.array, source.metadata)) as new,
        fits.open(FILES / name) as old,
    ):
        assert WCS(new[hdu].header).to_header() == WCS(old[hdu].header).to_header()
        np.testing.assert_array_equal(new[hdu].data, old[hdu].data)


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


def test_a_cbf_checksum_is_enforced(tmp_path):
    data = bytearray(make(tmp_path, "a.cbf").read_bytes())
    data[data.index(b"\x0c\x1a\x04\xd5") + 20] ^= 1
    (tmp_path / "a.cbf").write_bytes(data)
    with pytest.raises(PmdlError, match="checksum"):
        load(tmp_path / "a.cbf")


def test_tiles_across_chunks_do_not_unpack_them_again_and_again(monkeypatch):
    monkeypatch.setattr(lazy, "MEMORY_BYTES", 1000)
    frames = []

    def read(box):
        frames.extend(range(box[0].start, box[0].stop))
        return STACK[box]

    array = lazy.Lazy("frames", STACK.shape, STACK.dtype, read, (1, 20, 24))
    assert all(np.array_equal(array[box], block) for box, block in tiles(STACK, 3))
    assert len(frames) <= 3 * len(STACK)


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


def test_an_event_list_is_refused(tmp_path):
    fits.BinTableHDU.from_columns([fits.Column("PI", "J", array=FRAME[0])], name="EVENTS").writeto(
        tmp_path / "e"
    )
    with pytest.raises(PmdlError, match=r"event list.*bin it"):
        load(tmp_path / "e")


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


def test_frames_become_a_stack(tmp_path):
    paths = [tmp_path / f"{number}.tif" for number in range(len(STACK))]
    for path, frame in zip(paths, STACK, strict=True):
        tifffile.imwrite(path, frame, description=f"angle {path.stem}", metadata=None)
    source = load(*paths)
    np.testing.assert_array_equal(source.array, STACK)
    assert source.metadata["frames"][4]["tiff"]["tags"]["ImageDescription"] == "angle 4"
    tifffile.imwrite(paths[2], FRAME.astype("i4"))
    with pytest.raises(PmdlError, match=r"2\.tif has 20x24 int32"):
        load(*paths)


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


@pytest.mark.parametrize("suffix", LOADERS)
@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i2", ">u2", "u4", "i8", "u8", "f2", ">f4", "f8"])
def test_every_output_keeps_extreme_values(tmp_path, suffix, dtype):
    array = STACK[:, :7, :3].astype(dtype)
    if array.dtype.kind in "iu":
        array[0, 0, :2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    elif array.dtype.kind == "f":
        array[0, 0] = np.nan, -np.inf, -0.0
    back = LOADERS[suffix](save(tmp_path / f"a{suffix}", array))
    np.testing.assert_array_equal(back, array)
    assert back.astype(dtype).tobytes() == array.tobytes()


@pytest.mark.parametrize("suffix", LOADERS)
@pytest.mark.parametrize("shape", [(), (3, 0, 2), (1,), (9, 1), (1, 2, 1, 3, 2, 4)])
def test_odd_shapes_are_kept_or_refused(tmp_path, suffix, shape):
    array = np.arange(np.prod(shape), dtype="i4").reshape(shape) + np.int32(1)
    if suffix in (".fits", ".tif") and (not shape or 0 in shape):
        with pytest.raises(PmdlError, match="cannot hold"):
            save(tmp_path / f"a{suffix}", array)
    else:
        back = LOADERS[suffix](save(tmp_path / f"a{suffix}", array))
        assert (back.shape, back.tolist()) == (shape, array.tolist())


def test_negative_zeros_are_not_zarrs_fill_value(tmp_path):
    assert np.signbit(LOADERS[".zarr"](save(tmp_path / "a.zarr", np.full(4, -0.0)))).all()


def test_lossy_outputs_are_refused(tmp_path):
    for name in ("a.png", "a.mrc", "a"):
        with pytest.raises(PmdlError, match="keep every value"):
            save(tmp_path / name, FRAME)
    assert not list(tmp_path.iterdir())


def test_pipes_take_blocks_in_any_order():
    blocks = tiles(STACK)
    np.random.default_rng(1).shuffle(order := np.arange(len(blocks)))
    formats.write_pipe(pipe := io.BytesIO(), STACK.shape, STACK.dtype, [blocks[i] for i in order])
    with formats.read_pipe(io.BytesIO(pipe.getvalue())) as source:
        np.testing.assert_array_equal(source.array, STACK)
    with pytest.raises(PmdlError, match="cells"):
        formats.write_pipe(io.BytesIO(), STACK.shape, STACK.dtype, blocks[1:])


@pytest.mark.parametrize("suffix", [".npy", ".fits", ".h5", ".tif"])
def test_writing_takes_bounded_memory(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(raw, "WINDOW_BYTES", 1 << 20)
    zeros = np.broadcast_to(np.uint16(0), (64, 512, 512))
    blocks = tiles(zeros, 64)
    formats.check_output(tmp_path / f"a{suffix}", zeros.shape, zeros.dtype)  # This imports the library.
    tracemalloc.start()
    formats.write(tmp_path / f"a{suffix}", zeros.shape, zeros.dtype, blocks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < zeros.nbytes / 8


@pytest.mark.parametrize("suffix", LOADERS)
def test_a_failed_write_leaves_the_earlier_file(tmp_path, suffix):
    path = save(tmp_path / f"a{suffix}", FRAME)
    noise = np.random.default_rng(2).integers(0, 2**31, (400, 400))
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))  # Writes fail as on a full disk.
    try:
        with pytest.raises(OSError) as caught:
            formats.write(path, noise.shape, noise.dtype, tiles(noise, 400), None, True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert caught.value.errno == errno.EFBIG
    assert list(tmp_path.iterdir()) == [path]
    np.testing.assert_array_equal(LOADERS[suffix](path), FRAME)


def test_fits_cards_return_but_scaling_and_checksums_do_not(tmp_path):
    hdu = fits.PrimaryHDU(FRAME.astype("i2"))
    hdu.header.update({"CRPIX1": 3.5, "NOTE": "long " * 40 + "text", "HIERARCH ESO DET DIT": 2, "BLANK": 30})
    hdu.header["BZERO"] = 100
    hdu.writeto(tmp_path / "a.fits", checksum=True)
    source = load(tmp_path / "a.fits")
    data, header = fits.getdata(save(tmp_path / "b.fits", source.array, source.metadata), header=True)
    np.testing.assert_array_equal(data, np.where(FRAME == 30, np.nan, FRAME + 100))
    assert [header[key] for key in ("CRPIX1", "NOTE", "ESO DET DIT")] == [3.5, "long " * 40 + "text", 2]
    assert not {"CHECKSUM", "DATASUM", "BLANK", "BZERO"} & set(header)


@pytest.mark.parametrize(
    "card",
    [
        "BZERO   =                    5",
        "bscale  =                    2",
        " BZERO  =                    5",
        "BZERO= 5",
        "HIERARCH BZERO = 5",
        "BLANK   =                   30",
        "NAXIS1  =                    2",
        "END",
        "END.",
        "COMMENT".ljust(80) + "BZERO   =                    5",
        "COMMENT \nBZERO   =  5 \u00e9",
        {"BZERO": 5},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore")
def test_stored_cards_cannot_change_a_fits_image(tmp_path, card):
    path = save(tmp_path / "a.fits", FRAME.astype("i2"), {"fits": {"header": [card, "LAST    = 1"]}})
    data, header = fits.getdata(path, header=True)
    assert (data.dtype.name, data.tolist(), header["LAST"]) == ("int16", FRAME.tolist(), 1)


def test_a_region_gets_no_header_of_the_whole(tmp_path, caplog):
    metadata = {"fits": {"shape": [20, 24], "header": ["CRPIX1  = 3.5"]}}
    assert "CRPIX1" not in fits.getheader(save(tmp_path / "a.fits", FRAME[5:], metadata))
    assert "left out" in caplog.text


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


def test_zarr_attributes_return_and_scale_nothing(tmp_path):
    attributes = {"units": "counts", "_FillValue": 30}
    zarr.create_array(tmp_path / "a.zarr", data=FRAME, attributes=attributes, dimension_names=["y", "x"])
    source = load(tmp_path / "a.zarr")
    back = zarr.open_array(save(tmp_path / "b.zarr", source.array, source.metadata))
    assert dict(back.attrs) == {"units": "counts", "original__FillValue": 30}
    assert back.metadata.dimension_names == ("y", "x")


def test_tiff_tags_and_imagej_calibration_return(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", FRAME, description="# Tau = 2 \u00b5s".encode(), software="TVX", resolution=(5, 7)
    )
    tifffile.imwrite(tmp_path / "j.tif", STACK, imagej=True, metadata={"axes": "TYX", "finterval": 0.5})
    for name in ("a", "j"):
        source = load(tmp_path / f"{name}.tif")
        save(tmp_path / f"{name}2.tif", source.array, source.metadata)
    with tifffile.TiffFile(tmp_path / "a2.tif") as plain, tifffile.TiffFile(tmp_path / "j2.tif") as imagej:
        page = plain.pages[0]
        assert (page.description, page.software, page.resolution) == ("# Tau = 2 \u00b5s", "TVX", (5, 7))
        assert (imagej.series[0].axes, imagej.imagej_metadata["finterval"]) == ("TYX", 0.5)
        np.testing.assert_array_equal(imagej.asarray(), STACK)


@pytest.mark.parametrize(
    "header",
    [
        {"tags": {"ImageDescription": '{"shape": [6, 24, 20]}'}},
        {"tags": {"ImageDescription": "ImageJ=1.11a\nimages=2\ncf=0\nc0=5\nc1=2\n"}},
        {"tags": {"SampleFormat": 3, "XResolution": 5, "YResolution": "x"}},
        {"imagej": {"axes": "TYX", "unit": "um\nc0=5"}},
        {"imagej": {"axes": "nonsense"}},
    ],
    ids=str,
)
def test_stored_tags_cannot_change_a_tiff(tmp_path, header):
    with tifffile.TiffFile(save(tmp_path / "a.tif", STACK, {"tiff": header})) as tiff:
        np.testing.assert_array_equal(tiff.asarray(), STACK, strict=True)
        assert "c0" not in (tiff.imagej_metadata or {})
