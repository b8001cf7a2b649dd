"""HDF5 and NeXus, through h5py."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import h5py
import hdf5plugin  # noqa: F401  Importing it registers bitshuffle, LZ4, Blosc and the other filters.
import numpy as np

from poissoncodec.formats import eiger, hdf5_filter, hdf5_sparse, headers, raw
from poissoncodec.formats.choice import Entry
from poissoncodec.formats.kinds import shown
from poissoncodec.formats.lazy import Lazy
from poissoncodec.values.virtual import Sources

# What h5py raises for a dead link, a loop of links, or a type that NumPy lacks.
UNREADABLE = (KeyError, OSError, RuntimeError, TypeError, ValueError)
# Attributes that only say what kind of group it is.
STRUCTURAL = {"NX_class", "encoding-type", "encoding-version"}


class _Link(NamedTuple):
    path: bytes  # A name need not be UTF-8.
    item: Any  # A dataset, a group that has only attributes, or None if it cannot be opened.
    declared: bool
    internal: bool  # A soft link, which holds nothing of its own.


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    hdf5_filter.register()
    file = stack.enter_context(h5py.File(path, "r"))
    # One dataset is open at a time, since links can lead to more files than a process may open.
    opened = functools.lru_cache(maxsize=1)(file.__getitem__)
    stack.callback(opened.cache_clear)
    found: dict[Any, list[Entry]] = {}  # NeXus links one dataset into several groups.
    for link in _walk(file, b"", {_identity(file)}):
        key = link.path if link.item is None else _identity(link.item)
        found.setdefault(key, []).append(_entry(file, link, opened))
    merged = []
    for same in found.values():
        merged.append(max(same, key=lambda entry: entry.declared))
        merged[-1].aliases.extend(entry.name for entry in same)
    return hdf5_sparse.with_matrices(file, eiger.with_runs(merged))


def _identity(item: Any) -> tuple[str, int]:
    return item.file.filename, h5py.h5o.get_info(item.id).addr


def _walk(group: Any, prefix: bytes, seen: set[Any]) -> Iterator[_Link]:
    """h5py's own visitors skip external links."""
    for key in group.id:
        try:
            item = group[key]
        except UNREADABLE:
            item = None
        if isinstance(item, h5py.Group):
            if _identity(item) not in seen:
                seen.add(_identity(item))
                link = None
                for link in _walk(item, prefix + key + b"/", seen):
                    yield link
                if link is None and set(item.attrs) - STRUCTURAL:  # HyperSpy keeps its axes' scales so.
                    yield _Link(prefix + key, item, False, False)
        elif not isinstance(item, h5py.Datatype):
            soft = group.id.links.get_info(key).type == h5py.h5l.TYPE_SOFT
            yield _Link(prefix + key, item, _is_signal(group, headers.plain(key), item), soft)


def _is_signal(group: Any, key: str, item: Any) -> bool:
    """NeXus names the measurement by a `signal` attribute, or calls it data (data_000001 on an Eiger)."""

    def text(owner: Any, attribute: str) -> str:
        try:
            return "".join(map(str, headers.plain(np.ravel(owner.attrs.get(attribute, "")))))
        except UNREADABLE:
            return ""

    if text(group, "signal") == key or (item is not None and text(item, "signal") == "1"):
        return True
    # A master's `data`, where it has one, is a virtual dataset over the numbered parts.
    called_data = key == "data" or (bool(eiger.PART.fullmatch(key)) and "data" not in group)
    return called_data and text(group, "NX_class") in ("NXdata", "NXdetector")


def _entry(file: Any, link: _Link, opened: Callable[[bytes], Any]) -> Entry:
    name, path, item = headers.plain(link.path), link.path, link.item
    if item is None:
        refusal = f"{shown(name)} links to a file or dataset that is missing or cannot be opened"
        return Entry(name, declared=link.declared, auxiliary=link.internal, refusal=refusal)
    if isinstance(item, h5py.Group):
        return Entry(name, listed_as=f"{name} (attributes)")
    try:
        if item.shape is None or item.dtype.kind not in "biuf":
            return Entry(name)
    except UNREADABLE:
        return Entry(name)
    sources = functools.cache(lambda: Sources(opened(path)))
    array = Lazy(name, item.shape, item.dtype, lambda box: sources().read(opened(path), box), item.chunks)
    linked = {Path(item.file.filename)} - {Path(file.filename)}

    notes: list[str] = []

    def account() -> set[Path]:
        array.chunks = sources().chunks
        if not _is_written(opened(path)):
            notes.append(f"some of {name} was never written, and holds the dataset's fill value")
        return linked | sources().files

    metadata = functools.partial(_metadata, file, path, array.shape)
    return Entry(
        name, array, metadata, declared=link.declared, auxiliary=item.is_scale, notes=notes, account=account
    )


