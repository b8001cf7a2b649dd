"""Damage is always found, and stays within the tile that it hit."""

import contextlib

import numpy as np
import pytest

import poissoncodec as pc
from poissoncodec.base.varint import sealed
from poissoncodec.tiles.archive import opened
from tests.support import assert_same, block_sums, flipped, scene

NOTE = {"sample": "lysozyme"}


def thinned(stride):
    """Every `stride`-th place in the quick tests, and every place in the campaign."""
    return pytest.mark.parametrize("stride", [stride, pytest.param(1, marks=pytest.mark.campaign)])


@thinned(9)
@pytest.mark.parametrize("tile", [None, 16])
def test_every_bit_flip_is_refused(model, tile, stride):
    data = pc.encode(scene((20, 27), marks=True), model=model, tile=tile, metadata=NOTE)
    for bit in range(0, 8 * len(data), stride):
        with pytest.raises(pc.PmdlError):
            pc.decode(flipped(data, bit), threads=1)


def test_every_bit_flip_is_refused_when_the_values_are_not_counts(rng):
    data = pc.encode(rng.integers(-9, 9, (8, 16), np.int16), tile=8)
    for bit in range(8 * len(data)):
        with pytest.raises(pc.PmdlError):
            pc.decode(flipped(data, bit), threads=1)


@thinned(5)
def test_a_preview_of_a_damaged_file_is_never_wrong(stride):
    counts = scene((40, 40), marks=True)
    data = pc.encode(counts, tile=32)
    for byte in range(0, len(data), stride):
        with contextlib.suppress(pc.PmdlError):
            view = pc.preview(flipped(data, 8 * byte + byte % 8))
            assert np.array_equal(view.sums, block_sums(counts, view.block))


@thinned(23)
def test_with_16_tiles_a_flip_anywhere_is_found_and_loses_at_most_one(model, stride):
    counts = scene((16, 4, 6), marks=True)
    data = pc.encode(counts, model=model, tile=(1, None, None), metadata=NOTE)
    losses = set()
    for byte in range(0, len(data), stride):
        damaged = flipped(data, 8 * byte + byte % 8)
        with pytest.raises(pc.PmdlError):
            pc.decode(damaged, threads=1)
        with pc.open(damaged, 1, salvage=True) as reader:
            tiles = list(reader.salvage())
            assert reader.metadata == NOTE
        lost = sum(values is None for _, values in tiles)
        assert lost == 1 or reader.damage
        assert all(values is None or np.array_equal(values, counts[box]) for box, values in tiles)
        losses.add(lost)
    assert losses == {0, 1}


@pytest.fixture
def stack():
    counts = scene((20, 40, 40), marks=True)
    return counts, pc.encode(counts, tile=(1, None, None))


def piece_of(data, number, layer=-1):
    with opened(data) as archive:
        return archive.layout.spans("counts", number)[layer]


def test_verify_names_damaged_tiles_and_salvage_marks_them(stack):
    counts, data = stack
    for number in (3, 17):
        data = flipped(data, 8 * piece_of(stack[1], number)[0])
    with pytest.raises(pc.CorruptError, match=r"2 of 20 .*tile 3 \[3:4, 0:40, 0:40\], tile 17 ") as error:
        pc.verify(data)
    assert error.value.tiles == (3, 17)
    with pytest.raises(pc.CorruptError, match="tile 3 "):
        pc.decode(data)
    assert_same(pc.open(data)[4:17], counts[4:17])
    salvaged, lost = pc.salvage(data)
    assert np.array_equal(lost, np.broadcast_to(np.isin(range(20), (3, 17))[:, None, None], counts.shape))
    assert_same(salvaged, np.where(lost, 0, counts))


def test_a_wiped_front_loses_only_the_tiles_that_lay_there(stack):
    counts, data = stack
    start, size = piece_of(data, 1, layer=0)
    salvaged, lost = pc.salvage(bytes(start + size) + data[start + size :])
    assert lost[:2].all() and not lost[2:].any()
    assert_same(salvaged[2:], counts[2:])


def test_a_cut_file_gives_up_the_tiles_that_are_whole(stack):
    counts, data = stack
    for size in range(piece_of(data, 0, layer=0)[0], len(data), 211):
        salvaged, lost = pc.salvage(data[:size])
        assert_same(salvaged, np.where(lost, 0, counts))
    assert not pc.salvage(data[:-1])[1].any()


def test_trailing_bytes_are_refused_and_do_not_mislead_salvage(stack):
    counts, data = stack
    for extra in (b"\0", pc.encode(scene((16, 9), seed=1), tile=(1, 9))):
        for read in (pc.decode, pc.verify, pc.open, pc.info):
            with pytest.raises(pc.CorruptError, match="more follow"):
                read(data + extra)
        assert_same(pc.salvage(data + extra)[0], counts)


@pytest.mark.parametrize("tile", [None, (1, None, None)])
def test_the_values_checksum_catches_what_the_crc_cannot(model, tile):
    data = pc.encode(scene((3, 30, 30), marks=True), model, tile=tile)
    start, size = piece_of(data, 0, layer=0)
    forged = data[:start] + sealed(flipped(data[start : start + size - 4], 0)) + data[start + size :]
    for read in (pc.decode, pc.parse, pc.preview, lambda data: pc.open(data)[0, 0, 0]):
        with pytest.raises(pc.CorruptError, match=r"tile 0 .*decoded values"):
            read(forged)


def test_info_trusts_no_piece_that_fails_its_crc(model):
    data = pc.encode(scene((60, 60)), model, tile=32)
    with opened(data) as archive:
        spans = archive.layout.spans("trunk", 0) + archive.layout.spans("counts", 2)
    for start, _ in spans:
        for byte in (0, 4):  # A tile's first piece has its head after the checksum of the values.
            with pytest.raises(pc.CorruptError, match=r"trunk|tile 2"):
                pc.info(flipped(data, 8 * (start + byte)))


def test_other_files_and_newer_versions_are_told_apart():
    data = pc.encode([1, 2, 3])
    with pytest.raises(pc.PmdlError, match=r"not a \.pmdl file"):
        pc.decode(b"\x93NUMPY" + data)
    with pytest.raises(pc.PmdlError, match=r"version 3.*upgrade"):
        pc.decode(data[:4] + b"\3" + data[5:])
