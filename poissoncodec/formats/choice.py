"""Which of a file's arrays is the counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from poissoncodec.errors import PmdlError
from poissoncodec.formats import raw
from poissoncodec.formats.kinds import shown
from poissoncodec.formats.lazy import Lazy

SAMPLE_CELLS = 1 << 16  # Enough of a float array to tell whole numbers from measurements.
LISTED = 20  # A message stays readable with this many names.


@dataclass(frozen=True)
class Source:
    """The chosen array, its name in the file ("" if it has none), what was left out, and its header."""

    array: Any
    name: str
    others: list[str]
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Entry:
    """One thing in a file. `array` has shape, dtype and slicing, or is None for what is no array."""

    name: str
    array: Any = None
    metadata: Callable[[], dict[str, Any]] = dict
    aliases: list[str] = field(default_factory=list)
    declared: bool = False  # The format's own convention says that this is the measurement.
    auxiliary: bool = False  # The format says that it is not, so only --select takes it.
    refusal: str = ""  # Why it cannot be stored.


def choose(entries: Sequence[Entry], select: str | None, where: str) -> Source:
    """The selected entry, or else the only plausible one."""
    arrays = [entry for entry in entries if entry.array is not None or entry.refusal]
    if select is not None:
        found = [entry for entry in entries if entry.name == select] or [
            entry for entry in entries if _folded(select) in map(_folded, [entry.name, *entry.aliases])
        ]
        if not found:
            raise PmdlError(f"{where} has no array '{shown(select)}'; it has {_listing(arrays)}")
    else:
        found = [entry for entry in arrays if entry.declared]
        if not found:
            found = [entry for entry in arrays if not entry.auxiliary]
            found = found if len(found) == 1 else list(filter(_plausible, found))
    if len(found) > 1:
        raise PmdlError(f"{where} has several arrays; choose one with --select: {_listing(found)}")
    if not found:
        hint = f"; --select can take {_listing(arrays)}" if arrays else ""
        raise PmdlError(f"{where} has no array that looks like counts{hint}")
    (chosen,) = found
    if chosen.array is None:
        raise PmdlError(f"{where}: {chosen.refusal or shown(chosen.name) + ' is not an array of numbers'}")
    others = sorted((entry for entry in entries if entry is not chosen), key=lambda entry: -_cells(entry))
    return Source(chosen.array, chosen.name, [entry.name for entry in others], chosen.metadata())


def _plausible(entry: Entry) -> bool:
    """Whether it could be counts. What cannot be read could be, and must not lose to a mask beside it."""
    array = entry.array
    if array is None:
        return True
    if _cells(entry) < 2 or array.dtype.kind not in "biuf":
        return False
    if array.dtype.kind != "f":
        return True
    corner = tuple(slice(0, n) for n in raw.grown((1,) * len(array.shape), array.shape, SAMPLE_CELLS))
    sample = array.fetch(corner) if isinstance(array, Lazy) else array[corner]
    sample = sample[np.isfinite(sample)]
    return bool((sample == np.rint(sample)).all())


def _cells(entry: Entry) -> int:
    return 0 if entry.array is None else entry.array.size


def _folded(name: str) -> str:
    return name.strip("/ ").casefold()


def _listing(entries: Sequence[Entry]) -> str:
    names = [
        shown(entry.name or "one without a name")
        + ("" if entry.array is None else f" ({describe(entry.array)})")
        for entry in sorted(entries, key=lambda entry: -_cells(entry))[:LISTED]
    ]
    more = f" and {len(entries) - LISTED} more" if len(entries) > LISTED else ""
    return ", ".join(names) + more or "none"


def describe(array: Any) -> str:
    return f"{'x'.join(map(str, array.shape)) or 'scalar'} {array.dtype.name}"
