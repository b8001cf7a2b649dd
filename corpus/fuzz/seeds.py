"""Small valid files that between them have every model and feature, taken apart for mutation."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import poissoncodec as pc
from corpus.fuzz import forcing
from corpus.fuzz.forcing import encoded
from corpus.fuzz.readers import LIMITS
from poissoncodec.container.header import SIGNATURE_BYTES, Header
from poissoncodec.container.layout import Span
from poissoncodec.models import MODELS
from poissoncodec.tiles.archive import opened

# An input of many tiles takes as long as several of one, so it is drawn less often.
OFTEN, SOMETIMES, SELDOM = 12, 4, 1
GOLDEN = Path(__file__).parents[1] / "golden"

File = tuple[str, int, np.ndarray, bytes]


class Seed(NamedTuple):
    name: str
    weight: int
    values: np.ndarray
    data: bytes
    header: Header
    trunk: list[bytes]
    tiles: list[list[bytes]]
    masks: list[bytes | None]
    metadata: bytes
    sealed: list[Span]  # every stretch that ends in its own checksum, but for the tail


def seeds() -> list[Seed]:
    return [_taken_apart(*file) for files in (_golden(), _files(), _format_2()) for file in files]


def _golden() -> Iterator[File]:
    """The golden files of format 1, which the encoder cannot write, if they are small enough."""
    for path in sorted({*GOLDEN.glob("good-*.pmdl")} - {*GOLDEN.glob("good-v2-*")}):
        data = path.read_bytes()
        try:
            values = pc.decode(data, threads=1, limits=LIMITS)
        except pc.LimitError:
            continue
        about = pc.info(data)
        quick = about.model == "pyramid" and about.tiles == 1 and 64 <= values.size <= 4096
        yield path.stem, OFTEN if quick else SELDOM, values, data


def _files() -> Iterator[File]:
    rng = np.random.default_rng(0)
    box = np.full((13, 19), 2.0)
    box[3:8, 4:11] = 40
    boxed = rng.poisson(box).astype(np.int16)
    marked = boxed.copy()
    marked[:, 6], marked[2, 2], marked[9, 13:15] = -1, -2, -2
    patch = np.full((32, 32), 30.0)
    patch[:16, :16] *= rng.gamma(1, 4, (16, 16))
    arrays = {
        "box": boxed,
        "marks": marked,
        "patch": rng.poisson(patch),
        "factors": rng.poisson(rng.gamma(4, 2, (24, 1)) * rng.gamma(4, 2, 28)),
        "dim factors": rng.poisson(rng.gamma(2, 1, (30, 1)) * rng.gamma(2, 1, 21)),
        "singles": np.eye(3, 2, dtype=np.uint8)[rng.integers(3, size=500)].ravel(),
        "walks": rng.poisson(300 * np.exp(rng.normal(0, 0.1, (24, 5, 4)).cumsum(axis=0))),
        "ceiling": np.minimum(rng.poisson(box * 2), 15).astype(np.uint8),
        "bits": rng.random((17, 16)) < 0.8,
        "sparse": rng.poisson(0.05, (9, 7, 11)).astype(np.uint16),
        "faint": rng.poisson(0.5, 700).astype(np.uint8),
        "dim": rng.poisson(3, (24, 24)).astype(np.float32),
        "bright": rng.poisson(box[:7, :9] * 1e6).astype(">u4"),
        "huge": rng.integers(1 << 56, size=(3, 7)),
        "threes": rng.poisson(1, (3,) * 5) * 6,
        "hot": rng.poisson(np.where(rng.random((16, 15)) < 0.1, 1e5, 2)),
        "wave": rng.poisson(3000 + 2500 * np.sin(np.arange(600) / 9)),
    }
    for number, (name, values) in enumerate(arrays.items()):
        yield f"{name}, best", OFTEN, values, encoded(values, forcing.pieces(1), effort="best")
        lanes = 2 << number % 5
        modes = forcing.modes(grouping=np.roll(range(5), number), full=[number % 2, 1, 0])
        yield f"{name}, {lanes} lanes", OFTEN, values, encoded(values, forcing.pieces(lanes), modes)
    for model in MODELS:
        for name in ("box", "marks", "threes", "huge"):
            values = arrays[name][:7, :9]
            yield f"{name}, {model}", SOMETIMES, values, pc.encode(values, model)
        yield f"pieces, {model}", SELDOM, arrays["patch"], pc.encode(arrays["patch"], model)
        yield f"tiles, {model}", SELDOM, marked, pc.encode(marked, model, tile=(8, 16), metadata={"a": [1]})
    yield "layers", SOMETIMES, marked, encoded(marked, forcing.pieces(2), tile=(16, 16))
    others = {
        "general": (boxed - 9, None),
        "general tiles": (rng.integers(-99, 99, (5, 6)).astype(np.float16), 4),
        "trunk": (rng.poisson(box[:5, :7]), 2),
        "tail": (np.where(np.arange(4) == 1, -1, rng.poisson(0.1, (17, 4))), (1, 4)),
        "only marks": (marked.clip(None, 0), None),
        "no axes": (np.array(7), None),
        "no cells": (np.zeros((0, 3), np.uint8), None),
    }
    for name, (values, tile) in others.items():
        yield name, SELDOM, values, pc.encode(values, tile=tile, metadata={"note": "a" * 40})


def _format_2() -> Iterator[File]:
    rng = np.random.default_rng(2)
    sparse = (rng.poisson(0.02, (23, 11, 19)) * rng.integers(1, 9, (23, 11, 19))).astype(np.int16)
    gapped = np.where(np.arange(19) == 7, np.int16(-1), sparse)
    hot = np.where(rng.random((50, 61)) < 0.02, rng.integers(1 << 20, size=(50, 61)), 0)
    arrays = {"lists": sparse, "marked lists": gapped, "hot lists": hot}
    for name, values in arrays.items():
        yield name, OFTEN, values, encoded(values, forcing.lists())
    for grouping, (name, values) in zip(range(5), itertools.cycle(arrays.items()), strict=False):
        patches = forcing.lists(), forcing.pieces(2), forcing.modes(grouping=grouping)
        yield f"{name}, grouping {grouping}", OFTEN, values, encoded(values, *patches)
    yield "tiles of lists", SELDOM, gapped, encoded(gapped, forcing.lists(), tile=16)
    patches = forcing.lists(), forcing.pieces(1), forcing.verbatim_piece(0, preview=True)
    yield "lists, verbatim", SOMETIMES, sparse, encoded(sparse, *patches)
    values = rng.poisson(rng.gamma(1, 30, (3, 5, 6, 7)))
    yield "histories", OFTEN, values, encoded(values, forcing.coefficients(range(8, 40)))
    values = rng.poisson(rng.gamma(0.3, 30, (13, 50)))
    yield "flags", OFTEN, values, encoded(values, forcing.modes(full=[1, 1, 0]), forcing.flags(4))

    rows = np.arange(12)[:, None]
    camera = np.rint(1000 + 5 * rows + rng.normal(0, 2, (12, 100))).astype(np.uint16)
    arrays = {
        "camera": camera,
        "dark camera": (9 + rows + (rng.random((12, 50)) < 0.1)).astype(np.uint8),
        "wide, then narrow": rng.poisson(2e7, (17, 14)),
        "wide, marked": np.where(rng.random((17, 14)) < 0.1, -1, rng.poisson(2e7, (17, 14))),
        "wide, saturated": np.minimum(rng.poisson(2e7, (17, 14)), 20_000_000),
        "long rows": rng.poisson(rng.gamma(2, 2, (5, 131))),
    }
    for name, values in arrays.items():
        yield name, OFTEN, values, encoded(values, forcing.pieces(2), effort="best")
        yield (
            f"{name}, full",
            OFTEN,
            values,
            encoded(values, forcing.pieces(4), forcing.modes(grouping=0, full=1)),
        )

    steps = np.repeat(rng.integers(3, size=(9, 3)), 4, axis=1)
    for octave, form in [(0, 0), (1, 0), (1, 1), (1, 2), (2, 1), (2, 2), (3, 0), (3, 1), (3, 2)]:
        values = steps * (1 << (4 << octave) + 1) + (steps == 1)
        patches = forcing.pieces(1), forcing.verbatim_piece(form, preview=(octave + form) % 2 == 0)
        yield f"verbatim {octave}, form {form}", SOMETIMES, values, encoded(values, *patches)

    signed = camera[:, :40].astype(np.int16) - 1030
    general = {
        "shifted": signed,
        "shifted floats": signed.astype(">f4"),
        "compressed": np.tile(rng.integers(-(1 << 62), 1 << 62, 16), 20),
        "stored": rng.integers(-(1 << 62), 1 << 62, 5),
    }
    for name, values in general.items():
        yield name, OFTEN if "shifted" in name else SOMETIMES, values, pc.encode(values)
    repeated = np.tile(rng.poisson(9e12, (16, 16)), (3, 1))
    yield "shared pieces", SELDOM, repeated, encoded(repeated, forcing.pieces(1), tile=16)

    for model in MODELS[1:]:
        for mean in (2, 3e4):
            values = np.where(np.arange(7) == 2, -1, rng.poisson(mean, (5, 7)))
            yield (
                f"exact {mean}, {model}",
                SELDOM,
                values,
                encoded(values, forcing.exact_pieces(), model=model),
            )
    values = rng.poisson(rng.gamma(1, 9, 40))
    yield "grouped", SOMETIMES, values, encoded(values, forcing.grouped_pieces(), model="tree")


def _taken_apart(name: str, weight: int, values: np.ndarray, data: bytes) -> Seed:
    with opened(data) as archive:
        layout, numbers = archive.layout, range(archive.geometry.tiles)

        def pieces(kind: str, number: int) -> list[bytes]:
            return [layout.piece(span) for span in layout.spans(kind, number)]

        # These headers and indexes are short enough for a length of one byte.
        sealed = [(SIGNATURE_BYTES + 1, layout.header_end - SIGNATURE_BYTES - 1)]
        for kind, layers in layout.layers.items():
            for layer in layers:
                sealed += layer.spans.values()
                if archive.geometry.top and kind in ("counts", "mask"):
                    sealed.append((layer.shared[0][0] + 1, layer.shared[0][1] - 1))
        tiles = [pieces("counts", number) for number in numbers]
        masks = [next(iter(pieces("mask", number)), None) for number in numbers]
        metadata = b"".join(pieces("metadata", 0))
        return Seed(
            name, weight, values, data, archive.header, archive.trunk(), tiles, masks, metadata, sealed
        )
