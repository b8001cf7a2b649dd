"""Compares the finished copy, opened anew, with its source."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from h5py import h5d, h5g, h5s, h5t

from poissoncodec.base.progress import Meter
from poissoncodec.base.threads import spread
from poissoncodec.errors import PmdlError
from poissoncodec.packs.repack import choice, elements
from poissoncodec.packs.repack.chunks import Chunks, is_outside
from poissoncodec.packs.repack.inventory import Inventory, address, attributes, comment, naming


def compare(source: Inventory, copy: Inventory, meter: Meter, threads: int | None) -> None:
    """Raise a PmdlError that names the first difference."""
    _require(source.user_block() == copy.user_block(), "user block")
    _require(source.links == copy.links, "links")
    for path in source.paths.values():
        with naming(path):
            one, other = source.open(path), copy.open(path)
            described, copied = _description(one, source), _description(other, copy)
            for aspect in described | copied:
                _require(described.get(aspect) == copied.get(aspect), aspect)
            if isinstance(one, h5d.DatasetID) and not is_outside(one.get_create_plist()):
                _values(Chunks(one), Chunks(other), (source, copy), meter, threads)
        meter.advance(0)


def _require(same: bool, aspect: str) -> None:
    if not same:
        raise PmdlError(f"the copy differs from the original in its {aspect}")


def _description(item: Any, within: Inventory) -> dict[str, Any]:
    """All about an object but a dataset's values and how they are stored."""
    plist = item.get_create_plist()
    found = {"comment": comment(item), "attributes": [_attribute(a, within) for a in attributes(item)]}
    if isinstance(item, h5g.GroupID):
        return found | {"order of links": plist.get_link_creation_order()}
    if isinstance(item, h5t.TypeID):
        return found | {"datatype": item.copy()}
    found["datatype"] = _datatype(item, within)
    found["external storage"] = [plist.get_external(n) for n in range(plist.get_external_count())]
    with elements.fill_value(plist, item.get_type()) as value:
        found["fill value"] = elements.meaning(item.get_type(), value, within)
    if plist.get_layout() == h5d.VIRTUAL:
        found["sources"] = [_mapping(plist, number) for number in range(plist.get_virtual_count())]
    space = item.get_space()
    largest = space.get_simple_extent_dims(True)
    # An unlimited virtual dataset is as long as the sources that are found from where its file lies.
    follows_sources = "sources" in found and h5s.UNLIMITED in largest
    return found | {"shape": (follows_sources or space.shape, largest)}


def _datatype(item: Any, within: Inventory) -> tuple[Any, bytes | None]:
    """A dataset's or an attribute's type, and its name if it has one. h5py compares with H5Tequal."""
    datatype = item.get_type()
    return datatype.copy(), within.paths.get(address(datatype)) if datatype.committed() else None


def _attribute(attribute: Any, within: Inventory) -> tuple[Any, ...]:
    with elements.read(attribute) as rows:
        values = elements.meaning(attribute.get_type(), rows, within)
    return attribute.name, attribute.shape, _datatype(attribute, within), values


def _mapping(plist: Any, number: int) -> tuple[Any, ...]:
    names = plist.get_virtual_filename(number), plist.get_virtual_dsetname(number)
    spaces = plist.get_virtual_vspace(number), plist.get_virtual_srcspace(number)
    return *names, *map(elements.selection, spaces)


def _values(
    one: Chunks, other: Chunks, files: tuple[Inventory, Inventory], meter: Meter, threads: int | None
) -> None:
    if choice.missing_filters(one):
        _require(
            (one.filters, one.chunk, one.stored.keys()) == (other.filters, other.chunk, other.stored.keys()),
            "chunks",
        )
        for corner in one.stored:
            _require(
                one.dataset.read_direct_chunk(corner) == other.dataset.read_direct_chunk(corner), "chunks"
            )
        return
    block = one.block()
    corners = sorted(one.corners(block) | other.corners(block))
    if elements.is_plain(one.datatype):
        jobs = ((one.fetch(corner, block), other.fetch(corner, block)) for corner in corners)
        for cells in spread(_same_block, jobs, len(corners), one.threads(threads)):
            meter.advance(cells)
        return
    for box in (one.box(corner, block) for corner in corners):
        with elements.read(one.dataset, box) as given, elements.read(other.dataset, box) as made:
            meant = elements.meaning(one.datatype, given, files[0])
            _require(meant == elements.meaning(other.datatype, made, files[1]), "values")
        meter.advance(math.prod(given.shape[:-1]))


def _same_block(fetched: tuple[Callable[[], elements.Rows], ...]) -> int:
    given, made = (finish() for finish in fetched)
    _require(np.array_equal(given, made), "values")
    return math.prod(given.shape[:-1])
