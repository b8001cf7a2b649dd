"""Small valid files that between them have every model and feature, taken apart for mutation."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import poissoncodec as pc
from poissoncodec.container.header import SIGNATURE, Header
from poissoncodec.container.layout import Span
from poissoncodec.models import MODELS
from poissoncodec.tiles.archive import opened

# An input of many tiles takes as long as several of one, so it is drawn less often.
OFTEN, SOMETIMES, SELDOM = 12, 4, 1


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
    return [_taken_apart(name, weight, values, data) for name, weight, values, data in _files()]


def _files() -> Iterator[tuple[str, int, np.ndarray, bytes]]:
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
        yield f"{name}, best", OFTEN, values, _as_if_large(values, 1, effort="best")
        lanes = 2 << number % 5
        yield f"{name}, {lanes} lanes", OFTEN, values, _as_if_large(values, lanes)
    for model in MODELS:
        for name in ("box", "marks", "threes", "huge"):
            values = arrays[name][:7, :9]
            yield f"{name}, {model}", SOMETIMES, values, pc.encode(values, model)
        yield f"pieces, {model}", SELDOM, arrays["patch"], pc.encode(arrays["patch"], model)
        yield f"tiles, {model}", SELDOM, marked, pc.encode(marked, model, tile=(8, 16), metadata={"a": [1]})
    yield "layers", SOMETIMES, marked, _as_if_large(marked, 2, tile=(16, 16))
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


def _as_if_large(values: np.ndarray, lanes: int, **options: Any) -> bytes:
    """A pyramid file with the pieces and lanes that the encoder affords only to large arrays."""
    with mock.patch.multiple(
        "poissoncodec.models.pyramid.encoder",
        FIRST_BLOCKS=4,
        cuts=lambda sizes, first: [*range(first, len(sizes), 4), len(sizes)],
        _lane_counts=lambda sizes, spare: [1] + [lanes] * (len(sizes) - 1),
    ):
        return pc.encode(values, "pyramid", **options)


def _taken_apart(name: str, weight: int, values: np.ndarray, data: bytes) -> Seed:
    with opened(data) as archive:
        layout, numbers = archive.layout, range(archive.geometry.tiles)

        def pieces(kind: str, number: int) -> list[bytes]:
            return [layout.piece(span) for span in layout.spans(kind, number)]

        # These headers and indexes are short enough for a length of one byte.
        sealed = [(len(SIGNATURE) + 1, layout.header_end - len(SIGNATURE) - 1)]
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
