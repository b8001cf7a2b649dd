"""Matrix Market files.

SciPy's reader cuts a number at its first odd letter, so that 1e+05 is 1. NumPy's reads all of it or fails.
"""

import itertools
import re
from contextlib import ExitStack
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy.io
import scipy.sparse

from poissoncodec.errors import LimitError
from poissoncodec.formats import raw, sparse
from poissoncodec.formats.choice import Entry
from poissoncodec.values.dtypes import EXACT_FLOAT
from poissoncodec.values.sparse import canonical

MAX_CELLS = 1 << 38  # A million cells by 250,000 genes. A three-line file can claim any shape.
MAX_ROWS = 1 << 28  # The row index is held in memory.
# The format knows no widths, so our writer notes the dtype, by which `verify --against` compares.
NOTED = re.compile(r"% ?dtype: (bool|u?int(8|16|32|64)|float(32|64))\s*")
DTYPES = {"integer": "i8", "unsigned-integer": "u8", "real": "f8", "double": "f8", "pattern": "f8"}
MIRRORS = {"general": 0, "symmetric": 1, "hermitian": 1, "skew-symmetric": -1}  # The other triangle's sign.


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        layout, field, mirror = _banner(file.readline())
        start = file.tell()
        above = list(itertools.takewhile(lambda line: line.lstrip()[:1] in "%", iter(file.readline, "")))
        noted = NOTED.fullmatch("".join(above[:1]))
        remarks = [line.strip() for line in above[bool(noted) :] if line.strip("% \t\n")]
        metadata = {"text": {"preamble": remarks}} if remarks else {}
        file.seek(start)
        shape, count = _size(file, layout, mirror)
        start = file.tell()
        table = _table(file, count, 1 if layout == "array" else 2 if field == "pattern" else 3)
        values = np.ones(count) if field == "pattern" else table[:, -1]
        if (np.abs(values[np.isfinite(values)]) >= EXACT_FLOAT).any():
            file.seek(start)
            values = _large(np.loadtxt(file, str, comments="%", usecols=-1, ndmin=1), DTYPES[field])
        else:
            values = _small(values, DTYPES[field])
    if noted:
        with np.errstate(all="ignore"):
            narrow = values.astype(noted[1])
        values = narrow if not mirror and np.array_equal(narrow, values, equal_nan=True) else values
    if layout == "array" and not mirror:
        return [Entry("", values.reshape(shape, order="F"), metadata.copy)]
    if layout == "array":  # The lower triangle, column by column.
        columns, rows = np.triu_indices(shape[0], mirror < 0)
    else:
        rows, columns = (_indices(table[:, axis], shape[axis]) for axis in range(2))
    matrix = _matrix(values, rows, columns, shape, mirror)
    return [Entry("", sparse.Sparse("the matrix", shape, matrix.dtype, lambda: matrix), metadata.copy)]


def _banner(line: str) -> tuple[str, str, int]:
    match line.lower().split():
        case [_, "matrix", "coordinate" | "array" as layout, field, symmetry] if (
            field in DTYPES and symmetry in MIRRORS and (layout, field) != ("array", "pattern")
        ):
            return layout, field, MIRRORS[symmetry]
    raise ValueError(f"its first line, '{line.strip()[:80]}', does not declare a matrix of real numbers")


def _size(file: IO[str], layout: str, mirror: int) -> tuple[tuple[int, int], int]:
    """The shape, and the number of values that follow."""
    words = next(filter(None, (line.partition("%")[0].split() for line in iter(file.readline, ""))), [])
    if len(words) != (2 if layout == "array" else 3):
        raise ValueError("the line with its size is missing or damaged")
    rows, columns, *count = _small(np.array(words, float), "u8").tolist()
    if rows * columns > MAX_CELLS or rows > MAX_ROWS:
        raise LimitError(f"a {rows}x{columns} matrix is past the limit of 2**38 cells in 2**28 rows")
    if mirror and rows != columns:
        raise ValueError("it is called symmetric, but is not square")
    return (rows, columns), count[0] if count else rows * (rows + mirror) // 2 if mirror else rows * columns


def _table(file: IO[str], count: int, width: int) -> np.ndarray:
    table = np.loadtxt(file, comments="%", ndmin=2)
    if len(table) != count:
        raise ValueError(f"it declares {count:,} entries, but has {len(table):,}")
    if count and table.shape[1] != width:
        raise ValueError(f"its lines have {table.shape[1]} numbers, where its first line calls for {width}")
    return table.reshape(count, width)


def _small(numbers: np.ndarray, dtype: str) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        values = numbers.astype(dtype)
    if dtype != "f8" and (wrong := values != numbers).any():
        raise ValueError(f"{numbers[wrong.argmax()]} stands where a whole number of {values.dtype} belongs")
    return values


def _large(words: np.ndarray, dtype: str) -> np.ndarray:
    """Numbers that float64 may have rounded. A real with a point or an exponent means the nearest float."""
    values = np.empty(len(words), dtype)
    for place, word in enumerate(words.tolist()):
        number = Decimal(word)
        fits = dtype == "f8" or (number.is_finite() and np.iinfo(dtype).min <= number <= np.iinfo(dtype).max)
        if fits:
            values[place] = float(number) if dtype == "f8" else int(number)
        if not fits or (values[place].item() != number and (dtype != "f8" or word.lstrip("+-").isdigit())):
            raise ValueError(f"{word[:40]} does not fit {values.dtype} exactly")
    return values


def _indices(numbers: np.ndarray, length: int) -> np.ndarray:
    indices = _small(numbers, "i8") - 1
    if (outside := (indices < 0) | (indices >= length)).any():
        raise ValueError(f"entry {outside.argmax() + 1:,} lies outside the matrix, whose indices start at 1")
    return indices


def _matrix(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], mirror: int
) -> Any:
    matrix = canonical(scipy.sparse.coo_array((values, (rows, columns)), shape))
    if not mirror:
        return matrix
    other = (scipy.sparse.tril(matrix, -1) + scipy.sparse.triu(matrix, 1)).T
    if (other != 0).multiply(matrix != 0).count_nonzero() or (mirror < 0 and values.dtype.kind == "u"):
        raise ValueError("its entries contradict the symmetry that its first line declares")
    return scipy.sparse.csr_array(matrix + other if mirror > 0 else matrix - other)


def holds(shape: raw.Shape, dtype: np.dtype) -> bool:
    return len(shape) == 2 and dtype.name != "float16" and dtype.itemsize <= 8


def write(path: Path, shape: raw.Shape, dtype: np.dtype, blocks: raw.Blocks, header: dict[str, Any]) -> None:
    matrix = sparse.gathered(shape, dtype, blocks).tocoo()
    # Few readers know SciPy's "unsigned-integer", and a float32's shortest digits are another float64.
    wide = "f8" if dtype.kind == "f" else "i8" if matrix.data.max(initial=0).item() < 1 << 63 else "u8"
    matrix.data = matrix.data.astype(wide)
    with path.open("wb") as file:
        scipy.io.mmwrite(file, matrix, f" dtype: {dtype.name}", symmetry="general")
