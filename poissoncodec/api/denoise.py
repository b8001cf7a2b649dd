"""The best estimate of the intensity: the average over parses."""

import os
from typing import Any

import numpy as np

from poissoncodec.api.exposure import weights_of
from poissoncodec.api.read import decode_archive
from poissoncodec.base.limits import DEFAULT_LIMITS, Limits
from poissoncodec.base.progress import Progress
from poissoncodec.errors import PmdlError, within_memory
from poissoncodec.models import averaged
from poissoncodec.tiles.archive import opened
from poissoncodec.values import dtypes
from poissoncodec.values.given import Given
from poissoncodec.values.survey import survey

EXTREME = 1e60  # The estimate squares rates and exposures, which must not overflow.


@within_memory
def denoise(
    source: Any,
    exposure: Any = None,
    marks: Any = None,
    *,
    threads: int | None = None,
    limits: Limits | None = None,
    progress: Progress | None = None,
) -> np.ndarray:
    """Estimate the intensity behind an array of counts, or a .pmdl file (bytes, a path or a binary file).

    The result is float64, of the same shape, and keeps the total count. `exposure` must broadcast to that
    shape, and the intensity is then per unit of it. Marks and cells without exposure are NaN.
    """
    limits = limits or DEFAULT_LIMITS
    if isinstance(source, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(source, "seekable"):
        with opened(source, limits) as archive:
            header = archive.header
            _require_room(archive.geometry.cells, limits)
            if marks is None:
                header.require_counts("intensity")
                marks = dtypes.values(list(header.marks), header.dtype)
            source = decode_archive(archive, threads)
    given = Given(source)
    limits.require("axes", len(given.shape))
    _require_room(given.cells, limits)
    values = survey(given, marks, threads).wary
    if values is None:
        raise PmdlError("these values are not counts, so they have no intensity")
    if not given.cells:
        return np.zeros(given.shape)

    box = tuple(slice(0, side) for side in given.shape or (1,))
    counts, mask = values.separate(np.ascontiguousarray(given.read(box)))
    weights = live = mask.live if mask else None
    if exposure is not None:
        weights = weights_of(exposure, given.shape, counts, live)
        if weights.max() > EXTREME or weights.min(initial=1, where=weights > 0) < 1 / EXTREME:
            raise PmdlError(f"the exposure must be 0, or {1 / EXTREME:g} to {EXTREME:g}; change its unit")
    rates = averaged.intensity(counts, weights, threads, progress)
    rates *= values.divisor
    return rates.reshape(given.shape)


def _require_room(cells: int, limits: Limits) -> None:
    limits.require("decoded_bytes", cells * np.dtype(np.float64).itemsize)
