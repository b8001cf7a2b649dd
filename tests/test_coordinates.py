"""A cell of a region, a preview or an estimate lies where it lay in the original, or the user is told."""

import logging
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
import zarr
from astropy.io import fits
from astropy.wcs import WCS

import poissoncodec as pc
from poissoncodec.cli import options, run
from tests.files import FILES, FRAME, STACK

pytestmark = pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")

SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 83.6, "CRVAL2": 22.0, "CRPIX1": 9.5, "CRPIX2": 4}
SCALE = {"CDELT1": -0.01, "CDELT2": 0.02}
CD = {"CD1_1": -0.01, "CD1_2": 0.003, "CD2_1": 0.004, "CD2_2": 0.02}
SIP = {"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP", "A_ORDER": 3, "B_ORDER": 3}
ENERGY = {"CTYPE3": "ENER", "CUNIT3": "J", "CRVAL3": 5.0, "CDELT3": 0.25, "CRPIX3": 2.0}
SYSTEMS = {
    "rotation": SKY | SCALE | {"CROTA2": 25.0},
    "pc": SKY | SCALE | {"PC1_2": 0.3, "PC2_1": -0.2},
    "old pc": SKY | SCALE | {"PC001002": 0.3, "PC002001": -0.2},
    "cd": SKY | CD,
    "sip": SKY | CD | SIP | {"A_2_0": 1e-3, "A_1_2": -2e-4, "B_0_2": 3e-3, "B_2_1": 1e-4},
    "defaults": {"CTYPE1": "X", "CTYPE2": "Y"},
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "poissoncodec")


def do(line):
    assert run([*line.split(), "-f"]) == 0


def encoded(counts, cards):
    fits.writeto("a.fits", counts, fits.Header(cards))
    do("encode a.fits a.pmdl")
    return fits.getheader("a.fits")


def world(header, cells, key=" "):
    """By type, the coordinates of cells given in NumPy's order. Axes past the image's have one pixel."""
    wcs = WCS(header, key=key)
    pixels = [*cells[::-1], *[np.zeros_like(cells[0])] * (wcs.naxis - len(cells))]
    return dict(zip(wcs.wcs.ctype, wcs.all_pix2world(*pixels, 0), strict=True))


def assert_placed(original, cells, key=" "):
    """`cells` has, for each cell of b.fits, its position in the original."""
    counts, header = fits.getdata("b.fits", header=True)
    expected, found = world(original, cells, key), world(header, np.indices(counts.shape), key)
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], rtol=0, atol=1e-9)


def cells_of(shape, region=":"):
    return np.indices(shape)[(slice(None), *options.index(region))]


def centres(level):
    view = pc.preview("a.pmdl", level=level)
    assert min(view.block) > 1
    return [(n + 0.5) * side - 0.5 for n, side in zip(np.indices(view.sums.shape), view.block, strict=True)]


@pytest.mark.skipif(not FILES.exists(), reason="needs the shared files")
def test_a_chandra_image_keeps_its_sky_and_physical_coordinates():
    assert run(["encode", str(FILES / "image2.fits"), "a.pmdl"]) == 0
    original, shape = fits.getheader(FILES / "image2.fits"), (216, 261)
    for line, cells in {
        "decode a.pmdl b.fits --region 50:120,101:200": cells_of(shape, "50:120,101:200"),
        "preview a.pmdl b.fits --level 9 --sums": centres(9),
        "preview a.pmdl b.fits --bytes 1k": cells_of(shape),
        "denoise a.pmdl b.fits": cells_of(shape),
        "parse a.pmdl b.fits": cells_of(shape),
    }.items():
        do(line)
        assert_placed(original, cells)
        assert_placed(original, cells, "P")
        counts, header = fits.getdata("b.fits", header=True)
        physical = (np.indices(counts.shape)[1] + 1 - header["LTV1"]) / header["LTM1_1"]
        np.testing.assert_allclose(physical, world(original, cells, "P")["x"])


@pytest.mark.parametrize("system", SYSTEMS)
def test_every_form_of_wcs_follows_regions_and_blocks(system):
    original = encoded(FRAME, SYSTEMS[system])
    for region in ["3:11,5:", "1::3,20:2:-2", "7"]:
        do(f"decode a.pmdl b.fits --region {region}")
        assert_placed(original, cells_of(FRAME.shape, region))
    do("preview a.pmdl b.fits --level 4 --sums")
    assert_placed(original, centres(4))


@pytest.mark.parametrize("system", ["rotation", "pc", "cd"])
def test_a_dropped_axis_keeps_its_coordinate(system):
    original = encoded(STACK, SYSTEMS[system] | ENERGY)
    for region in ["4", "::2,7,12", "1:,-3,2:9", ":,:,5"]:
        do(f"decode a.pmdl b.fits --region {region}")
        assert_placed(original, cells_of(STACK.shape, region))
        with fits.open("b.fits") as written:
            written.verify("exception")


@pytest.mark.parametrize(
    "cards",
    [{"CPDIS1": "Lookup"}, {"CNPIX1": 100}, {"CRPIX1": "middle"}, {"CTYPE1": "WAVE-TAB"}, SYSTEMS["sip"]],
)
def test_coordinates_that_cannot_follow_are_left_out_aloud(cards, caplog):
    encoded(FRAME, SKY | cards | {"OBJECT": "Crab", "DATASEC": "[1:24,1:20]"})
    do("decode a.pmdl b.fits --region 2:,5")
    header = fits.getheader("b.fits")
    assert header["OBJECT"] == "Crab" and not {*SKY, *cards, "DATASEC"} & set(header)
    assert "coordinates are left out" in caplog.text and "DATASEC" in caplog.text


