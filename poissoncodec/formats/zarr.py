"""Zarr stores in a folder, through zarr 2 or 3."""

import functools
import itertools
import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from poissoncodec.errors import PmdlError
from poissoncodec.formats import headers, raw
from poissoncodec.formats.choice import Entry
from poissoncodec.formats.kinds import ZARR_MARKERS, is_store, shown
from poissoncodec.formats.lazy import Lazy

CHUNK_CELLS = 1 << 20  # Large enough that a chunk costs by its bytes and not as a file.
ZARR_3 = hasattr(zarr, "create_array")


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    if not is_store(path):
        raise PmdlError(f"{shown(path)} is not a Zarr store; to stack a folder of frames, name its files")
    return list(_nodes(_local(path), path, ""))


def _local(path: Path) -> Any:
    """Given the name alone, zarr would take one with "::" in it for a URL."""
    return getattr(zarr.storage, "LocalStore" if ZARR_3 else "DirectoryStore")(path)


def _nodes(store: Any, folder: Path, name: str) -> Iterator[Entry]:
    """Each member is opened alone: zarr's own listing fails as a whole at one that it cannot open."""
    try:
        node = zarr.open(store=store, path=name, mode="r")
    except (ValueError, TypeError, KeyError) as error:
        yield Entry(name, refusal=f"{shown(name or 'the store')} cannot be read: {shown(error)}")
        return
    if isinstance(node, zarr.Array):
        yield _entry(name, node, folder)
        return
    if node.attrs:  # OME-Zarr keeps its pixel sizes here.
        yield Entry(f"the attributes of {name or 'the root group'}")
    for child in sorted(folder.iterdir()):
        if is_store(child):
            yield from _nodes(store, child, f"{name}/{child.name}".lstrip("/"))
        elif not child.name.startswith(".") and child.name not in ZARR_MARKERS:
            yield Entry(f"{name}/{child.name}".lstrip("/"))


def _entry(name: str, array: Any, folder: Path) -> Entry:
    if getattr(array.dtype, "kind", "O") not in "biuf":
        return Entry(name)
    codecs = [*(array.filters or ()), *(array.compressors if ZARR_3 else [array.compressor])]
    if any(getattr(codec, "codec_id", None) == "pickle" for codec in codecs):
        return Entry(name, refusal="the array is stored with pickle, which could run any code")
    names = getattr(getattr(array, "metadata", None), "dimension_names", None)
    names = names or array.attrs.get("_ARRAY_DIMENSIONS")
    notes: list[str] = []

    def account() -> tuple[()]:
        if array.size and not _is_written(array, folder):
            notes.append(f"some chunks of {name or 'the store'} are absent, and hold its fill value")
        return ()

    return Entry(
        name,
        Lazy(name or "the store", array.shape, array.dtype, array.__getitem__, array.chunks),
        functools.partial(_metadata, array, names),
        auxiliary=list(names or ()) == [name.rpartition("/")[2]],  # One of xarray's coordinates.
        notes=notes,
        account=account,
    )


def _is_written(array: Any, folder: Path) -> bool:
    """Zarr leaves out the chunks that hold only the fill value, but so does a copy that was stopped."""
    # zarr's own `nchunks_initialized` takes a time that grows as the square of their number.
    files = sum(n not in ZARR_MARKERS and n[0] != "." for _, _, names in os.walk(folder) for n in names)
    sides = zip(array.shape, getattr(array, "shards", None) or array.chunks, strict=True)
    return files >= math.prod(-(-length // side) for length, side in sides)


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
    layout = {"shape": shape, "dtype": dtype, "chunks": chunks, "fill_value": dtype.type(0), **more}
    attributes = {headers.inert(k): v for k, v in headers.part(header, "attributes", dict).items()}
    # zarr's own threads go on writing when a signal stops their caller, and would bring back the folder
    # after it is removed. Signals do not reach this worker, and leaving the pool waits for it.
    with ThreadPoolExecutor(1) as worker:
        worker.submit(int).result()  # A signal while the thread starts must find nothing under way.
        array = worker.submit(zarr.open_array, _local(path), mode="w", **layout).result()
        worker.submit(array.attrs.update, attributes).result()
        for box, block in itertools.chain(first, blocks):
            worker.submit(array.__setitem__, box, block).result()
