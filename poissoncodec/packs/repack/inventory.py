"""A file's objects and links. Names are bytes throughout, since they need not be UTF-8."""

import contextlib
import ctypes
import os
import posixpath
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from h5py import h5, h5a, h5l, h5o, h5p

from poissoncodec.errors import PmdlError
from poissoncodec.formats.hdf5_filter_library import call
from poissoncodec.formats.kinds import refusing, shown


class Link(NamedTuple):
    """`target` is an object's first path for a hard link, a path for a soft one, or else (file, path)."""

    group: bytes
    name: bytes
    encoding: int
    kind: int
    target: Any

    @property
    def path(self) -> bytes:
        return posixpath.join(self.group, self.name)


class Inventory:
    """Walks an open file along its hard links. An object is known by the first path that reaches it."""

    def __init__(self, file: Any) -> None:
        self.file = file
        self.paths = {address(self.open(b"/")): b"/"}
        self.links: list[Link] = []  # A group's links are in their order, and after the link to the group.
        groups = deque([b"/"])
        while groups:
            path = groups.popleft()
            with naming(path):
                for link in self._links(path):
                    self.links.append(link)
                    is_new = link.kind == h5l.TYPE_HARD and link.target == link.path
                    if is_new and h5o.get_info(file, link.path).type == h5o.TYPE_GROUP:
                        groups.append(link.path)

    def open(self, path: bytes) -> Any:
        return h5o.open(self.file, path)

    def user_block(self) -> bytes:
        with open(self.file.name, "rb") as raw:
            return raw.read(self.file.get_create_plist().get_userblock())

    def _links(self, path: bytes) -> Iterator[Link]:
        group, names = self.open(path), list[bytes]()
        group.links.iterate(names.append, idx_type=_index(group.get_create_plist().get_link_creation_order()))
        for name in names:
            info = group.links.get_info(name)
            if info.type == h5l.TYPE_HARD:
                target = self.paths.setdefault(h5o.get_info(group, name).addr, posixpath.join(path, name))
            elif info.type in (h5l.TYPE_SOFT, h5l.TYPE_EXTERNAL):
                target = group.links.get_val(name)
            else:
                raise PmdlError(f"the link {text(name)} is of a user-defined kind, which cannot be copied")
            yield Link(path, name, info.cset, info.type, target)


def address(item: Any) -> int:
    return h5o.get_info(item).addr


def attributes(item: Any) -> Iterator[Any]:
    """An object's attributes, in the order of their creation where that is recorded."""
    names: list[bytes] = []
    h5a.iterate(item, names.append, index_type=_index(item.get_create_plist().get_attr_creation_order()))
    return (h5a.open(item, name) for name in names)


def _index(order: int) -> int:
    return h5.INDEX_CRT_ORDER if order & h5p.CRT_ORDER_TRACKED else h5.INDEX_NAME


def comment(item: Any) -> bytes:
    room = ctypes.create_string_buffer(call("H5Oget_comment", item, None, 0) + 1)
    call("H5Oget_comment", item, room, len(room))
    return room.value


def text(name: bytes) -> str:
    return shown(os.fsdecode(name))


@contextlib.contextmanager
def naming(name: bytes) -> Iterator[None]:
    """Put a file's or an object's name before whatever goes wrong with it."""
    with refusing(text(name)):
        try:
            yield
        except PmdlError as error:
            raise PmdlError(f"{text(name)}: {error}") from error
