"""`--bin` counts an event list as `numpy.histogramdd` does, and keeps its coordinates."""

import csv
import io
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS

import poissoncodec as pc
from poissoncodec import formats
from poissoncodec.formats import bins, events, events_text
from poissoncodec.formats.bins import Axis, Wanted
from tests.files import FILES

pytestmark = pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
RNG = np.random.default_rng(0)
X, Y, PI = RNG.uniform(-5, 70, 500).round(2), RNG.normal(30, 9, 500).round(2), RNG.integers(1, 17, 500)
SKY = {"TCTYP1": "RA---TAN", "TCRVL1": 83.6, "TCRPX1": 32.5, "TCDLT1": -0.01, "TCUNI1": "deg"}
SKY |= {"TCTYP2": "DEC--TAN", "TCRVL2": 22.0, "TCRPX2": 30.5, "TCDLT2": 0.02, "TCUNI2": "deg"}
RANGES = {"TLMIN1": 0.5, "TLMAX1": 64.5, "TLMIN2": 0.5, "TLMAX2": 64.5, "TLMIN3": 1, "TLMAX3": 16}


def event_list(cards, x=X, y=Y, pi=PI):
    rows = np.rec.fromarrays([x, y, pi.astype("u2")], names="X,Y,PI")
    table = fits.BinTableHDU(rows, name="EVENTS")
    table.header.update(cards, OBJECT="Crab")
    fits.HDUList([fits.PrimaryHDU(), fits.BinTableHDU(rows[:3], name="REGION"), table]).writeto("a.fits")


def assert_counts(columns, edges):
    np.testing.assert_array_equal(pc.load("a.pmdl"), np.histogramdd(columns, edges)[0])


@pytest.mark.parametrize("dense_cells", [bins.DENSE_CELLS, 0])
def test_ranges_come_from_the_header(run, monkeypatch, dense_cells):
    monkeypatch.setattr(bins, "DENSE_CELLS", dense_cells)
    monkeypatch.setattr(events, "BATCH_ROWS", 64)
    event_list(RANGES)
    said = run("encode a.fits --bin x:8,y:16,pi:5 -q").err
    assert_counts([PI, Y, X], [np.arange(0.5, 21, 5), np.arange(0.5, 65, 16), np.arange(0.5, 65, 8)])
    outside = 500 - pc.load("a.pmdl").sum()
    assert f"the 500 events themselves ({outside} of which fell outside" in said and "REGION" in said
    run("verify a.pmdl --against a.fits --bin x:8,y:16,pi:5")
    assert "but the array is" in run("verify a.pmdl --against a.fits --bin x:4,y:16,pi:5", code=1).err


def test_ranges_from_the_data_and_the_option_and_nulls(run):
    event_list({"TNULL3": 3 - 2**15})
    run("encode a.fits --bin x:10,pi:4:0:12")
    assert_counts([PI[PI != 3], X[PI != 3]], [np.arange(0, 13, 4), np.arange(-10, 71, 10)])
    run("encode a.fits --bin x:100:-100:100 --select region -f")
    assert pc.load("a.pmdl").sum() == 3


@pytest.mark.parametrize(
    "turn", [{}, {"TCROT2": 30.0}, {"TP1_1": 0.8, "TP1_2": 0.6, "TP2_1": -0.6, "TP2_2": 0.8}]
)
@pytest.mark.parametrize("order", ["x:8,y:4,pi:2", "pi:2,y:4,x:8"])
def test_a_bin_lies_on_the_sky_where_its_events_do(run, turn, order):
    event_list(RANGES | SKY | turn)
    run(f"encode a.fits --bin {order}")
    run("decode a.pmdl b.fits")
    header = fits.getheader("b.fits")
    assert header["OBJECT"] == "Crab" and not [key for key in header if key.startswith("T")]
    names = {
        "TCTYP": "CTYPE",
        "TCRVL": "CRVAL",
        "TCRPX": "CRPIX",
        "TCDLT": "CDELT",
        "TCUNI": "CUNIT",
        "TCROT": "CROTA",
    }
    unbinned = WCS(
        {names[k[:5]] + k[5] if k[:5] in names else f"PC{k[2:]}": v for k, v in (SKY | turn).items()}
    )
    step = 1 if order[0] == "x" else -1
    world = WCS(header).wcs_pix2world([[7, 2, 3][::step]], 0)[0][::step]
    np.testing.assert_allclose(world, [*unbinned.wcs_pix2world([[60.5, 10.5]], 1)[0], 7.5], atol=1e-9, rtol=0)


def test_one_sky_axis_keeps_its_own_units(run):
    event_list(RANGES | SKY)
    run("encode a.fits --bin x:8,pi:2:0:16")
    run("decode a.pmdl b.fits")
    assert WCS(fits.getheader("b.fits")).wcs_pix2world([[1, 1]], 0).tolist() == [[12.5, 2.5]]


