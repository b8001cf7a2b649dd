"""NumPy's .npz, and SciPy's for a sparse array. A member is read whole, and never unpickled."""

import functools
import math
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy_format

from poissoncodec.formats import headers, npy, raw, sparse
from poissoncodec.formats.choice import Entry, unread
from poissoncodec.formats.kinds import shown
from poissoncodec.formats.lazy import Lazy
from poissoncodec.values.sparse import scipy_sparse

POINTED = ("indices", "indptr")
INDICES = {"csr": POINTED, "csc": POINTED, "bsr": POINTED, "coo": ("row", "col"), "dia": ("offsets",)}


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    archive = stack.enter_context(ZipFile(path))
    members = [_member(archive, member) for member in archive.infolist()]  # A name can occur twice.
    is_sparse = {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist())
    return _of_scipy(archive, members) if is_sparse else members


def _of_scipy(archive: ZipFile, members: list[Entry]) -> list[Entry]:
    """What `scipy.sparse.save_npz` wrote. Its own reader does not check the indices."""
    named = {member.name: member for member in members}
    if len(named) < len(members):
        raise ValueError("it holds a sparse array, but has two members of one name")

    def numbers(name: str) -> Any:
        if name not in named or named[name].array is None:
            cause = name in named and named[name].refusal
            raise ValueError(
                cause or f"it holds a sparse array whose '{name}' is missing or not real numbers"
            )
        return named[name].array

    with archive.open("format.npy") as file:
        layout = headers.plain(npy_format.read_array(file, allow_pickle=False).item())
    if layout not in INDICES:
        raise ValueError(f"its sparse format, '{shown(layout)[:20]}', is none of {', '.join(INDICES)}")
    names = ("coords",) if layout == "coo" and "coords" in named else INDICES[layout]
    shape, stored, parts = sparse.shape_from(numbers("shape")), numbers("data"), list(map(numbers, names))

    def load() -> Any:
        values, arrays = sparse.native(np.asarray(stored)), list(map(np.asarray, parts))
        if layout == "dia":
            offsets = sparse.indices(arrays[0] + np.int64(shape[0]), sum(shape) + 1, len(values)) - shape[0]
            return scipy_sparse().dia_array((values, offsets), shape).tocoo()
        if layout != "coo":
            return sparse.compressed(layout, shape, values, *arrays)
        places = arrays[0] if len(arrays) == 1 else arrays[-len(shape) :]
        if len(places) != len(shape):
            raise ValueError(f"it has {len(shape)} axes, but indices along {len(places)}")
        checked = (sparse.indices(at, side, len(values)) for at, side in zip(places, shape, strict=True))
        return scipy_sparse().coo_array((values, tuple(checked)), shape)

    used = ["format", "shape", "data", "_is_array", *names]
    array = sparse.Sparse("the sparse array", shape, stored.dtype, load)
    return [Entry("", array, declared=True, parts=used), *members]


def _member(archive: ZipFile, member: ZipInfo) -> Entry:
    if not member.filename.endswith(".npy") or member.filename.startswith("__MACOSX/"):
        return Entry(member.filename)
    name = member.filename.removesuffix(".npy")
    try:
        with archive.open(member) as file:
            shape, dtype = npy.described(file)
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


def holds(shape: raw.Shape, dtype: np.dtype) -> bool:
    return bool(shape) and dtype.name != "float16" and dtype.itemsize <= 8


def write(path: Path, shape: raw.Shape, dtype: np.dtype, blocks: raw.Blocks, header: dict[str, Any]) -> None:
    array = sparse.gathered(shape, dtype, blocks)
    with path.open("wb") as file:
        if len(shape) == 2:
            scipy_sparse().save_npz(file, array)
        else:  # Before 1.17, SciPy silently saves two of the axes. This is what it has written since.
            parts: dict[str, Any] = {
                "format": b"coo",
                "shape": shape,
                "data": array.data,
                "coords": array.coords,
            }
            np.savez_compressed(file, **parts, _is_array=True)
