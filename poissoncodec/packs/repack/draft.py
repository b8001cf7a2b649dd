"""The new, empty file that becomes the copy."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
from h5py import h5a, h5f, h5fd, h5p

from poissoncodec.errors import PmdlError
from poissoncodec.packs.repack.inventory import Inventory, attributes

# HDF5's oldest format cannot hold an attribute of 64 kB, its name and type included.
LARGE_ATTRIBUTE_BYTES = 1 << 15


class Draft(io.FileIO):
    """A file that keeps a failure to write for `check`. HDF5 cannot close on a full disk, and crashes."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error.with_traceback(None)
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = error.with_traceback(None)
            return 0

    def check(self) -> None:
        if self.failure:
            raise PmdlError(f"its copy cannot be written: {self.failure.strerror}")


@contextlib.contextmanager
def created(path: Path, source: Inventory) -> Iterator[tuple[Any, Draft]]:
    """An HDF5 file like the source, with its user block, and the file beneath it."""
    given, access = source.file.get_create_plist(), h5p.create(h5p.FILE_ACCESS)
    creation = keep_order(source.open(b"/"), h5p.create(h5p.FILE_CREATE))
    creation.set_userblock(given.get_userblock())
    access.set_libver_bounds(_oldest_format(source, superblock=given.get_version()[0]), h5f.LIBVER_LATEST)
    path.touch(0o600)
    with Draft(path, "r+") as draft:
        access.set_fileobj_driver(h5fd.fileobj_driver, draft)
        try:
            with h5py.File(h5f.create(os.fsencode(path), h5f.ACC_TRUNC, creation, access)) as file:
                yield file.id, draft
            draft.seek(0)
            draft.write(source.user_block())
        finally:
            access.close()  # HDF5 would otherwise let go of `draft` after Python has gone.
            draft.check()  # This is the cause of whatever else went wrong.


def keep_order(group: Any, plist: Any) -> Any:
    """Have a new group, or a new file's root, record the creation order as `group` does."""
    given = group.get_create_plist()
    plist.set_link_creation_order(given.get_link_creation_order())
    plist.set_attr_creation_order(given.get_attr_creation_order())
    plist.set_obj_track_times(False)
    return plist


def _oldest_format(source: Inventory, superblock: int) -> int:
    """The source's own format, so that the same programs open the copy."""
    if superblock > 2:
        return h5f.LIBVER_V110
    every = (attribute for path in source.paths.values() for attribute in attributes(source.open(path)))
    if superblock == 2 or any(h5a.get_info(a).data_size > LARGE_ATTRIBUTE_BYTES for a in every):
        return h5f.LIBVER_V18
    return h5f.LIBVER_EARLIEST
