"""The exposure that weighs each cell of a parse or an estimate."""

import math
from typing import Any

import numpy as np

from poissoncodec.base.geometry import Shape
from poissoncodec.errors import PmdlError


def weights_of(exposure: Any, shape: Shape, counts: np.ndarray, live: np.ndarray | None) -> np.ndarray:
    """Each cell's exposure, checked, and zero at marks."""
    try:
        if np.ma.is_masked(exposure) or np.asarray(exposure).dtype.kind not in "biuf":
            raise ValueError
        spread = np.broadcast_to(np.asarray(exposure, np.float64), shape).reshape(counts.shape)
    except ValueError:
        raise PmdlError(
            f"exposure must be real numbers, unmasked, that broadcast to the shape {shape}"
        ) from None
    weights = spread if live is None else np.where(live, spread, 0.0)
    for wrong, why in (
        (~((weights >= 0) & (weights < math.inf)), "it must be finite and not negative"),
        ((weights == 0) & (counts > 0), "the cell has counts"),
    ):
        if wrong.any():
            cell = np.unravel_index(wrong.argmax(), wrong.shape)
            raise PmdlError(f"the exposure of cell {list(map(int, cell))} is {weights[cell]}, but {why}")
    return weights
