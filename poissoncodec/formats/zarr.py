"""Zarr stores in a folder, through zarr 2 or 3."""

import functools
import itertools
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from poissoncodec.errors import PmdlError
from poissoncodec.formats import headers, raw
from poissoncodec.formats.choice import Entry
from poissoncodec.formats.kinds import shown
from poissoncodec.formats.lazy import Lazy

MARKERS = ("zarr.json", ".zarray", ".zgroup")
CHUNK_CELLS = 1 << 20  # Large enough that a chunk costs by its bytes and not as a file.
ZARR_3 = hasattr(zarr, "create_array")


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    if not any((path / name).exists() for name in MARKERS):
        raise PmdlError(f"{shown(path)} is not a Zarr store; to stack a folder of frames, name its files")
    return [_entry(name, array) for name, array in _arrays(zarr.open(store=_local(path), mode="r"))]


def _local(path: Path) -> Any:
    """Given the name alone, zarr would take one with "::" in it for a URL."""
    return getattr(zarr.storage, "LocalStore" if ZARR_3 else "DirectoryStore")(path)


def _arrays(node: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(node, zarr.Array):
        yield node.path, node
    else:
        for key in sorted(node):
            yield from _arrays(node[key])


def _entry(name: str, array: Any) -> Entry:
    if array.dtype.kind not in "biuf":
        return Entry(name)
    codecs = [*(array.filters or ()), *(array.compressors if ZARR_3 else [array.compressor])]
    if any(getattr(codec, "codec_id", None) == "pickle" for codec in codecs):
        return Entry(name, refusal="the array is stored with pickle, which could run any code")
    names = getattr(getattr(array, "metadata", None), "dimension_names", None)
    names = names or array.attrs.get("_ARRAY_DIMENSIONS")
    return Entry(
        name,
        Lazy(name or "the store", array.shape, array.dtype, array.__getitem__, array.chunks),
        functools.partial(_metadata, array, names),
        auxiliary=list(names or ()) == [name.rpartition("/")[2]],  # One of xarray's coordinates.
    )


def _metadata(array: Any, names: Any) -> dict[str, Any]:
    own = {"shape": array.shape, "attributes": dict(array.attrs), "dimension_names": names}
    return {"zarr": headers.plain(own)}


def holds(shape: raw.Shape, dtype: np.dtype) -> bool:
    return dtype.itemsize <= 8


def write(path: Path, shape: raw.Shape, dtype: np.dtype, blocks: raw.Blocks, header: dict[str, Any]) -> None:
    """One array under zarr's default codecs, so that it opens without this package. A tile is a chunk."""
    blocks = raw.covering(shape, blocks)
    first = list(itertools.islice(blocks, 1))
    # A region can start with a sliver of a tile, which would make a poor chunk.
    unit = first[0][1].shape if first else (1,) * len(shape)
    chunks = tuple(max(1, length) for length in raw.grown(unit, shape, CHUNK_CELLS))
    names = headers.part(header, "dimension_names", list)
    named = ZARR_3 and len(names) == len(shape) > 0 and all(isinstance(name, str) for name in names)
    more: dict[str, Any] = {"dimension_names": names} if named else {}
    array = zarr.open_array(
        _local(path), mode="w", shape=shape, dtype=dtype, chunks=chunks, fill_value=dtype.type(0), **more
    )
    array.attrs.update({headers.inert(k): v for k, v in headers.part(header, "attributes", dict).items()})
    for box, block in itertools.chain(first, blocks):
        array[box] = block
