"""Every page and strip of a TIFF is read, named or refused."""

import os

import numpy as np
import pytest
import tifffile

from tests.files import FRAME, STACK, assert_reads, assert_refused, load, patch, save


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


def pages(path, frames, options=lambda number: {}):
    with tifffile.TiffWriter(path) as file:
        for number, frame in enumerate(frames):
            file.write(frame, metadata=None, **options(number))
    return path


def overwrite(path, page, tag, value):
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tiff.pages[page].tags[tag].overwrite(value)


@pytest.mark.parametrize(
    "kind", [{"imagej": True}, {"ome": True}, {"imagej": True, "compression": "zlib"}], ids=str
)
def test_pages_past_those_declared_are_read(tmp_path, kind):
    tifffile.imwrite(tmp_path / "a.tif", STACK[:2], **kind)
    for frame in STACK[2:]:
        tifffile.imwrite(tmp_path / "a.tif", frame, append="force", metadata=None)
    assert assert_reads(STACK, tmp_path / "a.tif").others == []


@pytest.mark.parametrize("count", [4, 12])
@pytest.mark.parametrize("odd", [FRAME.astype("f4"), FRAME.astype("u4"), FRAME[::2, ::2].astype("i4")])
def test_a_page_of_another_form_is_refused(tmp_path, odd, count):
    frames = [FRAME.astype("i4")] * count
    frames[2] = odd
    assert_refused("page 2|several|incompatible", pages(tmp_path / "a.tif", frames))


@pytest.mark.parametrize("odd", [{"compression": "zlib"}, {"rowsperstrip": 3}, {"tile": (16, 16)}], ids=str)
@pytest.mark.parametrize("count", [6, 12])
def test_a_page_that_is_packed_differently_is_read(tmp_path, odd, count):
    frames = np.concatenate([STACK, STACK + 1])[:count]
    assert_reads(frames, pages(tmp_path / "a.tif", frames, lambda number: odd if number == 4 else {}))


def test_a_thumbnail_is_named(tmp_path):
    path = pages(tmp_path / "a.tif", [FRAME, FRAME[::2, ::2]], lambda number: {"subfiletype": number})
    assert assert_reads(FRAME, path).others == ["1"]


@pytest.mark.parametrize("layout", [{}, {"tile": (16, 16)}, {"rowsperstrip": 8}], ids=str)
@pytest.mark.parametrize("compression", [None, "lzw", "packbits"])
@pytest.mark.parametrize("fault", ["cut", "short", "absent"])
def test_a_strip_that_is_not_all_there_is_refused(tmp_path, layout, compression, fault):
    tifffile.imwrite(path := tmp_path / "a.tif", FRAME, compression=compression, **layout)
    if fault == "cut":
        os.truncate(path, path.stat().st_size - 30)
    else:
        with tifffile.TiffFile(path) as tiff:
            first, *rest = tiff.pages[0].databytecounts
        tag = "TileByteCounts" if "tile" in layout else "StripByteCounts"
        overwrite(path, 0, tag, [first - 30 if fault == "short" else 0, *rest])
    assert_refused("cannot read", path)


def test_rows_past_the_declared_length_are_refused(tmp_path):
    overwrite(path := pages(tmp_path / "a.tif", [FRAME]), 0, "ImageLength", 15)
    assert_refused("more data", path)


def test_frames_that_nothing_points_to_are_refused(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", STACK, imagej=True, truncate=True)
    assert assert_reads(STACK, path).others == []
    path.write_bytes(
        path.read_bytes().replace(b"images=6", b"images=2").replace(b"channels=6", b"channels=2")
    )
    assert_refused("3,840 bytes after the last page.*--select can take 0 ", path)
    assert assert_reads(STACK[:2], path, select="0").others == ["3,840 bytes after the last page"]


def test_a_broken_chain_of_pages_is_refused(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", STACK, metadata=None)
    with tifffile.TiffFile(path) as tiff:
        link = tiff.pages[3].offset + 2 + 12 * len(tiff.pages[3].tags)
    patch(path, link, bytes(4))
    assert_refused("does not account for", path)


@pytest.mark.parametrize("code", [65000, 65001, 65002])
def test_electron_events_are_refused(tmp_path, code):
    overwrite(path := pages(tmp_path / "a.eer", [FRAME]), 0, "Compression", code)
    assert_refused("EER.*pack", path)


@pytest.mark.parametrize(
    "options",
    [
        {"photometric": "rgb"},
        {"imagej": True, "metadata": {"axes": "TCYX"}},
        {"ome": True, "photometric": "minisblack"},
        {"bigtiff": True, "photometric": "minisblack", "tile": (16, 16), "compression": "zstd"},
        {"photometric": "minisblack", "volumetric": True, "tile": (2, 16, 16)},
        {"photometric": "minisblack", "truncate": True},
    ],
    ids=str,
)
def test_whole_files_leave_nothing_out(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", STACK.reshape(2, 3, 20, 24), **options)
    assert assert_reads(STACK.reshape(2, 3, 20, 24), tmp_path / "a.tif").others == []


def test_the_later_pages_own_descriptions_are_named_as_left_out(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as out:
        for number, frame in enumerate(STACK):
            out.write(frame, description=f"time {number}", metadata=None)
    assert assert_reads(STACK, path).others == ["the descriptions of the pages after the first"]
