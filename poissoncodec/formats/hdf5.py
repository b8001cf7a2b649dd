"""HDF5 and NeXus, through h5py."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any

import h5py
import hdf5plugin  # noqa: F401  Importing it registers bitshuffle, LZ4, Blosc and the other filters.
import numpy as np

from poissoncodec.errors import PmdlError
from poissoncodec.formats import headers, raw
from poissoncodec.formats.choice import Entry
from poissoncodec.formats.kinds import shown
from poissoncodec.formats.lazy import Lazy


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    file = stack.enter_context(h5py.File(path, "r"))
    links: dict[Any, list[tuple[str, bool]]] = {}  # NeXus links one dataset into several groups.
    for name, item, declared in _walk(file, "", {file}):
        links.setdefault(name if item is None else item, []).append((name, declared))
    found = []
    for item, names in links.items():
        name, declared = max(names, key=lambda link: link[1])
        aliases = [alias for alias, _ in names]
        if isinstance(item, str):
            refusal = f"{shown(name)} links to a file or dataset that is missing"
            found.append(Entry(name, declared=declared, refusal=refusal))
        elif item.shape is None or item.dtype.kind not in "biuf":
            found.append(Entry(name))
        else:
            array = Lazy(name, item.shape, item.dtype, item.__getitem__, item.chunks)
            metadata = functools.partial(_metadata, file, name)
            found.append(Entry(name, array, metadata, aliases, declared, auxiliary=item.is_scale))
    return found


def _walk(group: Any, prefix: str, seen: set[Any]) -> Iterator[tuple[str, Any, bool]]:
    """(name, dataset or None for a broken link, declared). h5py's own visitors skip external links."""
    for key in group:
        item = group.get(key)
        if isinstance(item, h5py.Group):
            if item not in seen:
                seen.add(item)
                yield from _walk(item, f"{prefix}{key}/", seen)
        elif not isinstance(item, h5py.Datatype):
            yield prefix + key, item, _is_signal(group, key, item)


def _is_signal(group: Any, key: str, item: Any) -> bool:
    """NeXus names the measurement by a `signal` attribute, or calls it data (data_000001 on an Eiger)."""

    def text(owner: Any, attribute: str) -> str:
        return "".join(map(str, headers.plain(np.ravel(owner.attrs.get(attribute, "")))))

    if text(group, "signal") == key or (item is not None and text(item, "signal") == "1"):
        return True
    called_data = key == "data" or (key.startswith("data_") and key[5:].isdigit())
    return called_data and text(group, "NX_class") in ("NXdata", "NXdetector")


def _metadata(file: Any, name: str) -> dict[str, Any]:
    """The attributes of the dataset and of each group above it."""
    _require_sources(file[name])
    attributes: dict[str, Any] = {}
    types: dict[str, Any] = {}
    for owner in reversed([PurePosixPath("/", name), *PurePosixPath("/", name).parents]):
        for key, value in file[str(owner)].attrs.items():
            attributes.setdefault(str(owner), {})[headers.plain(key)] = headers.plain(value)
            if np.asarray(value).dtype.kind in "biuf":
                types.setdefault(str(owner), {})[headers.plain(key)] = np.asarray(value).dtype.name
    return {"hdf5": {"name": name, "shape": list(file[name].shape), "attributes": attributes, "types": types}}


def _require_sources(dataset: Any) -> None:
    """HDF5 reads a virtual dataset's missing files as fill values, and says nothing."""
    sources = dataset.virtual_sources() if dataset.is_virtual else []
    for name in {source.file_name for source in sources} - {"."}:
        beside = Path(dataset.file.filename).parent
        if not any(place.exists() for place in (beside / name, beside / Path(name).name, Path(name))):
            raise PmdlError(
                f"the virtual dataset {shown(dataset.name)} needs {shown(name)}, which is missing"
            )


def holds(shape: raw.Shape, dtype: np.dtype) -> bool:
    return len(shape) <= 32  # H5S_MAX_RANK


def write(path: Path, shape: raw.Shape, dtype: np.dtype, blocks: raw.Blocks, header: dict[str, Any]) -> None:
    """h5py lays out a contiguous dataset and the blocks go straight in: HDF5 cannot close on a full disk."""
    name = PurePosixPath("/", *filter(str.isprintable, headers.part(header, "name", str).split("/")))
    name = name if name.name else name / "counts"
    attributes, types = (headers.part(header, key, dict) for key in ("attributes", "types"))
    with path.open("w+b") as output:
        with h5py.File(output, "w", libver=("v108", "v110")) as file:  # 1.8 allows attributes over 64 kB.
            dataset = file.create_dataset(str(name), shape, dtype, fill_time="never")
            if dataset.size:
                dataset[(0,) * len(shape)] = dtype.type(0)  # The first write gives it its place in the file.
            offset = dataset.id.get_offset()
            for owner in map(str, [name, *name.parents]):
                _restore(file[owner], headers.part(attributes, owner, dict), headers.part(types, owner, dict))
        raw.place(output, offset, shape, dtype, blocks)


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
