"""The first look at each file: which of the arrays suggested in it are worth coding."""

import hashlib
import os
import posixpath
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np

from poissoncodec.packs import spans, suggest
from poissoncodec.packs.found import Found
from poissoncodec.packs.inputs import Input
from poissoncodec.packs.jobs import Crew, Means

# Hashing is for one thread, so only files that would hold up Ctrl-C take their turn alone.
LARGE_BYTES = 1 << 28
SAMPLE_CELLS = 1 << 14
# As the encoder sees it, more negative values than this are measurements and not a detector's marks.
MAX_NEGATIVES = 4
# A longer series begins another stack, which keeps each within the default limits.
STACK_FRAMES, STACK_CELLS = 1 << 17, 1 << 39


class Examined(NamedTuple):
    """Files of the same `likeness` are frames of one series. A file without arrays is hashed later."""

    input: Input
    arrays: list[Found]
    reason: str
    likeness: tuple[object, ...] = ()
    sha256: str = ""


def series(files: Iterable[Input], crew: Crew) -> list[list[Examined]]:
    """The files, with like frames in a folder together and each other file alone."""
    suggested = (Examined(each, *suggest.suggest(each.path, each.name)) for each in files)
    every: list[list[Examined]] = []
    growing: dict[tuple[object, ...], list[Examined]] = {}
    for file in crew.each(_examine, suggested, lambda file: file.input.size, LARGE_BYTES):
        alike = growing.get(file.likeness, []) if file.likeness else []
        if not alike or len(alike) >= min(STACK_FRAMES, STACK_CELLS // file.input.size):
            every.append(alike := [])
            growing[file.likeness] = alike
        alike.append(file)
    return every


def _examine(file: Examined, means: Means) -> Examined:
    if not file.arrays:
        return file
    given, arrays, traits, reason = file.input, [], [], file.reason
    with open(given.path, "rb") as handle:
        for found in file.arrays:
            if (sample := _sample(handle, found, given.size)) is None:
                reason = suggest.DAMAGED
            elif _whole(sample):
                arrays.append(found)
                is_counts = np.unique(sample[sample < 0]).size <= MAX_NEGATIVES
                traits.append((found.label, found.shape, found.dtype.str, found.form, is_counts))
        if arrays and spans.lay_out(arrays, given.size) is None:
            arrays, reason = [], suggest.DAMAGED
        if not arrays:
            return Examined(given, [], reason)
        digest = hashlib.sha256()
        for chunk in chunks_of(handle, given.size, means):
            digest.update(chunk)
    are_frames = all(sum(side > 1 for side in found.shape) <= 2 for found in arrays)
    likeness = (posixpath.dirname(given.name), os.path.splitext(given.name)[1].lower(), *traits)
    return Examined(given, arrays, reason, likeness if are_frames else (), digest.hexdigest())


def chunks_of(file: IO[bytes], size: int, means: Means) -> Iterator[memoryview]:
    done = 0
    for chunk in spans.kept_bytes(file, spans.lay_out([], size) or ()):
        yield chunk.data
        means.progress(done := done + chunk.size, size)


def _sample(file: IO[bytes], found: Found, size: int) -> np.ndarray | None:
    """Cells from the middle of the array, or None if its bytes are not all there and in their form."""
    if found.extents[0][0] < 0 or sum(found.extents[-1]) > size:
        return None
    count = min(found.cells, SAMPLE_CELLS)
    return found.read_cells(file, (found.cells - count) // 2, count)


def _whole(sample: np.ndarray) -> bool:
    with np.errstate(invalid="ignore"):
        return sample.dtype.kind != "f" or not (np.floor(sample) < sample).any()
