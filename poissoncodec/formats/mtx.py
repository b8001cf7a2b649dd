"""Matrix Market files, through SciPy. The matrix is made dense one block at a time."""

from contextlib import ExitStack
from pathlib import Path

import scipy.io
import scipy.sparse

from poissoncodec.errors import LimitError
from poissoncodec.formats.choice import Entry
from poissoncodec.formats.lazy import Lazy

MAX_CELLS = 1 << 38  # A million cells by 250,000 genes. A three-line file can claim any shape.
MAX_ROWS = 1 << 28  # The row index is held in memory.


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    rows, columns, values, *_ = scipy.io.mminfo(path)
    if rows * columns > MAX_CELLS or rows > MAX_ROWS:
        raise LimitError(f"a {rows}x{columns} matrix is past the limit of 2**38 cells in 2**28 rows")
    if values > 2 * path.stat().st_size:
        raise ValueError("it is too short for the values that its header claims")
    matrix = scipy.io.mmread(path)
    if not scipy.sparse.issparse(matrix):
        return [Entry("", matrix)]
    by_row = scipy.sparse.csr_array(matrix)
    return [Entry("", Lazy("the matrix", by_row.shape, by_row.dtype, lambda box: by_row[box].toarray()))]
