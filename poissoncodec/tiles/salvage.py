"""Reads what can be trusted of a damaged file."""

import contextlib

import numpy as np

from poissoncodec.base.limits import Limits
from poissoncodec.container import tail
from poissoncodec.container.source import Source
from poissoncodec.errors import CorruptError, LimitError, PmdlError, TruncatedError
from poissoncodec.tiles.archive import Archive


def recover(source: Source, limits: Limits | None) -> tuple[Archive, list[str]]:
    """Open a file as far as it goes, and say what is wrong with it outside its tiles."""
    damage = []
    try:
        archive = _front(source, limits)
    except LimitError:
        raise
    except PmdlError as error:
        damage.append(str(error))
        with contextlib.suppress(PmdlError):
            source.patches = tail.find(source)
        archive = _remains(source, limits)
    for check in (archive.metadata, archive.layout.check_length, archive.layout.check_tail):
        try:
            check()
        except (CorruptError, TruncatedError) as error:
            if check == archive.metadata or not damage:
                damage.append(str(error))
    return archive, list(dict.fromkeys(damage))


def _front(source: Source, limits: Limits | None) -> Archive:
    """Open a file in which all that several tiles depend on is sound."""
    archive = Archive(source, limits)
    for kind, layer in archive.layout.walk():
        for span in layer.shared[1:]:
            archive.layout.piece(span, f"a shared {kind} piece")
    archive.totals()
    archive.metadata()
    return archive


def _remains(source: Source, limits: Limits | None) -> Archive:
    archive = Archive(source, limits)
    # Tiles whose pieces all lie before a lost index are still whole, as their checksums will show.
    with contextlib.suppress(CorruptError, TruncatedError):
        for _ in archive.layout.walk():
            pass
    if archive.geometry.top and not archive.layout.layers["counts"]:
        raise CorruptError("nothing can be salvaged: the first index is lost, and the file has no spare")
    archive.totals()
    return archive


def values(archive: Archive, number: int) -> np.ndarray | None:
    """A tile's values, or None if they are lost."""
    try:
        return archive.values(number)
    except (CorruptError, TruncatedError):
        return None
