"""NumPy's .npz. A member is read whole, and never unpickled."""

import functools
import math
import zlib
from contextlib import ExitStack
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy_format

from poissoncodec.errors import PmdlError
from poissoncodec.formats.choice import Entry, unread
from poissoncodec.formats.kinds import shown
from poissoncodec.formats.lazy import Lazy


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    archive = stack.enter_context(ZipFile(path))
    if {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist()):
        raise PmdlError("this .npz is a SciPy sparse matrix; save scipy.sparse.load_npz(path).toarray()")
    return [_member(archive, member) for member in archive.infolist()]  # A name can occur twice.


def _member(archive: ZipFile, member: ZipInfo) -> Entry:
    if not member.filename.endswith(".npy") or member.filename.startswith("__MACOSX/"):
        return Entry(member.filename)
    name = member.filename.removesuffix(".npy")
    try:
        with archive.open(member) as file:
            old = npy_format.read_magic(file) == (1, 0)
            header = npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0
            shape, _, dtype = header(file)
            rest = member.file_size - file.tell() - math.prod(shape) * dtype.itemsize
    except (ValueError, BadZipFile, RuntimeError, zlib.error) as error:
        return Entry(name, refusal=f"{shown(name)} cannot be read: {shown(error)}")
    if dtype.kind not in "biuf":
        return Entry(name)
    if rest > 0:
        return Entry(name, refusal=unread(f"{rest:,} bytes after {shown(name)}").refusal)

    @functools.cache
    def whole() -> np.ndarray:
        with archive.open(member) as file:
            return npy_format.read_array(file, allow_pickle=False)

    return Entry(name, Lazy(name, shape, dtype, lambda box: whole()[box]))
