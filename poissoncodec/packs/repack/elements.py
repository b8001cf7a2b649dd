"""Elements of any HDF5 type, held as HDF5 lays them out so that nothing is converted.

Most are plain bytes. Strings and sequences of variable length point into memory, and references into their
file; either may lie at any depth within compounds, arrays and sequences.
"""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np
from h5py import h5a, h5d, h5i, h5r, h5s, h5t

from poissoncodec.base.geometry import Box, shape_of
from poissoncodec.errors import PmdlError
from poissoncodec.formats.hdf5_filter_library import call
from poissoncodec.packs.repack.inventory import Inventory, address

Rows = np.ndarray  # uint8, with each element's bytes along the last axis


def is_plain(datatype: Any) -> bool:
    if isinstance(datatype, h5t.TypeCompoundID):
        return all(is_plain(datatype.get_member_type(n)) for n in range(datatype.get_nmembers()))
    if isinstance(datatype, h5t.TypeArrayID):
        return is_plain(datatype.get_super())
    if isinstance(datatype, h5t.TypeStringID):
        return not datatype.is_variable_str()
    return not isinstance(datatype, h5t.TypeVlenID | h5t.TypeReferenceID)


def _spaces(item: Any, box: Box | None) -> tuple[Any, Any]:
    """The dataspaces in memory and in the file."""
    space = item.get_space()
    if not box:
        return space, space
    shape = shape_of(box)
    space.select_hyperslab(tuple(span.start for span in box), shape)
    return h5s.create_simple(shape), space


@contextlib.contextmanager
def read(item: Any, box: Box | None = None) -> Iterator[Rows]:
    """All of an attribute or a dataset, or a box of a dataset. What the rows point to is freed afterwards."""
    datatype, (memory, space) = item.get_type(), _spaces(item, box)
    plain = is_plain(datatype)
    rows = np.zeros((*((0,) if memory.shape is None else memory.shape), datatype.get_size()), np.uint8)
    if rows.size and isinstance(item, h5a.AttrID):
        call("H5Aread", item, datatype, rows.ctypes.data)
    elif rows.size and plain:
        item.read(memory, space, rows, datatype)  # h5py gives the cause of a failure.
    elif rows.size:
        call("H5Dread", item, datatype, memory, space, 0, rows.ctypes.data)
    try:
        yield rows
    finally:
        if rows.size and not plain:
            call("H5Dvlen_reclaim", datatype, memory, 0, rows.ctypes.data)


def write(item: Any, rows: Rows, box: Box | None = None) -> None:
    datatype = item.get_type()
    if rows.size and isinstance(item, h5a.AttrID):
        call("H5Awrite", item, datatype, rows.ctypes.data)
    elif rows.size and is_plain(datatype):
        item.write(*_spaces(item, box), rows, datatype)
    elif rows.size:
        call("H5Dwrite", item, datatype, *_spaces(item, box), 0, rows.ctypes.data)


@contextlib.contextmanager
def fill_value(plist: Any, datatype: Any) -> Iterator[Rows]:
    """The element that a dataset's unwritten cells read as."""
    value = np.zeros(datatype.get_size(), np.uint8)
    if plist.fill_value_defined() == h5d.FILL_VALUE_USER_DEFINED:
        call("H5Pget_fill_value", plist, datatype, value.ctypes.data)
    try:
        yield value
    finally:
        if not is_plain(datatype):
            call("H5Dvlen_reclaim", datatype, h5s.create(h5s.SCALAR), 0, value.ctypes.data)


