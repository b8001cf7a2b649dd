"""Tells a caller how far long work has come."""

from collections.abc import Callable

# Called with the cells done and the cells in all.
Progress = Callable[[int, int], object]


class Meter:
    """Shows work that passes over the cells several times as one steady pass."""

    def __init__(self, progress: Progress | None, cells: int, passes: int = 1) -> None:
        self._progress, self._cells, self._passes = progress, cells, passes
        self._done = 0

    def advance(self, cells: int) -> None:
        if self._progress:
            self._done += cells
            self._progress(min(self._done // self._passes, self._cells), self._cells)

    def finish(self) -> None:
        self.advance(self._cells * self._passes)