@pytest.mark.skipif(not FILES.exists(), reason="needs the shared files")
def test_a_real_event_list(run):
    rows, header = fits.getdata(FILES / "chandra_test.fits", header=True)
    run("encode", FILES / "chandra_test.fits", "a.pmdl", "--bin", "x:8,y:8")
    assert_counts([rows["y"], rows["x"]], [np.arange(0.5, 8193, 8)] * 2)
    run("decode a.pmdl b.fits")
    image, ours = fits.getdata("b.fits", header=True)
    assert image.sum() == 4612
    theirs = WCS(header, keysel=["pixel"], colsel=[3, 4])
    pixels = WCS(ours).wcs_world2pix(theirs.wcs_pix2world(np.c_[rows["x"], rows["y"]].astype(float), 1), 0)
    np.testing.assert_allclose(pixels, (np.c_[rows["x"], rows["y"]].astype(float) - 4.5) / 8, atol=1e-6)


@pytest.mark.parametrize("width", [0.1, 0.3, 1 / 3, 7])
def test_a_value_on_an_edge_is_in_the_bin_above(width):
    axis = Axis.between("t", width, -2.1, 63)
    edges = axis.edges(np.arange(axis.bins + 1))
    values = np.r_[edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf), np.nan, np.inf]
    np.testing.assert_array_equal(
        bins.histogram([axis], [[values]], 0)[0], np.histogram(values[:-2], edges)[0]
    )
    assert Axis.between("t", 0.1, 0, 1).edges(3) == 0.3


@pytest.mark.parametrize(
    ("head", "separator", "mark"),
    [("x,y,kind\n", ",", "."), ("Run 7\n\nX (mm);Y (mm);kind\n", ";", ","), ("# x y kind\n", " ", ".")],
)
def test_text_columns(run, monkeypatch, head, separator, mark):
    monkeypatch.setattr(events_text, "BATCH_ROWS", 64)
    monkeypatch.setattr(events_text, "SAMPLE_ROWS", 100)
    lines = (
        separator.join([str(x), str(y), "hit"]).replace(".", mark)
        for x, y in zip([*X, "NaN"], [*Y, 30], strict=True)
    )
    Path("a.csv").write_text(head + "\n".join(lines) + "\n\n")
    assert "501 events" in run("encode a.csv --bin x:10,2:5:20:40").err
    assert_counts([Y, X], [np.arange(20, 41, 5), np.arange(-10, 71, 10)])


@pytest.mark.parametrize(
    ("body", "option", "cause"),
    [
        ("t;e\n1.234;1\n987;2\n", "t:1", "line 2, column t: '1.234' could be a fraction"),
        ("t,e\n" + "1,1\n" * 2500 + "soon,2\n", "t:1", "line 2502, column t: 'soon' is not a number"),
        ("t,e\n" + "1,1\n" * 2500 + "1,2,3\n", "t:1", "line 2502 has 3 fields"),
        ("t,e\n1,1\n", "x:1", "columns x; it has t, e"),
        ("t,t\n1,1\n", "t:1", "2 columns called"),
        ("t,e\nNaN,1\n", "t:1", "no value"),
        ("t,e\n1,1\n1e300,1\n", "t:1", "too narrow"),
        ("t,e\n1,1\n1e12,1e12\n", "t:1,e:1", "too many"),
    ],
    ids=range(8),
)
def test_refusals(run, body, option, cause):
    Path("a.csv").write_text(body)
    assert cause in run(f"encode a.csv --bin {option}", code=1).err
    assert not Path("a.pmdl").exists()


@pytest.mark.parametrize("option", ["x", "x:0", "x:-1", "x:nan", ":1", "x:1:2", "x:1:3:2", "x:1,"])
def test_bad_options(run, option):
    assert "x:8,y:8" in run(f"encode a.csv --bin {option}", code=2).err


def test_hdf5_columns_and_what_is_no_column(run):
    with h5py.File("a.h5", "w") as file:
        file["run/x"], file["run/y"], file["run/short"], file["monitor"] = X, Y, X[:9], PI
    assert "monitor" in run("encode a.h5 --bin x:10,y:5:20:40").err
    assert_counts([Y, X], [np.arange(20, 41, 5), np.arange(-10, 71, 10)])
    assert "one number for each event" in run("encode a.h5 -f --bin x:1,short:1", code=1).err
    assert "one event list" in run("encode a.h5 a.h5 b.pmdl --bin x:1", code=1).err


def test_parse_gives_edges_in_the_columns_units(run):
    np.savetxt("a.txt", np.r_[np.arange(100, 132, 0.25), np.arange(116, 132, 0.01)], "%.2f", header="time")
    run("encode a.txt --bin time:0.5")
    for line in ("parse a.txt --bin time:0.5", "parse a.pmdl --model recursive"):
        rows = csv.DictReader(io.StringIO(run(line).out))
        assert [(row["from_time"], row["to_time"]) for row in rows] == [
            ("100.0", "116.0"),
            ("116.0", "132.0"),
        ]


def test_memory_does_not_grow_with_the_events(run, monkeypatch):
    monkeypatch.setattr(events, "BATCH_ROWS", 1 << 12)
    event_list(RANGES, *(np.tile(column, 4000) for column in (X, Y, PI)))
    tracemalloc.start()
    try:
        with formats.read(
            [Path("a.fits")], None, events.Binning((Wanted("x", 1), Wanted("pi", 1)))
        ) as source:
            peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert source.metadata["events"]["rows"] == 2_000_000 > peak
