"""One file: copy it, compare the copy, and only then give it its name."""

import ctypes
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import h5py
from h5py import h5d, h5l

from poissoncodec.base import atomic
from poissoncodec.base.progress import Meter
from poissoncodec.errors import PmdlError
from poissoncodec.formats import hdf5_filter
from poissoncodec.formats.hdf5_filter_library import call
from poissoncodec.formats.kinds import shown
from poissoncodec.packs.repack.comparing import compare
from poissoncodec.packs.repack.copying import Copier, Settings
from poissoncodec.packs.repack.draft import created
from poissoncodec.packs.repack.inventory import Inventory, naming


class Report(NamedTuple):
    """`losses` says what the copy lacks. `needs` has the other files that it names, as it spells them."""

    before: int
    after: int
    recoded: int
    notes: list[str]
    losses: list[str]
    needs: set[str]


def repack_file(source: Path, output: Path, settings: Settings, overwrite: bool = False) -> Report:
    hdf5_filter.register()
    status = source.stat()
    with atomic.output(output, overwrite) as draft, naming(os.fsencode(source)):
        if not h5py.is_hdf5(source):
            raise PmdlError("it is not an HDF5 file; `pack` takes files of any kind")
        with h5py.File(source, "r") as file:
            losses = _trailing(file, status.st_size)
            inventory = Inventory(file.id)
            copier, meter = _copy(inventory, draft, settings)
            with h5py.File(draft, "r") as copy:
                compare(inventory, Inventory(copy.id), meter, settings.threads)
            losses, needs = losses + copier.losses, set(_needs(inventory))
        if any(os.path.realpath(output.parent / name) == os.path.realpath(source) for name in needs):
            losses.append(
                f"it refers to {shown(source)} by name, so keep that file or give the copy its name"
            )
        require_unchanged(source, status)
        keep_status(draft, status)
        meter.finish()
        return Report(status.st_size, draft.stat().st_size, len(copier.recoded), copier.notes, losses, needs)


def _copy(source: Inventory, path: Path, settings: Settings) -> tuple[Copier, Meter]:
    with created(path, source) as (file, draft):

        def progress(done: int, total: int) -> None:
            draft.check()
            if settings.progress:
                settings.progress(done, total)

        copier = Copier(source, file, settings._replace(progress=progress))
        return copier, copier.run()


def require_unchanged(path: Path, before: os.stat_result) -> None:
    now = path.stat()
    if (now.st_ino, now.st_size, now.st_mtime_ns) != (before.st_ino, before.st_size, before.st_mtime_ns):
        raise PmdlError("it changed while it was being copied")


def keep_status(draft: Path, status: os.stat_result) -> None:
    """A private file stays private. The owner must be able to write the draft, or it cannot be flushed."""
    draft.chmod(status.st_mode & 0o777 | stat.S_IRUSR | stat.S_IWUSR)
    os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))


def _trailing(file: h5py.File, size: int) -> list[str]:
    end = ctypes.c_uint64()
    call("H5Fget_eoa", file.id, ctypes.byref(end))
    extra = size - end.value
    if extra > 0 and file.userblock_size:  # HDF5 takes a tar archive's header for a user block.
        raise PmdlError("it has other bytes before and after its HDF5 data, as an archive does")
    return [f"left out: {extra:,} bytes after the end of the HDF5 data"] if extra > 0 else []


def _needs(source: Inventory) -> Iterator[str]:
    yield from (os.fsdecode(link.target[0]) for link in source.links if link.kind == h5l.TYPE_EXTERNAL)
    for item in map(source.open, source.paths.values()):
        if isinstance(item, h5d.DatasetID):
            plist = item.get_create_plist()
            yield from (os.fsdecode(plist.get_external(n)[0]) for n in range(plist.get_external_count()))
            if plist.get_layout() == h5d.VIRTUAL:
                yield from {*map(plist.get_virtual_filename, range(plist.get_virtual_count()))} - {"."}


def elsewhere(report: Report, output: Path, root: Path) -> list[str]:
    """The files that an output needs, and that are missing or not within `root`."""

    def found(name: str) -> bool:
        place = Path(os.path.realpath(output.parent / name.replace("%b", "0").replace("%%", "%")))
        return place.exists() and place.is_relative_to(os.path.realpath(root))

    return sorted(shown(name) for name in report.needs if not found(name))
