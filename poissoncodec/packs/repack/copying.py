"""Builds the copy: first every object and link, then the values, whose references can now be redirected."""

import math
from typing import Any, NamedTuple

from h5py import h5a, h5d, h5g, h5l, h5o, h5p, h5t

from poissoncodec.base.progress import Meter, Progress
from poissoncodec.errors import PmdlError
from poissoncodec.formats.hdf5_filter import FILTER_ID
from poissoncodec.formats.hdf5_filter_library import call
from poissoncodec.packs.repack import choice, elements
from poissoncodec.packs.repack.chunks import Chunks, Shape, is_outside, transfer
from poissoncodec.packs.repack.draft import keep_order
from poissoncodec.packs.repack.inventory import Inventory, Link, address, attributes, comment, naming, text

# Deleting a dimension scale, or a dataset that has one, leaves a reference to it in these attributes.
SCALE_LISTS = (b"DIMENSION_LIST", b"REFERENCE_LIST")


class Settings(NamedTuple):
    """`to` is "poissoncodec", "bitshuffle", "gzip" or "none"."""

    to: str = choice.OURS
    best: bool = False
    threads: int | None = None
    progress: Progress | None = None


class Copier:
    """Fills an empty file. `recoded`, `notes` and `losses` say what was done."""

    def __init__(self, source: Inventory, file: Any, settings: Settings) -> None:
        self._source, self._file, self._settings = source, file, settings
        self._types: dict[int, Any] = {}  # the copy's committed datatypes, by their address in the source
        self._blocks: dict[bytes, Shape] = {}  # the datasets whose values are still to be written
        self._cells = 0
        self.recoded: list[bytes] = []
        self.notes: list[str] = []
        self.losses: list[str] = []

    def run(self) -> Meter:
        """Return the meter, which has the second half of its way to go in the comparison."""
        for link in self._source.links:
            with naming(link.path):
                self._link(link)
            if self._settings.progress:
                self._settings.progress(0, self._cells)
        self._meter = Meter(self._settings.progress, self._cells, 2)
        for path in self._source.paths.values():
            with naming(path):
                self._fill(path)
        return self._meter

    def _link(self, link: Link) -> None:
        group, plist = h5o.open(self._file, link.group), h5p.create(h5p.LINK_CREATE)
        plist.set_char_encoding(link.encoding)
        if link.kind == h5l.TYPE_SOFT:
            group.links.create_soft(link.name, link.target, lcpl=plist)
        elif link.kind == h5l.TYPE_EXTERNAL:
            group.links.create_external(link.name, *link.target, lcpl=plist)
        elif link.target != link.path:
            group.links.create_hard(link.name, self._file, link.target, lcpl=plist)
        elif isinstance(item := self._source.open(link.path), h5g.GroupID):
            h5g.create(group, link.name, plist, keep_order(item, h5p.create(h5p.GROUP_CREATE)))
        elif isinstance(item, h5t.TypeID):
            h5o.link(self._datatype(item), group, link.name, lcpl=plist)
        elif (created := self._properties(link.path, item)) is not None:
            h5d.create(group, link.name, self._datatype(item.get_type()), item.get_space(), created, plist)
        else:
            item.close()  # H5Ocopy would filter its cached chunks again, and overrun a buffer in doing so.
            bare = h5p.create(h5p.OBJECT_COPY)
            bare.set_copy_object(h5o.COPY_WITHOUT_ATTR_FLAG)
            h5o.copy(self._source.file, link.path, group, link.name, bare, plist)

    def _datatype(self, datatype: Any) -> Any:
        """A committed datatype stays one, shared by all that use it."""
        if not datatype.committed():
            return datatype
        if (place := address(datatype)) not in self._source.paths and h5a.get_num_attrs(datatype):
            raise PmdlError("its datatype has attributes, but no name in the file")
        if place not in self._types:
            self._types[place] = datatype.copy()
            call("H5Tcommit_anon", self._file, self._types[place], datatype.get_create_plist(), 0)
        return self._types[place]

    def _properties(self, path: bytes, dataset: Any) -> Any:
        """A dataset's creation properties, or None where HDF5 can copy it as it is stored."""
        plist, datatype = dataset.get_create_plist(), dataset.get_type()
        plain = elements.is_plain(datatype)
        if plist.get_layout() == h5d.VIRTUAL:
            return plist
        if is_outside(plist):
            if plain and not datatype.committed():
                return None
            raise PmdlError(
                "external storage can be kept only for a type of fixed size that is not committed"
            )
        source, (to, best, *_) = Chunks(dataset), self._settings
        if missing := choice.missing_filters(source):
            if not plain or datatype.committed():
                raise PmdlError(f"it needs filter {missing[0]}, which is not installed")
            self.notes.append(f"{text(path)} is kept as it is stored: filter {missing[0]} is not installed")
        self._cells += math.prod(source.shape)
        new = choice.new_filter(source, to, best)
        if new == choice.OURS and not choice.gains(source, best):
            self.notes.append(f"{text(path)} keeps its filter, under which it is smaller")
        elif new:
            self._blocks[path] = source.block()
            if new == to:
                self.recoded.append(path)
            return choice.properties(source, source.block(), new, best)
        if plain and not datatype.committed():
            return None
        self._blocks[path] = source.chunk or source.block()
        # Creating a dataset runs each filter's set-up again, which plug-ins do not expect. Ours does.
        if source.filters.keys() - choice.STANDARD - {FILTER_ID}:
            return choice.properties(source, self._blocks[path], "gzip" if to == choice.OURS else to, best)
        return plist

    def _fill(self, path: bytes) -> None:
        item, copy = self._source.open(path), h5o.open(self._file, path)
        if remark := comment(item):
            call("H5Oset_comment", copy, remark)
        dangling = sum(self._attribute(attribute, copy) for attribute in attributes(item))
        if path in self._blocks:
            dangling += self._values(Chunks(item), Chunks(copy), self._blocks[path])
        if dangling:
            self.losses.append(f"{text(path)}: {dangling:,} of its references led nowhere, and are now null")
        self._meter.advance(0)

    def _attribute(self, attribute: Any, owner: Any) -> int:
        datatype, plist = attribute.get_type(), h5p.PropCreateID(call("H5Aget_create_plist", attribute))
        with naming(b"attribute " + attribute.name), elements.read(attribute) as rows:
            described = self._datatype(datatype), attribute.get_space(), plist
            copy = h5a.AttrID(call("H5Acreate2", owner, attribute.name, *described, 0))
            dangling = elements.redirect(
                datatype, rows, self._source, self._file, attribute.name in SCALE_LISTS
            )
            elements.write(copy, rows)
        return dangling

    def _values(self, source: Chunks, copy: Chunks, block: Shape) -> int:
        if elements.is_plain(source.datatype):
            for cells in transfer(source, copy, block, self._settings.threads):
                self._meter.advance(cells)
            return 0
        dangling = 0
        for box in (source.box(corner, block) for corner in sorted(source.corners(block))):
            with elements.read(source.dataset, box) as rows:
                dangling += elements.redirect(source.datatype, rows, self._source, self._file)
                elements.write(copy.dataset, rows, box)
            self._meter.advance(math.prod(rows.shape[:-1]))
        return dangling
