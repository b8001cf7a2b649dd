"""Which of a file's arrays is the counts."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from poissoncodec.errors import PmdlError
from poissoncodec.formats import raw
from poissoncodec.formats.kinds import shown
from poissoncodec.formats.lazy import fetch
from poissoncodec.formats.sparse import Sparse

SAMPLE_CELLS = 1 << 16  # Enough of a float array to tell whole numbers from measurements.
LISTED = 20  # A message stays readable with this many names.
EXPOSURE = re.compile(r"(exposure|expo?|live|count)[ _]?(time|map)|exposures?", re.IGNORECASE)
COUNTS = re.compile(r"counts?|cts?", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """The chosen array, its name in the file ("" if it has none), what was left out, and its header."""

    array: Any
    name: str
    others: list[str]
    metadata: dict[str, Any]
    notes: list[str] = field(default_factory=list)  # What the user should hear about how it was read.
    file_bytes: int = 0  # The size of all the files that it is read from.
    linked: frozenset[Path] = frozenset()  # Those of them that were not named, but reached through links.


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
    parts: list[str] = field(default_factory=list)  # The entries that it is put together from.
    listed_as: str = ""  # Its name when it is left out, if it shares one with others.
    notes: list[str] = field(default_factory=list)
    # Run for the chosen entry alone: refuses what is missing or damaged, and gives the other files it needs.
    account: Callable[[], Iterable[Path]] = tuple


Chooser = Callable[[Sequence[Entry], str | None, str], Source]


def unread(what: str) -> Entry:
    """Part of a file that its header does not explain. It may be counts, so only --select passes it by."""
    refusal = f"its header does not account for {what}; `poissoncodec pack` keeps the whole file"
    return Entry(what, declared=True, refusal=refusal)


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
        if broken := [entry for entry in found if entry.refusal]:
            rest = [entry for entry in arrays if entry.array is not None]
            hint = f"; --select can take {_listing(rest)}" if rest else ""
            raise PmdlError(f"{where}: {broken[0].refusal}{hint}")
        if not found:
            found = [entry for entry in arrays if not entry.auxiliary]
            found = found if len(found) == 1 else list(filter(_plausible, found))
    if len(found) > 1:
        fault = next((f"; {entry.refusal}" for entry in found if entry.refusal), "")
        raise PmdlError(f"{where} has several arrays; choose one with --select: {_listing(found)}{fault}")
    if not found:
        hint = f"; --select can take {_listing(arrays)}" if arrays else ""
        raise PmdlError(f"{where} has no array that looks like counts{hint}")
    (chosen,) = found
    if chosen.array is None:
        raise PmdlError(f"{where}: {chosen.refusal or shown(chosen.name) + ' is not an array of numbers'}")
    linked = frozenset(chosen.account())
    file_bytes = sum(path.stat().st_size for path in linked)
    others = [e for e in entries if e is not chosen and not e.parts and e.name not in chosen.parts]
    others = [entry for entry in others if not entry.listed_as or entry.listed_as != chosen.name]
    listed = (entry.listed_as or entry.name for entry in sorted(others, key=lambda entry: -_cells(entry)))
    names = list(dict.fromkeys(listed))
    return Source(chosen.array, chosen.name, names, chosen.metadata(), chosen.notes, file_bytes, linked)


def choose_exposure(entries: Sequence[Entry], select: str | None, where: str) -> Source:
    """The selected entry, or the one called exposure, or the only array unless it is called counts."""
    if select is None:
        arrays = [entry for entry in entries if entry.array is not None or entry.refusal]
        found = [entry for entry in arrays if EXPOSURE.fullmatch(_last_word(entry))]
        found = found or [entry for entry in arrays if not entry.auxiliary or "/" in entry.name]
        if len(found) != 1 or COUNTS.fullmatch(_last_word(found[0])):
            raise PmdlError(
                f"cannot tell the exposure in {where}; name it with --exposure-select: {_listing(arrays)}"
            )
        select = found[0].name
    return choose(entries, select, where)


def _last_word(entry: Entry) -> str:
    """A name without its group or table, and without a unit in brackets."""
    return re.split(r"[(\[]", entry.name)[0].rpartition("/")[2].strip()


def _plausible(entry: Entry) -> bool:
    """Whether it could be counts. What cannot be read could be, and must not lose to a mask beside it."""
    array = entry.array
    if array is None:
        return True
    if _cells(entry) < 2 or array.dtype.kind not in "biuf":
        return False
    if array.dtype.kind != "f":
        return True
    if isinstance(array, Sparse) and array.stored is not None:
        array = array.stored
    corner = tuple(slice(0, n) for n in raw.grown((1,) * len(array.shape), array.shape, SAMPLE_CELLS))
    try:
        sample = fetch(array, corner)
    except PmdlError:
        return True
    sample = sample[np.isfinite(sample)]
    return bool((sample == np.rint(sample)).all())


def _cells(entry: Entry) -> int:
    return 0 if entry.array is None else entry.array.size


def _folded(name: str) -> str:
    return name.strip("/ ").casefold()


def _listing(entries: Sequence[Entry]) -> str:
    names = [
        shown(entry.name or next(iter(entry.aliases), "one without a name"))
        + ("" if entry.array is None else f" ({describe(entry.array)})")
        for entry in sorted(entries, key=lambda entry: -_cells(entry))[:LISTED]
    ]
    more = f" and {len(entries) - LISTED} more" if len(entries) > LISTED else ""
    return ", ".join(names) + more or "none"


def describe(array: Any) -> str:
    return f"{'x'.join(map(str, array.shape)) or 'scalar'} {array.dtype.name}"