def _is_written(dataset: Any) -> bool:
    """Sparse data leave chunks out on purpose, but so does an acquisition that was stopped."""
    if dataset.chunks:
        grid = (-(-length // chunk) for length, chunk in zip(dataset.shape, dataset.chunks, strict=True))
        return dataset.id.get_num_chunks() >= math.prod(grid)
    return dataset.is_virtual or not dataset.size or dataset.id.get_storage_size() > 0


def _metadata(file: Any, path: bytes, shape: raw.Shape) -> dict[str, Any]:
    """The attributes of the dataset and of each group above it."""
    attributes: dict[str, Any] = {}
    types: dict[str, Any] = {}
    steps = path.split(b"/")
    for depth in range(len(steps) + 1):
        place = b"/" + b"/".join(steps[:depth])
        owner, stored = headers.plain(place), file[place].attrs
        for key in stored:
            try:
                value = stored[key]
            except UNREADABLE:
                headers.log.warning("the attribute '%s' cannot be read and is left out", shown(key))
                continue
            attributes.setdefault(owner, {})[headers.plain(key)] = headers.plain(value)
            if np.asarray(value).dtype.kind in "biuf":
                types.setdefault(owner, {})[headers.plain(key)] = np.asarray(value).dtype.name
    own = {"name": headers.plain(path), "shape": list(shape), "attributes": attributes, "types": types}
    return {"hdf5": own}


def holds(shape: raw.Shape, dtype: np.dtype) -> bool:
    return len(shape) <= 32  # H5S_MAX_RANK


def write(path: Path, shape: raw.Shape, dtype: np.dtype, blocks: raw.Blocks, header: dict[str, Any]) -> None:
    """h5py lays out a contiguous dataset and the blocks go straight in: HDF5 cannot close on a full disk."""
    name = PurePosixPath("/", *filter(str.isprintable, headers.part(header, "name", str).split("/")))
    name = name if name.name else name / "counts"
    attributes, types = (headers.part(header, key, dict) for key in ("attributes", "types"))
    with path.open("w+b") as output, _first_error():
        with h5py.File(output, "w", libver=("v108", "v110")) as file:  # 1.8 allows attributes over 64 kB.
            dataset = file.create_dataset(str(name), shape, dtype, fill_time="never")
            if dataset.size:
                dataset[(0,) * len(shape)] = dtype.type(0)  # The first write gives it its place in the file.
            offset = dataset.id.get_offset()
            for owner in map(str, [name, *name.parents]):
                _restore(file[owner], headers.part(attributes, owner, dict), headers.part(types, owner, dict))
        raw.place(output, offset, shape, dtype, blocks)


@contextlib.contextmanager
def _first_error() -> Iterator[None]:
    """h5py goes on calling a file that has raised, which Python 3.14 reports in place of the full disk."""
    try:
        yield
    except SystemError as error:
        cause: BaseException = error
        while isinstance(cause, SystemError) and cause.__cause__:
            cause = cause.__cause__
        raise cause from None


def _restore(owner: Any, attributes: dict[str, Any], types: dict[str, Any]) -> None:
    for key, value in attributes.items():
        try:
            if not key.isprintable():  # HDF5 would cut the name at a NUL, and so undo `inert`.
                raise ValueError(key)
            owner.attrs[headers.inert(key)] = np.array(value, _numeric(types[key])) if key in types else value
        except (TypeError, ValueError, OverflowError, OSError):
            headers.log.warning("the attribute '%s' does not fit HDF5 and is left out", shown(key))


def _numeric(name: Any) -> np.dtype:
    """Any other type could ask for gigabytes in a few letters."""
    if np.dtype(name).kind not in "biuf":
        raise TypeError(name)
    return np.dtype(name)
