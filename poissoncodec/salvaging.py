"""Reads what can be trusted of a damaged file."""

import numpy as np

from poissoncodec.archive import Archive
from poissoncodec.container import tail
from poissoncodec.container.limits import Limits
from poissoncodec.container.source import Source
from poissoncodec.errors import CorruptError, LimitError, PmdlError, TruncatedError


def recover(source: Source, limits: Limits | None) -> tuple[Archive, list[str]]:
    """Open a file as far as it goes, and say what is wrong with it outside its tiles."""
    try:
        archive = Archive(source, limits)
        archive.layout.walk_whole()
        archive.totals  # noqa: B018
        archive.check_shared()
        return archive, []
    except LimitError:
        raise
    except PmdlError as error:
        damage = [str(error)]
    try:
        source.patches = tail.find(source)
    except PmdlError:
        source.patches = ()
    archive = Archive(source, limits)
    try:
        for _ in archive.layout.walk():
            pass
    except (CorruptError, TruncatedError):
        # Tiles whose pieces all lie in the layers before are still whole, as their checksums will show.
        if archive.geometry.top and not archive.layout.layers["counts"]:
            raise
    archive.totals  # noqa: B018  Without them no tile can be read.
    try:
        archive.metadata()
    except (CorruptError, TruncatedError):
        damage.append("the metadata is lost")
    return archive, damage


def values(archive: Archive, number: int) -> np.ndarray | None:
    """A tile's values, or None if they are lost."""
    try:
        return archive.values(number)
    except (CorruptError, TruncatedError):
        return None
