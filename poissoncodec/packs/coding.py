"""Codes one file, or one series of like frames, and takes arrays only where they beat Zstandard."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import string
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zstandard

from poissoncodec.api.encode import encode
from poissoncodec.api.save import save
from poissoncodec.base.limits import Limits
from poissoncodec.base.threads import spread
from poissoncodec.errors import PmdlError
from poissoncodec.packs import blobs, spans, suggest
from poissoncodec.packs.blobs import Blob
from poissoncodec.packs.examine import Examined, chunks_of
from poissoncodec.packs.found import ChangedError, Found
from poissoncodec.packs.jobs import Means
from poissoncodec.packs.manifest import KEPT, Array, Kept, Member, Part
from poissoncodec.packs.stack import Stack

# What the ZIP and the manifest spend on one more array.
ARRAY_BYTES = 200
# The headers of like frames share a Zstandard frame. Damage to it loses them all, so they are few.
SHARING_FILES, SHARING_BYTES = 16, 1 << 18


class Coded(NamedTuple):
    """The members' arrays and kept frames are numbered within these lists. `reason` is why they were kept."""

    members: list[Member]
    arrays: list[tuple[Array, Blob]]
    frames: list[Blob]
    reason: str


class Coder(NamedTuple):
    best: bool
    limits: Limits
    scratch: Path

    def code(self, files: list[Examined], means: Means) -> Coded | list[Examined]:
        """A series coded, or its files again if they are better kept, each by itself."""
        coded = self._with_arrays(files, means)
        return coded or (files if files[1:] else self.keep(files[0], means))

    def _with_arrays(self, files: list[Examined], means: Means) -> Coded | None:
        count, arrays = len(files[0].arrays), {}
        for place in range(count):
            frames = [(file.input.path, file.arrays[place]) for file in files]
            with contextlib.closing(Stack(frames, read_ahead=means.threads != 1)) as stack:
                blob = self._encode(stack, means.share(place, count))
            if blob is None:
                continue
            # With one array, the comparison of the whole files below says the same.
            if count > 1 and not _exceeds(_stored_sizes(frames), blobs.size_of(blob) + ARRAY_BYTES):
                blobs.discard(blob)
                continue
            name = _name([file.input.name for file in files], frames[0][1].label)
            arrays[place] = Array(name, stack.shape, stack.dtype, blobs.size_of(blob)), blob
        if not arrays:
            return None
        members = [_member(file, list(arrays), at if files[1:] else None) for at, file in enumerate(files)]
        # Such a file's real data are kept, whatever small arrays lie beside them.
        coded = Coded([], list(arrays.values()), [], suggest.FILTERED * (files[0].reason == suggest.FILTERED))
        for group in _sharing(members, files):
            self._keep_rest(group, coded, means)
        made = [*coded.frames, *(blob for _, blob in coded.arrays)]
        listed = zstandard.compress(json.dumps([(each.parts, each.runs) for each in members]).encode())
        cost = sum(map(blobs.size_of, made)) + ARRAY_BYTES * len(arrays) + 2 * len(listed)
        if _exceeds(_kept_sizes(files, means), cost):
            return coded
        for blob in made:
            blobs.discard(blob)
        return None

    def keep(self, file: Examined, means: Means) -> Coded:
        """A file whole, through Zstandard."""
        given, digest = file.input, hashlib.sha256()

        def hashed(chunks: Iterable[memoryview]) -> Iterator[memoryview]:
            for chunk in chunks:
                digest.update(chunk)
                yield chunk

        with open(given.path, "rb") as handle:
            chunks = hashed(chunks_of(handle, given.size, means))
            frames = [self._compressed(chunks, given.size, means)] if given.size else []
            if handle.read(1):  # As the files of /proc do, which claim to be empty.
                raise ChangedError(given.path)
        kept, runs = Kept(0, 0, 0) if frames else None, spans.lay_out([], given.size) or ()
        member = dataclasses.replace(given.member(), sha256=digest.hexdigest(), kept=kept, runs=runs)
        lost = file.arrays and file.reason == suggest.NO_COUNTS
        return Coded([member], [], frames, suggest.NOT_SMALLER if lost else file.reason)

    def _compressed(self, chunks: Iterable[Any], size: int, means: Means) -> Blob:
        return blobs.compressed(chunks, size, self.best, means.threads, self.scratch)

    def _encode(self, stack: Stack, means: Means) -> Blob | None:
        effort = "best" if self.best else "default"
        options: dict[str, Any] = {"effort": effort, "threads": means.threads, "limits": self.limits}
        try:
            if np.prod(stack.shape) * stack.dtype.itemsize <= blobs.SMALL_BYTES:
                return encode(stack, tile=stack.tile, **options)
            # The whole pack is checked at the end.
            path = blobs.scratch_file(self.scratch)
            save(path, stack, tile=stack.tile, check=False, progress=means.progress, **options)
            return blobs.whole(path)
        except ChangedError:
            raise
        except PmdlError:  # Such as a fraction that the sample did not show.
            return None

    def _keep_rest(self, group: list[tuple[Member, str]], coded: Coded, means: Means) -> None:
        def chunks() -> Iterator[np.ndarray]:
            for member, path in group:
                with open(path, "rb") as file:
                    yield from spans.kept_bytes(file, member.runs)

        skip = 0
        for member, _ in group:
            size = member.shares()[KEPT]
            coded.members.append(
                dataclasses.replace(member, kept=Kept(len(coded.frames), 0, skip) if size else None)
            )
            skip += size
        if skip:
            coded.frames.append(self._compressed(chunks(), skip, means))


