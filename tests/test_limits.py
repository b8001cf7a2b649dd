"""A file's claims are checked before they cost anything, even when its checksums are right."""

import contextlib
import sys

import numpy as np
import pytest

import poissoncodec as pc
from poissoncodec.archive import opened
from poissoncodec.container.framing import record, sealed
from poissoncodec.container.geometry import Geometry, default_tile, levels_of
from poissoncodec.container.header import SIGNATURE, Header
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


def claim(shape, tile_levels):
    header = Header("pyramid", np.dtype("u1"), shape, Geometry(shape, tile_levels), 0, 1, {}, 0, 1, False)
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


def sealed_spans(data):
    """The checksummed parts of a small file whose contents the container itself reads."""
    with opened(data) as archive:
        layout = archive.layout
        spans = [(len(SIGNATURE) + 1, layout.header_end - len(SIGNATURE) - 1)]
        for kind, layers in layout.layers.items():
            for layer in layers:
                if archive.geometry.top and kind in ("counts", "mask"):
                    spans.append((layer.shared[0][0] + 1, layer.shared[0][1] - 1))
                if kind in ("mask", "metadata") or archive.header.model == "general":
                    spans += layer.spans.values()
    return spans


@pytest.mark.parametrize("tile", [None, 8])
@pytest.mark.parametrize("kind", ["counts", "zeros", "noise"])
def test_malformed_framing_with_right_checksums_raises_only_our_errors(kind, tile, rng):
    counts = scene((12, 13), dtype=np.int16, marks=True)
    counts = {"counts": counts, "zeros": counts.clip(None, 0), "noise": counts - 9}[kind]
    data = pc.encode(counts, tile=tile, metadata={"note": "a" * 40})
    spans, limits = sealed_spans(data), pc.Limits(cells=1 << 16)
    for _ in range(400):
        start, size = spans[rng.integers(len(spans))]
        body = bytearray(data[start : start + size - 4])
        for at in rng.integers(len(body), size=rng.integers(1, 3)):
            body[at] = rng.choice([0, 1, 0x80, 0xFF, body[at] ^ 1 << rng.integers(8), rng.integers(256)])
        forged = data[:start] + sealed(bytes(body)) + data[start + size :]
        for read in (pc.decode, pc.verify, pc.salvage):
            with contextlib.suppress(pc.PmdlError):
                read(forged, threads=1, limits=limits)
        with contextlib.suppress(pc.PmdlError):
            pc.info(forged, limits=limits)
        with contextlib.suppress(pc.PmdlError):
            view = pc.preview(forged, limits=limits)
            view.intensity(), view.rates(), view.mark_codes()


def test_metadata_that_unpacks_to_a_great_size_is_refused():
    data = pc.encode([1], metadata={"padding": " " * 2_000_000})
    assert len(data) < 1000
    with pytest.raises(pc.LimitError, match="metadata_bytes"):
        pc.info(data, limits=pc.Limits(metadata_bytes=1_000_000))


def test_unknown_flags_ask_for_a_newer_version():
    with pytest.raises(pc.PmdlError, match="upgrade"):
        pc.decode(SIGNATURE + record(bytes([0x40, 0, 0, 0, 0])))
