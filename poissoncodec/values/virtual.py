"""HDF5 datasets whose values lie in other files.

HDF5 gives fill values, and no error, for a source that it cannot open or that is too short. It also
keeps every source open, so it loses those past the limit on open files. Here a virtual dataset's
mappings are followed by hand, one source at a time.
"""

import contextlib
import os
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from poissoncodec.base.geometry import Box, Shape, shape_of
from poissoncodec.errors import PmdlError
from poissoncodec.values.hyperslabs import Axes, axes_of, index, is_unlimited, size, unlimited_axis

MAX_DEPTH = 16  # HDF5's own limit on a chain of links. A dataset that maps itself ends here.


class _Mapping(NamedTuple):
    """The cells `taken` from a source go to the cells `placed`, both in C order."""

    path: Path | None  # None for the virtual dataset's own file
    name: str
    taken: Axes
    placed: Axes
    source: "Sources"


class Sources:
    """Where a dataset's values are. Making one refuses a dataset of which any part is missing."""

    def __init__(self, dataset: Any, depth: int = 0) -> None:
        if depth > MAX_DEPTH:
            raise PmdlError(f"the virtual dataset {dataset.name!r} is among its own sources")
        self.chunks: Shape | None = dataset.chunks
        self.files = set(_external_files(dataset))
        self._mappings = list(_mappings(dataset, depth)) if dataset.is_virtual else []
        for mapping in self._mappings:
            self.files |= mapping.source.files | ({mapping.path} if mapping.path else set())
            self.chunks = mapping.source.chunks and ((1,) * dataset.ndim + mapping.source.chunks)
            self.chunks = self.chunks and self.chunks[len(self.chunks) - dataset.ndim :]
        self._firsts = np.array([[axis[0] for axis in m.placed] for m in self._mappings])
        self._lasts = np.array([[axis[-1] for axis in m.placed] for m in self._mappings])

    def read(self, dataset: Any, box: Box) -> np.ndarray:
        """`dataset[box]`, for slices with explicit bounds."""
        if not self._mappings:
            return np.asarray(dataset[box])
        block = np.full(shape_of(box), dataset.fillvalue, dataset.dtype)  # As between a detector's modules.
        near = (self._lasts >= [s.start for s in box]) & (self._firsts < [s.stop for s in box])
        for number in np.flatnonzero(near.all(axis=1)):
            mapping = self._mappings[number]
            pairs = zip(mapping.placed, box, strict=True)
            part = tuple(slice(bisect_left(axis, s.start), bisect_left(axis, s.stop)) for axis, s in pairs)
            if 0 not in shape_of(part):
                cells = [axis[span] for axis, span in zip(mapping.placed, part, strict=True)]
                with _opened(dataset, mapping.path, mapping.name) as source:
                    block[index(cells, box)] = _exactly(_take(mapping, source, part), dataset)
        return block


class Checked:
    """An open dataset, sliced through its checked sources."""

    def __init__(self, dataset: Any) -> None:
        self.shape, self.dtype = dataset.shape, dataset.dtype
        self._dataset, self._sources = dataset, Sources(dataset)

    def __getitem__(self, box: Box) -> np.ndarray:
        return self._sources.read(self._dataset, box)


def _external_files(dataset: Any) -> Iterator[Path]:
    """The raw files that hold a dataset's bytes. HDF5 reads zeros past the end of one."""
    left = dataset.nbytes
    for name, offset, length in dataset.external or []:
        path = Path(os.fsdecode(dataset.id.get_access_plist().get_efile_prefix()), name)
        if needed := min(length, left):
            if not path.is_file() or path.stat().st_size < offset + needed:
                raise PmdlError(f"{dataset.name!r} is stored in {str(path)!r}, which is missing or cut short")
            yield path
        left -= needed


