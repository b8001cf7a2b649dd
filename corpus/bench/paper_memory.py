"""Peak memory of the paper's models on one large tile."""

import tracemalloc
from collections.abc import Callable
from typing import Any

import click
import numpy as np

import poissoncodec as pc
from corpus.bench.common import require_same, sides, table
from poissoncodec.base.threads import BYTES_A_CELL


def _peak(work: Callable[..., Any], *arguments: Any) -> tuple[int, Any]:
    tracemalloc.start()
    try:
        result = work(*arguments)
        return tracemalloc.get_traced_memory()[1], result
    finally:
        tracemalloc.stop()


def _row(model: str, counts: np.ndarray) -> list[object]:
    pc.decode(pc.encode(counts.ravel()[:999], model))  # Compiling is not what is measured.
    encoding, data = _peak(pc.encode, counts, model)
    decoding, back = _peak(pc.decode, data)
    require_same(counts, back)
    each = [encoding / counts.size, decoding / counts.size]
    return [model, sides(counts.shape), *each, max(each) / BYTES_A_CELL]


@click.command("paper-memory")
@click.option("--side", default=5000, help="The side of the image.")
def paper_memory(side: int) -> None:
    """Peak bytes a cell of `tree` and `recursive`, on an image and on a series."""
    image = np.random.default_rng(0).poisson(5, (side, side)).astype(np.uint16)
    rows = (_row(model, counts) for model in ("tree", "recursive") for counts in (image, image.ravel()))
    header = ["model", "shape", "encode, bytes a cell", "decode, bytes a cell", "over a thread's allowance"]
    table("Memory of the paper's models", header, rows)
