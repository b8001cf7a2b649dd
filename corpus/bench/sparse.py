"""A large sparse matrix, beside SciPy's own compressed file."""

import io
import resource
import sys
from collections.abc import Iterator
from typing import Any

import click
import numpy as np
import scipy.sparse

import poissoncodec as pc
from corpus.bench import common


def _matrices(rows: int, columns: int, entries: int) -> Iterator[tuple[str, Any]]:
    rng = np.random.default_rng(0)
    genes = rng.lognormal(0, 2, rows)
    for name, shares in (("even", None), ("uneven rows, as of genes", genes / genes.sum())):
        places = rng.choice(rows, entries, p=shares), rng.integers(0, columns, entries)
        values = rng.geometric(0.5, entries).astype(np.int32)
        yield (
            name,
            scipy.sparse.csr_array((values, tuple(at.astype(np.int32) for at in places)), (rows, columns)),
        )


def _save_npz(matrix: Any) -> int:
    scipy.sparse.save_npz(file := io.BytesIO(), matrix)
    return len(file.getvalue())


def _row(name: str, matrix: Any) -> list[object]:
    theirs, size = common.timed(_save_npz, matrix)
    encoding, data = common.timed(pc.encode, matrix)
    decoding, back = common.timed(pc.decode, data, sparse=True)
    for part in ("indptr", "indices", "data"):
        common.require_same(getattr(matrix, part), getattr(back, part))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return [name, encoding / theirs, decoding / theirs, len(data) / size, peak // 10**6]


@click.command()
@click.option("--rows", default=30_000)
@click.option("--columns", default=900_000)
@click.option("--entries", default=300_000)
def sparse(rows: int, columns: int, entries: int) -> None:
    """Times and size over those of `save_npz`. The targets are 10, 10 and 1, in under 1,000 MB."""
    header = ["matrix", "encode", "decode", "size", "peak MB of the process"]
    found = (_row(name, matrix) for name, matrix in _matrices(rows, columns, entries))
    common.table(f"{entries:,} entries in {rows:,} x {columns:,} cells, over save_npz", header, found)


if __name__ == "__main__":
    sparse()
