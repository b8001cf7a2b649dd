"""NumPy's .npy. It is mapped and never unpickled."""

from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from poissoncodec.formats import raw
from poissoncodec.formats.choice import Entry, unread


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    with path.open("rb") as file:
        shape, dtype = described(file)
    if dtype.hasobject or (dtype.kind in "SU" and not shape):
        what = "pickled Python objects, such as a dict or a sparse matrix" if dtype.hasobject else "text"
        return [Entry("", refusal=f"it is not an array of numbers, but {what}")]
    array = npy_format.open_memmap(path, mode="r")
    # Arrays saved in turn to one open file follow each other, and NumPy reads only the first.
    rest = path.stat().st_size - array.offset - array.nbytes
    return [unread(f"{rest:,} bytes after the array") if rest > 0 else Entry("", array)]


def described(file: IO[bytes]) -> tuple[raw.Shape, np.dtype]:
    """Read a header, up to the first value."""
    old = npy_format.read_magic(file) == (1, 0)
    shape, _, dtype = (npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0)(file)
    return shape, dtype


def holds(shape: raw.Shape, dtype: np.dtype) -> bool:
    return True


def write(path: Path, shape: raw.Shape, dtype: np.dtype, blocks: raw.Blocks, header: dict[str, Any]) -> None:
    with path.open("wb") as file:
        fill(file, shape, dtype, blocks)


def fill(file: IO[bytes], shape: raw.Shape, dtype: np.dtype, blocks: raw.Blocks) -> None:
    """Write a whole .npy into an empty, seekable file."""
    fields = {"descr": dtype.str, "fortran_order": False, "shape": tuple(map(int, shape))}
    npy_format.write_array_header_1_0(file, fields)
    raw.place(file, file.tell(), shape, dtype, blocks)
