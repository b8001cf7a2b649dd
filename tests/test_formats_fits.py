"""FITS images and columns keep their values and nulls, and damage is refused."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS

from poissoncodec.errors import PmdlError
from tests.files import (
    FILES,
    FRAME,
    MANIFEST,
    STACK,
    append,
    assert_reads,
    assert_refused,
    load,
    make,
    patch,
    save,
)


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


def test_an_event_list_is_refused(tmp_path):
    fits.BinTableHDU.from_columns([fits.Column("PI", "J", array=FRAME[0])], name="EVENTS").writeto(
        tmp_path / "e"
    )
    with pytest.raises(PmdlError, match=r"event list.*bin it"):
        load(tmp_path / "e")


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


SIGNED = FRAME.astype("i2")


def table(path, *columns, kind=fits.BinTableHDU):
    kind.from_columns(list(columns)).writeto(path)
    return path


def replace(path, old, new):
    assert old in path.read_bytes() and len(old) == len(new)
    path.write_bytes(path.read_bytes().replace(old, new))


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
@pytest.mark.parametrize(("blank", "zero"), [(0, 0), (-1, 0), (-32768, 32768), (7, 100)])
def test_blank_cells_are_nan(tmp_path, kind, blank, zero):
    stored = SIGNED.copy()
    stored[3, 4] = blank
    hdu = kind(stored)
    hdu.header.update(BLANK=blank, BZERO=1000)
    hdu.writeto(path := tmp_path / "a.fits")
    replace(path, b"BZERO   =                 1000", f"BZERO   = {zero:20}".encode())
    assert_reads(np.where(stored == blank, np.nan, stored + float(zero)), path)


@pytest.mark.parametrize("dtype", ["i1", "u1", "u2", "u4", "u8", "i8"])
def test_offsets_give_exact_integers(tmp_path, dtype):
    image = np.array([[np.iinfo(dtype).min, 5, np.iinfo(dtype).max]], dtype)
    fits.writeto(tmp_path / "a.fits", image)
    assert assert_reads(image, tmp_path / "a.fits").array.dtype.name == image.dtype.name


@pytest.mark.parametrize(
    ("form", "options", "values"),
    [
        ("J", {"null": 99999}, [3, 99999, 5]),
        ("B", {"null": 0}, [3, 0, 5]),
        ("K", {"null": -(2**63)}, [3, -(2**63), 5]),
        ("I", {"null": 32767, "bzero": 32768}, np.uint16([3, 65535, 5])),
        ("I", {"null": 65535, "bzero": 32768}, np.uint16([3, 65535, 5])),
        ("I6", {"null": "-99"}, [3, -99, 5]),
    ],
)
def test_a_column_s_nulls_are_nan(tmp_path, form, options, values):
    column = fits.Column("COUNTS", form, array=values, **options)
    kind = fits.TableHDU if form == "I6" else fits.BinTableHDU
    assert_reads([3, np.nan, 5], table(tmp_path / "a.fits", column, kind=kind))


def test_a_column_without_nulls_keeps_its_integers(tmp_path):
    path = table(tmp_path / "a.fits", fits.Column("COUNTS", "2K", null=-1, array=[[2**60 + 1, 4]]))
    assert load(path).array.tolist() == [[2**60 + 1, 4]]
    path = table(tmp_path / "b.fits", fits.Column("COUNTS", "2K", null=4, array=[[2**60 + 1, 4]]))
    assert_refused("rounds", path)


@pytest.mark.parametrize("checksum", [True, "datasum"])
@pytest.mark.parametrize("kind", ["image", "compressed", "table"])
def test_a_failing_datasum_is_refused(tmp_path, kind, checksum):
    hdu = fits.BinTableHDU.from_columns([fits.Column("COUNTS", "24I", array=SIGNED)])
    hdu = {"image": fits.ImageHDU(SIGNED), "compressed": fits.CompImageHDU(SIGNED), "table": hdu}[kind]
    fits.HDUList([fits.PrimaryHDU(SIGNED), hdu]).writeto(path := tmp_path / "a.fits", checksum=checksum)
    assert assert_reads(SIGNED, path, select="1").notes == []
    at = path.stat().st_size - 2880 + 301
    patch(path, at, bytes([path.read_bytes()[at] ^ 1]))
    assert_refused("DATASUM", path, select="1")
    assert_reads(SIGNED, path, select="0")


def test_checksums_older_than_their_header_prove_nothing(tmp_path):
    fits.writeto(path := tmp_path / "a.fits", SIGNED, checksum=True)
    replace(path, b"NAXIS2  =                   20", b"NAXIS2  =                   10")
    patch(path, 2880 + SIGNED[:10].nbytes, bytes(SIGNED[10:].nbytes))
    assert "prove nothing" in assert_reads(SIGNED[:10], path).notes[0]


@pytest.mark.parametrize("frames", [2, 5])
def test_frames_past_those_declared_are_refused(tmp_path, frames):
    fits.writeto(path := tmp_path / "a.fits", STACK)
    replace(path, b"NAXIS3  =                    6", b"NAXIS3  =                    %d" % frames)
    assert_refused("does not account for", path)


@pytest.mark.parametrize(
    "card",
    [b"NOTE    = 1.2.3 oops", b"NOTE    = 'caf\xe9'", b"NO TE\t  = 1", b"EXTNAME = 'open", b"EXTVER  = x y"],
)
def test_an_odd_card_does_not_block_the_image(tmp_path, card):
    fits.writeto(path := tmp_path / "a.fits", SIGNED, fits.Header({"NOTE": "x" * 40}))
    patch(path, path.read_bytes().index(b"NOTE"), card.ljust(80))
    source = assert_reads(SIGNED, path)
    assert card.decode("latin-1") in source.metadata["fits"]["header"]
    assert_reads(SIGNED, save(tmp_path / "b.fits", source.array, source.metadata))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"'B       '", b"'A       '"),
        (b"'B       '", b"''        "),
        (b"TTYPE2 ", b"COMMENT"),
        (b"'s       '", b"s' oops   "),
        (b"text", b"\xe9\xff\0t"),
    ],
)
def test_an_odd_column_does_not_block_the_counts(tmp_path, old, new):
    columns = [
        fits.Column("A", "4A", array=["text"] * 3),
        fits.Column("B", "E", unit="s", array=[0.5] * 3),
        fits.Column("V", "PJ()", array=[[1], [], [2, 3]]),
        fits.Column("FLAG", "L", array=[True] * 3),
        fits.Column("COUNTS", "J", array=[3, 1, 5]),
    ]
    replace(path := table(tmp_path / "a.fits", *columns), old, new)
    assert len(assert_reads([3, 1, 5], path).others) == 4


def test_an_unreadable_table_does_not_block_the_image(tmp_path):
    odd = fits.BinTableHDU.from_columns([fits.Column("A", "J", array=[1])], name="ODD")
    fits.HDUList([fits.PrimaryHDU(SIGNED), odd]).writeto(path := tmp_path / "a.fits")
    replace(path, b"'J       '", b"'?       '")
    assert assert_reads(SIGNED, path).others == ["ODD/A"]


def test_a_stray_line_end_is_only_named(tmp_path):
    append(path := make(tmp_path, "a.img"), b"\r\n")
    assert assert_reads(STACK, path).others == ["2 bytes after the last HDU"]
