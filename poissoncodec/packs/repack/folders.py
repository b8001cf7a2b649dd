"""A folder, file by file under the same names, so that links between its files still hold."""

import filecmp
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import h5py

from poissoncodec.base import atomic
from poissoncodec.errors import PmdlError
from poissoncodec.packs.repack.copying import Settings
from poissoncodec.packs.repack.files import Report, keep_status, repack_file, require_unchanged
from poissoncodec.packs.repack.inventory import naming


def repack_folder(
    source: Path, output: Path, settings: Settings, overwrite: bool = False
) -> Iterator[tuple[Path, Report | PmdlError]]:
    """Yield each HDF5 file's relative path, with its report or its refusal.

    Other files, and those that are refused, are copied as they are. Nothing else in `output` is touched.
    """
    names = list(_walk(source, Path()))
    for name in names:
        _check(source / name, output / name, source, overwrite)
    for name in names:
        given, target = source / name, output / name
        if name.parts and given.is_symlink():
            target.unlink(missing_ok=True)
            target.symlink_to(os.readlink(given))
        elif given.is_dir():
            target.mkdir(given.stat().st_mode & 0o777 | 0o700, exist_ok=True)
        elif not h5py.is_hdf5(given):
            _copy(given, target, overwrite)
        else:
            try:
                yield name, repack_file(given, target, settings, overwrite)
            except PmdlError as error:
                _copy(given, target, overwrite)
                yield name, error


def loose_links(source: Path, output: Path) -> list[Path]:
    """The links of a folder's copy that lead out of it, such as back into the original."""
    links = (output / name for name in _walk(source, Path()) if name.parts and (source / name).is_symlink())
    root = os.path.realpath(output)
    return [link for link in links if not Path(os.path.realpath(link)).is_relative_to(root)]


def _walk(root: Path, name: Path) -> Iterator[Path]:
    yield name
    if (root / name).is_dir() and not (name.parts and (root / name).is_symlink()):
        for child in sorted(os.listdir(root / name)):
            yield from _walk(root, name / child)


def _check(given: Path, target: Path, root: Path, overwrite: bool) -> None:
    """Refuse, before anything is written, what cannot be copied and what must not be replaced."""
    is_link = given != root and given.is_symlink()
    if not (is_link or given.is_dir() or given.is_file()):
        raise PmdlError(f"{given} is not a regular file, a folder or a link")
    place = Path(os.path.realpath(target.parent), target.name) if is_link else Path(os.path.realpath(target))
    if place.is_relative_to(os.path.realpath(root)):
        raise PmdlError(f"{target} lies inside {root}, which is being read")
    if given != root and target.is_symlink() and not is_link:
        raise PmdlError(f"{target} is a link, which is not written through")
    if os.path.lexists(target):
        if (given.is_dir() and not is_link) != (target.is_dir() and not (is_link and target.is_symlink())):
            raise PmdlError(f"only one of {given} and {target} is a folder")
        if not overwrite and (is_link or not given.is_dir()):
            raise PmdlError(f"{target} exists; use -f to replace it")


def _copy(given: Path, target: Path, overwrite: bool) -> None:
    status = given.stat()
    with atomic.output(target, overwrite) as draft, naming(os.fsencode(given)):
        draft.touch(0o600)
        shutil.copyfile(given, draft)
        if not filecmp.cmp(given, draft, shallow=False):
            raise PmdlError("the copy differs from the original")
        require_unchanged(given, status)
        keep_status(draft, status)