def _leaves(datatype: Any, rows: Rows) -> Iterator[tuple[Any, Rows]]:
    """Views of all that is within the elements: plain parts, strings and references, each with its type."""
    if is_plain(datatype) or isinstance(datatype, h5t.TypeStringID | h5t.TypeReferenceID):
        yield datatype, rows
    elif isinstance(datatype, h5t.TypeCompoundID):
        for number in range(datatype.get_nmembers()):
            member, start = datatype.get_member_type(number), datatype.get_member_offset(number)
            yield from _leaves(member, rows[..., start : start + member.get_size()])
    elif isinstance(datatype, h5t.TypeArrayID):
        base = datatype.get_super()
        count = datatype.get_size() // base.get_size()
        yield from _leaves(base, rows.reshape(*rows.shape[:-1], count, base.get_size()))
    else:
        base = datatype.get_super()
        for length, start in _words(rows).reshape(-1, 2).tolist():  # hvl_t
            memory = (ctypes.c_char * (length * base.get_size())).from_address(start) if length else b""
            yield from _leaves(base, np.frombuffer(memory, np.uint8).reshape(length, base.get_size()))


def _words(rows: Rows) -> np.ndarray:
    return np.ascontiguousarray(rows).reshape(-1).view(np.uintp)


def _each(rows: Rows) -> Iterator[Rows]:
    return (rows[index] for index in np.ndindex(rows.shape[:-1]))


def _reference_kind(datatype: Any) -> int:
    if datatype not in (h5t.STD_REF_OBJ, h5t.STD_REF_DSETREG):
        raise PmdlError("it holds references of the kind H5T_STD_REF, which h5py cannot follow")
    return h5r.OBJECT if datatype == h5t.STD_REF_OBJ else h5r.DATASET_REGION


def _follow(kind: int, reference: Rows, within: Inventory, stale: bool) -> tuple[bytes, Any] | None:
    """A reference's path and region, or None if it leads nowhere.

    A deleted object may still open, just as one that only references reach. `stale` takes such for deleted.
    """
    if not reference.any():
        return None
    place = reference.ctypes.data
    path = within.paths.get(int(_words(reference)[0])) if kind == h5r.OBJECT else None
    if path is None:
        try:
            item = h5i.wrap_identifier(call("H5Rdereference2", within.file, 0, kind, place))
        except RuntimeError:
            return None
        if (path := within.paths.get(address(item))) is None:
            if stale:
                return None
            raise PmdlError("it refers to an object that was deleted, or has no name in the file")
    return path, None if kind == h5r.OBJECT else h5s.SpaceID(call("H5Rget_region", within.file, kind, place))


def redirect(datatype: Any, rows: Rows, source: Inventory, copy: Any, stale: bool = False) -> int:
    """Point the references at the same paths in the file `copy`. Return how many led nowhere."""
    dangling = 0
    for leaf, part in _leaves(datatype, rows):
        if isinstance(leaf, h5t.TypeReferenceID):
            kind = _reference_kind(leaf)
            for reference in _each(part):
                if found := _follow(kind, reference, source, stale):
                    path, region = found
                    call("H5Rcreate", reference.ctypes.data, copy, path, kind, region or -1)
                else:
                    dangling += bool(reference.any())
                    reference[:] = 0
    return dangling


def meaning(datatype: Any, rows: Rows, within: Inventory) -> list[Any]:
    """The elements without any address, so that equal contents compare equal from one file to another."""
    found: list[Any] = []
    for leaf, part in _leaves(datatype, rows):
        if isinstance(leaf, h5t.TypeReferenceID):
            kind = _reference_kind(leaf)
            targets = (_follow(kind, reference, within, stale=True) for reference in _each(part))
            found.append([target and (target[0], target[1] and selection(target[1])) for target in targets])
        elif is_plain(leaf):
            found.append((part.shape, part.tobytes()))
        else:
            found.append([ctypes.string_at(start) if start else None for start in _words(part).tolist()])
    return found


def selection(space: Any) -> tuple[Any, ...]:
    """What is selected, whichever way a file encodes that."""
    kind = space.get_select_type()
    if kind == h5s.SEL_POINTS:
        return kind, space.get_select_elem_pointlist().tobytes()
    if kind != h5s.SEL_HYPERSLABS:
        return (kind,)
    if space.is_regular_hyperslab():
        axes = zip(*space.get_regular_hyperslab(), strict=True)
        return kind, [(start, count > 1 and stride, count, block) for start, stride, count, block in axes]
    return kind, space.get_select_hyper_blocklist().tobytes()
