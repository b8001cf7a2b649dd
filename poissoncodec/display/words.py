"""Facts about an array as short phrases, the same in messages, pictures and notebooks."""

import math
from collections.abc import Mapping
from typing import Any


def dimensions(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape)) or "scalar"


def regions(number: int) -> str:
    return f"{number:,} region{'' if number == 1 else 's'}"


def marks(cells: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} of {value}" for value, count in cells.items()) or "none"


def density(size: int, shape: tuple[int, ...]) -> str:
    cells = math.prod(shape)
    return f"{size:,} bytes" + (f", {8 * size / cells:.4g} bits a cell" if cells else "")


def stage(view: Any, between: str = ": ") -> str:
    """How far a preview has got."""
    used = f"{view.bytes_used:,} bytes{between}"
    if view.regions is not None:
        return used + regions(len(view.regions))
    return f"{used}level {view.level}, blocks of {dimensions(view.block or ())}"