def _member(file: Examined, places: list[int], frame: int | None) -> Member:
    taken = [file.arrays[place] for place in places]
    parts = tuple(Part(found.label, number, frame, found.form) for number, found in enumerate(taken))
    runs = spans.lay_out(taken, file.input.size) or ()
    return dataclasses.replace(file.input.member(), sha256=file.sha256, parts=parts, runs=runs)


def _name(names: list[str], label: str) -> str:
    """A file's name, or a pattern for those of a series, and then the array's own label."""
    name = names[0]
    if names[1:]:
        start = _shared_start(names).rstrip(string.digits)
        end = _shared_start([each[len(start) :][::-1] for each in names])[::-1].lstrip(string.digits)
        name = f"{start}*{end}"
    return f"{name}:{label}" if label else name


def _shared_start(texts: list[str]) -> str:
    alike = itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in alike)


def _sharing(members: list[Member], files: list[Examined]) -> Iterator[list[tuple[Member, str]]]:
    group: list[tuple[Member, str]] = []
    size = 0
    for member, file in zip(members, files, strict=True):
        own = member.shares()[KEPT]
        if group and (len(group) == SHARING_FILES or size + own > SHARING_BYTES):
            yield group
            group, size = [], 0
        group.append((member, file.input.path))
        size += own
    yield group


def _exceeds(sizes: Iterator[int], cost: int) -> bool:
    """Whether Zstandard would take more than `cost`. The better we do, the less of it has to be run."""
    return any(total > cost for total in itertools.accumulate(sizes))


def _stored_sizes(frames: Sequence[tuple[str, Found]]) -> Iterator[int]:
    for path, found in frames:
        with open(path, "rb") as file:
            starts = range(0, found.size, spans.CHUNK_BYTES)
            chunks = (found.read_bytes(file, at, min(at + spans.CHUNK_BYTES, found.size)) for at in starts)
            yield from map(len, blobs.zstd_chunks(chunks, found.size, False, 1))


def _kept_sizes(files: list[Examined], means: Means) -> Iterator[int]:
    def sizes(file: Examined, threads: int | None) -> Iterator[int]:
        with open(file.input.path, "rb") as handle:
            chunks = chunks_of(handle, file.input.size, Means())
            yield from map(len, blobs.zstd_chunks(chunks, file.input.size, False, threads))

    if not files[1:]:
        return sizes(files[0], means.threads)
    return spread(lambda file: sum(sizes(file, 1)), files, len(files), means.threads)
