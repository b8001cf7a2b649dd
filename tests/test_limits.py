"""A file's claims are checked before they cost anything, even when its checksums are right."""

import os
import sys

import numpy as np
import pytest

import poissoncodec as pc
from poissoncodec import models
from poissoncodec.base.geometry import Geometry, default_tile, levels_of
from poissoncodec.base.varint import record
from poissoncodec.container.header import Header
from tests.support import assert_same, run_python, scene

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
import poissoncodec as pc
for path in sys.argv[1:]:
    for read in (pc.load, pc.open, pc.info, pc.verify, pc.salvage):
        try:
            read(path)
        except pc.PmdlError as error:
            print(type(error).__name__)
print("numba" in sys.modules)
"""

# The kernels are loaded before the cap. Each line is a file, and each word is how one reader ended.
LARGEST = """
import resource, sys
import poissoncodec as pc
for model in ("pyramid", "tree", "recursive"):
    pc.verify(pc.encode([[3, 1], [4, 1]], model))
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
readers = (
    pc.load, pc.verify, pc.salvage, lambda path: pc.open(path)[0],
    lambda path: pc.preview(path).intensity(), lambda path: pc.parse(path).intensity(),
)
for path in sys.argv[1:]:
    for read in readers:
        try:
            read(path)
            print("result", end=" ")
        except pc.PmdlError as error:
            print(type(error).__name__, end=" ")
    print()
"""


def claim(shape, tile_levels):
    header = Header(
        models.PYRAMID, np.dtype("u1"), shape, Geometry(shape, tile_levels), 0, 1, {}, 0, 1, False
    )
    return header.pack().ljust(100, b"\1")


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_huge_claims_are_refused_in_little_memory(tmp_path):
    petabyte, terabyte = (1 << 25, 1 << 25), (1 << 20, 1 << 20)
    claims = [
        claim(petabyte, levels_of(petabyte)),
        claim(petabyte, (10, 10)),
        claim(terabyte, default_tile(terabyte)),
    ]
    paths = [tmp_path / f"{number}.pmdl" for number in range(3)]
    for path, data in zip(paths, claims, strict=True):
        assert path.write_bytes(data) == 100
    said = run_python(CAPPED, *paths, env={"OPENBLAS_NUM_THREADS": "1"}).split()
    assert said == ["LimitError"] * 10 + ["CorruptError"] * 5 + ["False"]
    with pytest.raises(pc.LimitError, match="cells="):
        pc.preview(claims[0])


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_a_tiny_file_that_claims_the_largest_tile_is_refused_when_memory_runs_out(tmp_path):
    shape = (1 << 13, 1 << 13)
    geometry, paths = Geometry(shape, levels_of(shape)), []
    # A piece's first byte says that it is the whole tile: by its levels, or by its stage.
    for model, head in (("pyramid", 26), ("tree", 26), ("recursive", 127)):
        header = Header(models.load(model), np.dtype("<i8"), shape, geometry, 1 << 40, 1, {}, 0, 1, False)
        paths.append(tmp_path / f"{model}.pmdl")
        paths[-1].write_bytes(header.pack() + record(bytes([0, 0, 0, 0, head, 50]) + bytes(60)))
    said = run_python(LARGEST, *paths, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}).splitlines()
    assert [line.split()[:2] for line in said] == [["LimitError", "LimitError"]] * 3


@pytest.mark.parametrize(
    ("name", "amount"),
    [
        ("axes", 2),
        ("cells", 600),
        ("tile_cells", 256),
        ("tiles", 4),
        ("metadata_bytes", 7),
        ("decoded_bytes", 2400),
    ],
)
def test_each_limit_holds_exactly_and_is_named(name, amount):
    counts = scene((20, 30))
    data = pc.encode(counts, tile=16, metadata={"a": 1})
    assert_same(pc.decode(data, limits=pc.Limits(**{name: amount})), counts)
    with pytest.raises(pc.LimitError, match=f"{name}={amount - 1:,}"):
        pc.decode(data, limits=pc.Limits(**{name: amount - 1}))


def test_an_array_too_large_to_return_can_still_be_streamed():
    counts = scene((20, 30))
    reader = pc.open(pc.encode(counts, tile=16), limits=pc.Limits(decoded_bytes=1000))
    assert_same(reader[3], counts[3])
    assert sum(values.sum() for _, values in reader.tiles()) == counts.sum()


def test_the_encoder_writes_nothing_that_the_decoder_would_refuse():
    with pytest.raises(pc.LimitError, match="cells="):
        pc.encode(np.broadcast_to(np.uint8(0), (1 << 25, 1 << 25)))
    with pytest.raises(pc.LimitError, match="tiles="):
        pc.encode(np.zeros((2048, 2048), np.uint8), tile=1)
    deep, limits = np.ones((1,) * 40, np.uint8), pc.Limits(axes=40)
    with pytest.raises(pc.LimitError, match="axes="):
        pc.encode(deep)
    assert_same(pc.decode(pc.encode(deep, limits=limits), limits=limits), deep)


def test_metadata_that_unpacks_to_a_great_size_is_refused():
    data = pc.encode([1], metadata={"padding": " " * 2_000_000})
    assert len(data) < 1000
    with pytest.raises(pc.LimitError, match="metadata_bytes"):
        pc.info(data, limits=pc.Limits(metadata_bytes=1_000_000))


def test_unknown_flags_ask_for_a_newer_version():
    with pytest.raises(pc.PmdlError, match="upgrade"):
        pc.decode(b"PMDL\2" + record(bytes([0xC0, 0, 0, 0, 0])))