def _mappings(dataset: Any, depth: int) -> Iterator[_Mapping]:
    for file, name, placed, space in _declared(dataset):
        path = None if file == "." else _find(dataset, file)
        with _opened(dataset, path, name) as source:
            taken = axes_of(space, source.shape)
            if is_unlimited(space):  # The virtual dataset may end before a source that is still growing.
                axis = unlimited_axis(space)
                others = size(taken[:axis] + taken[axis + 1 :])
                taken[axis] = taken[axis][: size(placed) // max(1, others)]
            if size(taken) != size(placed):
                raise _refusal(dataset, file, name, f"gives {size(taken):,} of {size(placed):,} cells")
            if size(placed):
                yield _Mapping(path, name, taken, placed, Sources(source, depth + 1))


def _declared(dataset: Any) -> Iterator[tuple[str, str, Axes, Any]]:
    """Each mapping's file, dataset, place and selection. Names with %b stand for one source a block."""
    layout = dataset.id.get_create_plist()
    for number in range(layout.get_virtual_count()):
        space = layout.get_virtual_vspace(number)
        names = layout.get_virtual_filename(number), layout.get_virtual_dsetname(number)
        placed = axes_of(space, dataset.shape)
        blocks = [placed]
        if any(_named(name, 0) != _named(name, 1) for name in names):
            axis = unlimited_axis(space)
            length = space.get_regular_hyperslab()[3][axis]
            runs = [placed[axis][at : at + length] for at in range(0, len(placed[axis]), length)]
            blocks = [[*placed[:axis], run, *placed[axis + 1 :]] for run in runs]
            _require_last(dataset, names[0], len(placed[axis]) // length)
        for block, cells in enumerate(blocks):
            if space.get_select_type() != h5py.h5s.SEL_NONE and (size(cells) or cells is placed):
                yield (
                    _named(names[0], block),
                    _named(names[1], block),
                    cells,
                    layout.get_virtual_srcspace(number),
                )


def _named(pattern: str, block: int) -> str:
    return "%".join(part.replace("%b", str(block)) for part in pattern.split("%%"))


def _require_last(dataset: Any, pattern: str, blocks: int) -> None:
    """HDF5 ends a numbered series of files at the first that it cannot open."""
    names = _named(pattern, blocks), _named(pattern, blocks + 1)
    if names[0] != names[1] and any(place.exists() for name in names for place in _places(dataset, name)):
        raise PmdlError(f"{dataset.name!r} stops at {names[0]!r}, which is missing or cannot be opened")


def _places(dataset: Any, file: str) -> list[Path]:
    """Where HDF5 looks for a source, in its order."""
    own, name = Path(dataset.file.filename), Path(file)
    relative = name.name if name.is_absolute() else name
    prefixes = os.environ.get("HDF5_VDS_PREFIX", "").split(os.pathsep)
    prefixes.append(os.fsdecode(dataset.id.get_access_plist().get_virtual_prefix()))
    folders = [prefix.replace("${ORIGIN}", str(own.parent)) for prefix in prefixes if prefix]
    folders += [str(own.parent), "", str(own.resolve().parent)]
    return [name] * name.is_absolute() + [Path(folder, relative).absolute() for folder in folders]


def _find(dataset: Any, file: str) -> Path:
    for place in _places(dataset, file):
        if place.is_file():
            return place
    raise PmdlError(f"the virtual dataset {dataset.name!r} needs {file!r}, which is missing")


@contextlib.contextmanager
def _opened(dataset: Any, path: Path | None, name: str) -> Iterator[Any]:
    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(h5py.File(path, "r")) if path else dataset.file
            source = file[name]
        except (KeyError, RuntimeError):
            raise _refusal(dataset, path, name, "is missing, or links to a file that is") from None
        except OSError as error:
            raise _refusal(dataset, path, name, f"cannot be opened: {error}") from None
        if not isinstance(source, h5py.Dataset) or source.shape is None:
            raise _refusal(dataset, path, name, "is no array")
        yield source


def _refusal(dataset: Any, file: Path | str | None, name: str, fault: str) -> PmdlError:
    where = "" if file in (None, ".") else f" in {str(file)!r}"
    return PmdlError(f"the virtual dataset {dataset.name!r} needs {name!r}{where}, which {fault}")


def _take(mapping: _Mapping, source: Any, part: Box) -> np.ndarray:
    """The source's cells for `part` of the mapping's place."""
    taken, lengths = mapping.taken, [len(axis) for axis in mapping.placed]
    alike = [len(axis) for axis in taken if len(axis) > 1] == [length for length in lengths if length > 1]
    if alike:  # Otherwise the mapping reshapes, and all of it is read.
        spans = (span for span, length in zip(part, lengths, strict=True) if length > 1)
        taken = [axis[next(spans)] if len(axis) > 1 else axis for axis in taken]
    around = tuple(slice(int(axis[0]), int(axis[-1]) + 1) for axis in taken)
    values = np.asarray(mapping.source.read(source, around)[index(taken, around)])
    return values.reshape(shape_of(part)) if alike else values.reshape(lengths)[part]


def _exactly(values: np.ndarray, dataset: Any) -> np.ndarray:
    """In the virtual dataset's dtype, to which HDF5 would clip them."""
    if values.dtype == dataset.dtype:
        return values
    with np.errstate(all="ignore"):
        cast = values.astype(dataset.dtype)
        if not all(
            np.array_equal(same, values, equal_nan=True) for same in (cast, cast.astype(values.dtype))
        ):
            raise PmdlError(
                f"{dataset.name!r} is {dataset.dtype}, which cannot hold its source's {values.dtype}"
            )
    return cast