def test_cards_about_the_values_go_when_the_values_change():
    encoded(FRAME, SKY | {"BUNIT": "count", "DATAMAX": 60})
    np.save("e.npy", np.full(FRAME.shape, 2.0))
    for line, kept in {
        "decode a.pmdl b.fits": {"BUNIT", "DATAMAX"},
        "denoise a.fits b.fits": {"BUNIT"},
        "denoise a.fits b.fits --exposure e.npy": set(),
        "parse a.fits b.fits --labels": set(),
    }.items():
        do(line)
        assert {"BUNIT", "DATAMAX", "CRVAL1"} & set(fits.getheader("b.fits")) == kept | {"CRVAL1"}


def test_a_frame_of_a_series_has_its_own_header(caplog):
    for n in range(3):
        fits.writeto(f"{n}.fits", STACK[n], fits.Header(SKY | SCALE | {"CRVAL1": 10.0 * n}))
    do("encode 0.fits 1.fits 2.fits a.pmdl")
    do("decode a.pmdl b.fits --region 2,4:9")
    assert_placed(fits.getheader("2.fits"), cells_of(FRAME.shape, "4:9"))
    do("decode a.pmdl b.fits --region 1:")
    assert "frames' headers are left out" in caplog.text


def test_a_header_that_is_not_written_is_named(caplog):
    encoded(FRAME, SKY)
    do("decode a.pmdl b.fits --region 2:")
    assert "left out" not in caplog.text
    do("denoise a.pmdl b.tif")
    assert "the FITS header is left out" in caplog.text
    Path("cut.pmdl").write_bytes(Path("a.pmdl").read_bytes()[:-20])
    do("preview cut.pmdl b.fits")
    assert "no header or coordinates" in caplog.text


@pytest.mark.parametrize("command", ["decode", "preview", "parse", "denoise"])
def test_an_array_of_a_pack_says_that_it_has_no_header(command, capsys):
    fits.writeto("a.fits", np.tile(FRAME, (8, 8)), fits.Header(SKY))
    pc.pack(["a.fits"], "a.pmdz")
    do(f"{command} a.pmdz b.fits --select a.fits")
    assert fits.getdata("b.fits").sum() == pytest.approx(64 * FRAME.sum())
    assert "has no header" in capsys.readouterr().err
    if command != "decode":
        do(f"{command} a.pmdz b.png")


def calibration():
    with tifffile.TiffFile("b.tif") as tiff:
        return tiff.pages[0].resolution, tiff.series[0].axes, tiff.imagej_metadata


def test_a_tiff_keeps_its_calibration(caplog):
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 0.5}
    tifffile.imwrite("a.tif", STACK, imagej=True, resolution=(8, 4), metadata=metadata)
    do("encode a.tif a.pmdl")
    do("denoise a.pmdl b.tif")
    resolution, axes, imagej = calibration()
    assert (resolution, axes, imagej["unit"], imagej["spacing"]) == ((8, 4), "ZYX", "um", 0.5)
    assert np.array_equal(tifffile.imread("b.tif"), pc.denoise(STACK))
    do("decode a.pmdl b.tif --region 2::2,5:,::4")
    resolution, axes, imagej = calibration()
    assert (resolution, imagej["spacing"], imagej["yorigin"], imagej["zorigin"]) == ((2, 4), 1, -5, -1)
    do("decode a.pmdl b.tif --region 3")
    assert calibration()[:2] == ((8, 4), "YX")
    do("preview a.pmdl b.tif --level 8 --sums")
    deep, high, wide = pc.preview("a.pmdl", level=8).block
    resolution, _, imagej = calibration()
    assert (resolution, imagej["spacing"], imagej["xorigin"]) == ((8 / wide, 4 / high), deep / 2, 0)
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
    do("decode a.pmdl b.tif --region 3:4")
    assert calibration()[0] == (8, 4) and np.array_equal(tifffile.imread("b.tif"), STACK[3:4])
    do("decode a.pmdl b.tif --region :,5")
    assert calibration()[0] == (1, 1) and "calibration is left out" in caplog.text


def attributes():
    with h5py.File("b.h5") as file:
        return [dict(file[owner].attrs) for owner in ("/", "entry", "entry/scan", "entry/scan/frames")]


def test_nexus_attributes_name_only_what_is_written(caplog):
    with h5py.File("a.h5", "w") as file:
        file["entry/scan/frames"], file["entry/scan/x"] = STACK, np.arange(24.0)
        file.attrs["default"] = "entry"
        file["entry"].attrs.update(NX_class="NXentry", default="other")
        file["entry/scan"].attrs.update(NX_class="NXdata", signal="frames", axes=[".", ".", "x"], x_indices=2)
        file["entry/scan/frames"].attrs.update(units="counts", pixel=0.1, signal=1, axes="z:y:x")
    do("encode a.h5 a.pmdl")
    groups = [{"default": "entry"}, {"NX_class": "NXentry"}, {"NX_class": "NXdata", "signal": "frames"}]
    for line in ["decode a.pmdl b.h5", "denoise a.h5 b.h5"]:
        do(line)
        assert attributes() == [*groups, {"units": "counts", "pixel": 0.1, "signal": 1}]
    assert "x_indices" in caplog.text and "pixel" not in caplog.text
    do("decode a.pmdl b.h5 --region 2,::2")
    assert attributes() == [*groups, {"units": "counts", "signal": 1}] and "pixel" in caplog.text


@pytest.mark.skipif(not hasattr(zarr, "create_array"), reason="needs zarr 3")
def test_a_zarr_region_names_the_axes_that_it_has():
    zarr.create_array("a.zarr", data=STACK, dimension_names=["t", "y", "x"])
    do("encode a.zarr a.pmdl")
    do("decode a.pmdl b.zarr --region :,3")
    assert zarr.open("b.zarr").metadata.dimension_names == ("t", "x")
