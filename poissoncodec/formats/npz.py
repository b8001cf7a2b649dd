"""NumPy's .npz. A member is read whole, and never unpickled."""

import functools
from contextlib import ExitStack
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy_format

from poissoncodec.errors import PmdlError
from poissoncodec.formats.choice import Entry
from poissoncodec.formats.lazy import Lazy


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    archive = stack.enter_context(ZipFile(path))
    if {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist()):
        raise PmdlError("this .npz is a SciPy sparse matrix; save scipy.sparse.load_npz(path).toarray()")
    return [_member(archive, name) for name in archive.namelist()]


def _member(archive: ZipFile, name: str) -> Entry:
    if not name.endswith(".npy"):
        return Entry(name)
    with archive.open(name) as file:
        old = npy_format.read_magic(file) == (1, 0)
        shape, _, dtype = (npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0)(
            file
        )

    @functools.cache
    def whole() -> np.ndarray:
        with archive.open(name) as file:
            return npy_format.read_array(file, allow_pickle=False)

    array = Lazy(name, shape, dtype, lambda box: whole()[box]) if dtype.kind in "biuf" else None
    return Entry(name.removesuffix(".npy"), array)
