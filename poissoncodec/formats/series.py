"""Several files as one stack."""

import functools
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np

from poissoncodec.errors import PmdlError
from poissoncodec.formats import eiger
from poissoncodec.formats.choice import Source, describe
from poissoncodec.formats.kinds import shown
from poissoncodec.formats.lazy import fetch, joined
from poissoncodec.formats.raw import Box

# A hyphen is a minus sign only where it cannot join two words: tilt_-10, but not frame-10.
INTEGER = re.compile(r"((?:(?<![^\W_])-)?\d+)")
DECIMAL = re.compile(r"((?:(?<![^\W_])-)?\d+(?:\.\d+)?)")


def stack(given: list[Path], open_one: Callable[[Path], AbstractContextManager[Source]]) -> Source:
    """Only one file is open at a time, since a series can outnumber a process's file handles."""
    paths = by_number(given)
    sources = []
    for path in paths:
        with open_one(path) as source:
            shell = np.broadcast_to(np.zeros((), source.array.dtype), source.array.shape)
            sources.append(replace(source, array=shell))
    _refuse_repeats(paths, sources)
    first, is_run = sources[0], _is_run(paths, sources)
    frame = first.array.shape[is_run:]
    for path, source in zip(paths, sources, strict=True):
        found = source.array.shape[is_run:], source.array.dtype.name, source.name
        if found != (frame, first.array.dtype.name, first.name):
            this, that = (f"{shown(s.name)} {describe(s.array)}".strip() for s in (source, first))
            raise PmdlError(
                f"cannot stack the frames: {shown(path)} has {this}, but {shown(paths[0])} has {that}"
            )

    def read_part(number: int, box: Box) -> np.ndarray:
        with open_one(paths[number]) as part:
            return fetch(part.array, box if is_run else box[1:])

    lengths = [len(source.array) if is_run else 1 for source in sources]
    notes = list(dict.fromkeys(note for source in sources for note in source.notes))
    if paths != given:
        notes.append(
            f"stacked by number, from {paths[0]} to {paths[-1]}, though the names came in text order"
        )
    if is_run:
        notes.append(f"joined {len(paths):,} files along the frame axis")
        eiger.warn_of_gaps(paths)
    return Source(
        joined("the frames", lengths, frame, first.array.dtype, read_part),
        first.name,
        list(dict.fromkeys(other for source in sources for other in source.others)),
        {"frames": [{"file": shown(p.name), **s.metadata} for p, s in zip(paths, sources, strict=True)]},
        notes,
        sum(source.file_bytes for source in sources),
        frozenset(path for source in sources for path in source.linked),
    )


def _refuse_repeats(paths: list[Path], sources: list[Source]) -> None:
    """A wildcard matches a master and its data files too, which would give every frame twice."""
    given = {path.resolve(): path for path in paths}
    for path, source in zip(paths, sources, strict=True):
        if twice := [p for p in map(Path.resolve, source.linked) if p in given and given[p] != path]:
            raise PmdlError(
                f"{shown(path)} already reads its frames from {shown(given[min(twice)])}; "
                "give the master alone, or only its data files"
            )


def _is_run(paths: list[Path], sources: list[Source]) -> bool:
    """Whether these are HDF5 stacks that continue each other: an Eiger's, or any of unequal length."""
    if not all("hdf5" in source.metadata and source.array.ndim >= 3 for source in sources):
        return False
    own = sources[0].metadata["hdf5"]["attributes"].get(f"/{sources[0].name}", {})
    from_eiger = "image_nr_low" in own or all(eiger.DATA_FILE.fullmatch(path.name) for path in paths)
    return from_eiger or len({len(source.array) for source in sources}) > 1


def by_number(paths: list[Path]) -> list[Path]:
    """Where names that differ only in their numbers come as a shell sorts them, put them in numeric order."""
    families: dict[tuple[str, ...], list[int]] = {}
    for place, path in enumerate(paths):
        families.setdefault(pattern(path), []).append(place)
    ordered = list(paths)
    for places in families.values():
        names = [str(paths[place]) for place in places]
        if names in (sorted(names), sorted(names, key=_collated)):
            # As decimals, 3.1 and 3.10 would be one number.
            decimals = len({_numbers(DECIMAL, name) for name in names}) == len(set(names))
            names.sort(key=functools.partial(_numbers, DECIMAL if decimals else INTEGER))
            for place, name in zip(places, names, strict=True):
                ordered[place] = Path(name)
    return ordered


def pattern(path: Path | str) -> tuple[str, ...]:
    """What is left of a name without its numbers."""
    return tuple(DECIMAL.split(str(path))[::2])


def _numbers(form: re.Pattern[str], name: str) -> tuple[Decimal, ...]:
    return tuple(map(Decimal, form.findall(name)))


def _collated(name: str) -> str:
    """Most locales but C pass over punctuation, and so put frame10.npy before frame1.npy."""
    return re.sub(r"[\W_]", "", name).casefold()
