"""Every refusal is a PmdlError."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class PmdlError(ValueError):
    """The input cannot be encoded, or the file cannot be read."""


class TruncatedError(PmdlError):
    """The file ends too soon. `needed` is the least length, in bytes, that gets further."""

    def __init__(self, message: str, needed: int = 0) -> None:
        super().__init__(message)
        self.needed = needed


class CorruptError(PmdlError):
    """The file is damaged."""


class LimitError(PmdlError):
    """The input is past a stated limit."""


def within_memory(work: Callable[P, R]) -> Callable[P, R]:
    """Refuse work that outgrows the memory. A few bytes can claim a tile that takes gigabytes to unfold."""

    @functools.wraps(work)
    def guarded(*arguments: P.args, **options: P.kwargs) -> R:
        try:
            return work(*arguments, **options)
        except MemoryError:
            raise LimitError("there is not enough memory for an array or a tile of this size") from None

    return guarded
