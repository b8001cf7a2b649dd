"""MRC's modes and flags give the values that the camera wrote."""

import struct

import mrcfile
import numpy as np
import pytest

from poissoncodec import formats
from poissoncodec.formats import lazy
from tests.files import STACK, assert_reads, assert_refused, make, patch, tiles

BYTES = np.array([[[0, 200, 255, 7], [1, 2, 128, 3]]] * 2, np.uint8)


def write(folder, stored, flags=None, version=0, limits=(0, -1)):
    mrcfile.write(path := folder / "a.mrc", stored.view("i1"))
    patch(path, 76, struct.pack("<2f", *limits))
    patch(path, 108, struct.pack("<i", version))
    if flags is not None:
        patch(path, 152, struct.pack("<2i", 1146047817, flags))
    return path


@pytest.mark.parametrize(
    ("header", "dtype"),
    [
        ({"flags": 0}, "u1"),
        ({"flags": 8, "version": 20140}, "u1"),
        ({"flags": 1}, "i1"),
        ({"limits": (0, 255)}, "u1"),
        ({"limits": (-128, 7)}, "i1"),
        ({"version": 20141}, "i1"),
    ],
    ids=str,
)
def test_the_header_says_whether_bytes_are_signed(tmp_path, header, dtype):
    assert_reads(BYTES.view(dtype), write(tmp_path, BYTES, **header))


def test_the_user_says_it_where_the_header_does_not(tmp_path):
    path = write(tmp_path, BYTES)
    assert_refused("--select: signed .* unsigned", path)
    assert assert_reads(BYTES, path, select="unsigned").others == []


@pytest.mark.parametrize("form", ["mode", "odd width", "flag", "label"])
def test_four_bit_counts(tmp_path, monkeypatch, form):
    monkeypatch.setattr(lazy, "MEMORY_BYTES", 10)
    counts = (STACK % 16).astype("u1")
    path = write(tmp_path, counts[..., ::2] | counts[..., 1::2] << 4, 16 if form == "flag" else None)
    if form == "label":
        patch(path, 224, b"SerialEMCCD: Dose frac. image, 4 bits packed")
    elif form != "flag":
        counts = counts[..., : 23 if form == "odd width" else 24]
        patch(path, 0, struct.pack("<4i", *counts.shape[::-1], 101))
    with formats.read([path]) as source:
        assert source.array.shape == counts.shape
        for box, block in tiles(counts):
            np.testing.assert_array_equal(source.array[box], block)


@pytest.mark.parametrize(("at", "value"), [(8, 4), (4, 19), (12, 0)], ids=["sections", "rows", "mode"])
def test_a_file_longer_than_its_header_says_is_refused(tmp_path, at, value):
    patch(path := make(tmp_path, "a.mrc"), at, struct.pack("<i", value))
    assert_refused("bytes after the last section", path)
