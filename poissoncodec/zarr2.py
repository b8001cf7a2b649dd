"""The numcodecs codec, which Zarr format 2 takes as its compressor."""

from typing import Any

import numpy as np
from numcodecs.abc import Codec
from numcodecs.compat import ensure_bytes, ensure_ndarray, ndarray_copy

import poissoncodec as pc


class PoissonCodec(Codec):
    """Stores each chunk as one .pmdl file. The options are those of `poissoncodec.encode`."""

    codec_id = "poissoncodec"

    def __init__(self, model: str = "auto", effort: str = "default", marks: list[int] | None = None) -> None:
        self.model = model
        self.effort = effort
        self.marks = None if marks is None else np.asarray(marks).tolist()

    def encode(self, buf: Any) -> bytes:
        counts = ensure_ndarray(buf)
        # A codec must give back the same memory, and Zarr reshapes that by its own `order`.
        if counts.flags.f_contiguous and not counts.flags.c_contiguous:
            counts = counts.T
        return pc.encode(counts, self.model, self.effort, threads=1, marks=self.marks)

    def decode(self, buf: Any, out: Any = None) -> Any:
        return ndarray_copy(np.ascontiguousarray(pc.decode(ensure_bytes(buf), threads=1)).reshape(-1), out)
