"""Lays a file out as runs of spans, takes its kept bytes out, and puts it together again."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import numpy as np

from poissoncodec.errors import CorruptError
from poissoncodec.packs.found import Found, read_exactly
from poissoncodec.packs.manifest import KEPT, Run

CHUNK_BYTES = 1 << 22


def lay_out(arrays: Sequence[Found], size: int) -> tuple[Run, ...] | None:
    """The runs of a file that holds these arrays, or None if they overlap or reach past its end."""
    regions: dict[tuple[int, int, int], list[tuple[int, int, int]]] = {}
    for source, found in enumerate(arrays, 1):
        for at, length in found.extents:
            row, start, width = found.column or (length, 0, length)
            regions.setdefault((at, length // row, row), []).append((start, width, source))
    runs: list[Run] = []
    plain: list[tuple[int, int]] = []
    end = 0
    for (at, repeat, row), fields in sorted(regions.items()):
        spans, used = [], 0
        for start, width, source in sorted(fields):
            spans += [(KEPT, start - used), (source, width)]
            used = start + width
        spans.append((KEPT, row - used))
        plain.append((KEPT, at - end))
        end = at + repeat * row
        if repeat == 1:
            plain += spans
        else:
            runs += [Run(1, tuple(plain)), Run(repeat, tuple(spans))]
            plain = []
    runs.append(Run(1, (*plain, (KEPT, size - end))))
    if any(length < 0 for run in runs for _, length in run.spans):
        return None
    trimmed = (Run(repeat, tuple(span for span in spans if span[1])) for repeat, spans in runs)
    return tuple(run for run in trimmed if run.spans)


def _batches(run: Run) -> Iterator[int]:
    """The numbers of rows that are handled at a time."""
    step = max(CHUNK_BYTES // sum(size for _, size in run.spans), 1)
    return (min(step, run.repeat - done) for done in range(0, run.repeat, step))


def kept_bytes(file: IO[bytes], runs: Iterable[Run]) -> Iterator[np.ndarray]:
    """The bytes of a file that belong to no array. Those of arrays are skipped where they can be."""
    at = 0
    for run in runs:
        if run.repeat > 1:
            is_kept = np.repeat([source == KEPT for source, _ in run.spans], [size for _, size in run.spans])
            for rows in _batches(run):
                yield read_exactly(file, at, rows * is_kept.size).reshape(rows, -1)[:, is_kept].ravel()
                at += rows * is_kept.size
            continue
        for source, size in run.spans:
            for done in range(0, size if source == KEPT else 0, CHUNK_BYTES):
                yield read_exactly(file, at + done, min(CHUNK_BYTES, size - done))
            at += size


class Stream:
    """Hands out exactly `size` bytes of a source, which is not started before the first is needed."""

    def __init__(self, chunks: Iterator[Any], size: int) -> None:
        self._chunks, self._left, self._held = chunks, size, memoryview(b"")

    def take(self, size: int) -> Iterator[memoryview]:
        self._left -= size
        while size:
            if not self._held:
                if (chunk := next(self._chunks, None)) is None:
                    raise CorruptError("a source of its bytes ends too soon")
                self._held = memoryview(chunk)
            given, self._held = self._held[:size], self._held[size:]
            size -= len(given)
            yield given
        if not self._left:
            if self._held or next(self._chunks, None) is not None:
                raise CorruptError("a source of its bytes is too long")
            self._held = memoryview(b"")


def joined(runs: Iterable[Run], sources: Sequence[Stream]) -> Iterator[memoryview]:
    """The bytes of a file."""
    for run in runs:
        if run.repeat == 1:
            for source, size in run.spans:
                yield from sources[source].take(size)
            continue
        widths: Counter[int] = Counter()
        places = []  # Where each span lies in its source's share of a row.
        for source, size in run.spans:
            places.append((source, slice(widths[source], widths[source] + size)))
            widths[source] += size
        for rows in _batches(run):
            taken = {source: b"".join(sources[source].take(rows * width)) for source, width in widths.items()}
            tables = {
                source: np.frombuffer(data, np.uint8).reshape(rows, -1) for source, data in taken.items()
            }
            yield np.hstack([tables[source][:, place] for source, place in places]).ravel().data
