"""Spreads files over threads: small ones side by side, and large ones in turn with all the threads each."""

import itertools
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import NamedTuple, TypeVar

from poissoncodec.base.progress import Progress
from poissoncodec.base.threads import spread

Item = TypeVar("Item")
Result = TypeVar("Result")

# Tiny files go to a thread in batches of up to this many, or this many bytes.
BATCH_ITEMS, BATCH_BYTES = 64, 1 << 20


class Means(NamedTuple):
    """What the work on one item may use. `progress` hears how far the item has come, in any unit."""

    threads: int | None = 1
    progress: Progress = lambda done, total: None

    def share(self, number: int, count: int) -> "Means":
        """The means for one of `count` equal steps."""
        return Means(self.threads, lambda done, total: self.progress(number * total + done, count * total))


class Crew:
    """The threads of one call, and its progress in bytes over several passes through the files."""

    def __init__(self, threads: int | None, progress: Progress | None, total: int, passes: int = 1) -> None:
        self.threads, self._progress, self._total, self._passes = threads, progress, total, passes
        self._done = self._shown = 0

    def each(
        self,
        work: Callable[[Item, Means], Result],
        items: Iterable[Item],
        weigh: Callable[[Item], int],
        large: int,
    ) -> Generator[Result, None, None]:
        """What `work` makes of each item, in order. Only the caller's thread draws items or reports."""

        def small(batch: list[Item]) -> list[tuple[int, Result]]:
            return [(weigh(item), work(item, Means())) for item in batch]

        def alone(item: Item) -> list[tuple[int, Result]]:
            size = weigh(item)
            return [(size, work(item, Means(self.threads, lambda done, of: self._tell(size * done // of))))]

        for is_large, alike in itertools.groupby(items, lambda item: weigh(item) > large):
            if is_large:
                batches: Iterator[list[tuple[int, Result]]] = map(alone, alike)
            else:
                batches = spread(small, _batched(alike, weigh), sys.maxsize, self.threads)
            try:
                for size, result in itertools.chain.from_iterable(batches):
                    self._done += size
                    self._tell(0)
                    yield result
            finally:  # No thread is left at work on files that the caller is about to remove.
                getattr(batches, "close", bool)()

    def _tell(self, ahead: int) -> None:
        if self._progress:
            self._shown = max(self._shown, min((self._done + ahead) // self._passes, self._total))
            self._progress(self._shown, self._total)

    def finish(self) -> None:
        self._tell(self._total * self._passes)


def _batched(items: Iterable[Item], weigh: Callable[[Item], int]) -> Iterator[list[Item]]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += weigh(item)
        if size >= BATCH_BYTES or len(batch) == BATCH_ITEMS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
