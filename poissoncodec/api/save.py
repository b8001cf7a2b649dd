"""Writes a file in bounded memory, checks it, and only then gives it its name."""

import contextlib
import io
import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from poissoncodec.api.encode import Encoder
from poissoncodec.api.info import Info, describe
from poissoncodec.base import atomic
from poissoncodec.base.geometry import shape_of
from poissoncodec.base.limits import Limits
from poissoncodec.base.progress import Progress
from poissoncodec.errors import PmdlError
from poissoncodec.tiles.archive import opened
from poissoncodec.tiles.comparing import comparison

# Up to this size, what waits to be written waits in memory.
SPOOL_BYTES = 1 << 24


def save(
    target: str | os.PathLike[str] | IO[bytes],
    counts: Any,
    overwrite: bool = False,
    *,
    model: str = "auto",
    effort: str = "default",
    threads: int | None = None,
    marks: Any = None,
    tile: Any = None,
    metadata: dict[str, Any] | None = None,
    prior: str = "stop",
    check: bool = True,
    progress: Progress | None = None,
    limits: Limits | None = None,
) -> Info:
    """Compress an array, which may be larger than memory, to a path or a binary file.

    The options are those of `encode`. With `check`, the file is decoded and compared with the array
    before it takes its name, or before its first byte reaches a binary file.
    """

    def write(file: IO[bytes], folder: str | None) -> Info:
        encoder = Encoder(counts, model, effort, threads, marks, tile, metadata, prior, limits)
        with tempfile.SpooledTemporaryFile(SPOOL_BYTES, dir=folder) as spool:
            for chunk in encoder.draft(spool, progress, later_passes=check).chunks():
                file.write(chunk)
        file.flush()
        with opened(file, limits) as archive:
            if check:
                archive.check_shared()
                decode, compare = comparison(archive, encoder.given)
                for number, (box, values) in enumerate(
                    archive.each(lambda n: archive.checked(n, decode), threads)
                ):
                    compare(number, values)
                    encoder.meter.advance(math.prod(shape_of(box)))
            encoder.meter.finish()
            return describe(archive)

    if isinstance(target, str | os.PathLike):
        _refuse_own_input(target, counts)
        with atomic.output(target, overwrite) as path, path.open("x+b") as file:
            return write(file, str(path.parent))
    if isinstance(target, io.TextIOBase) or not hasattr(target, "write"):
        raise PmdlError(f"the target must be a path or a binary file, not {type(target).__name__}")
    with tempfile.SpooledTemporaryFile(SPOOL_BYTES) as whole:
        info = write(whole, None)
        whole.seek(0)
        _send(whole, target)
        return info


def _send(whole: IO[bytes], target: IO[bytes]) -> None:
    if not isinstance(target, io.RawIOBase):
        shutil.copyfileobj(whole, target)
        return
    buffered = io.BufferedWriter(target)  # A raw file may take only part of what it is given.
    try:
        shutil.copyfileobj(whole, buffered)
    finally:
        buffered.detach()


def _refuse_own_input(target: str | os.PathLike[str], counts: Any) -> None:
    for name in _files_behind(counts) if os.path.exists(target) else ():
        with contextlib.suppress(OSError):
            if isinstance(name, str | os.PathLike) and os.path.samefile(name, target):
                raise PmdlError(f"{target} is the file that the array is read from; choose another name")


def _files_behind(counts: Any) -> Iterator[object]:
    """A memmap and a Reader have a filename, and an h5py dataset's file has one."""
    yield getattr(getattr(counts, "file", counts), "filename", None)
    if isinstance(counts, np.ndarray) and counts.base is not None:  # It may be a view of a memmap.
        yield from _files_behind(counts.base)
    elif getattr(counts, "is_virtual", False) is True or isinstance(getattr(counts, "external", None), list):
        from poissoncodec.values.virtual import Sources  # Only an h5py dataset needs h5py.

        yield from Sources(counts).files
