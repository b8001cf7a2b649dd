"""How much a file may claim before it is refused."""

import math
from dataclasses import dataclass

import numpy as np

from poissoncodec.errors import LimitError


@dataclass(frozen=True)
class Limits:
    """Pass one as `limits=` to raise or lower any of these."""

    # Measured data has about six; NumPy allows 64.
    axes: int = 32
    # A trillion cells: terabytes, decoded.
    cells: int = 1 << 40
    # A tile is decoded whole. This is twice the largest that the encoder picks by itself.
    tile_cells: int = 1 << 26
    # The indexes are held in memory. This many default tiles hold more than `cells`.
    tiles: int = 1 << 20
    # JSON text, decompressed. Thousands of FITS headers fit.
    metadata_bytes: int = 1 << 26
    # Any one array returned in memory. Streaming a file tile by tile is not bound by it.
    decoded_bytes: int = 1 << 34
    # A preview stops at this many blocks unless a level is asked for: 256 MiB of sums.
    preview_blocks: int = 1 << 25
    # The files, folders and links of a pack, all of which are listed in memory.
    members: int = 1 << 21
    # A pack's manifest as JSON text. A member takes about 250 bytes.
    manifest_bytes: int = 1 << 29
    # The files of a pack together: 16 TiB.
    unpacked_bytes: int = 1 << 44

    def require(self, name: str, amount: int) -> None:
        """Refuse an amount above the limit called `name`."""
        limit = getattr(self, name)
        if amount > limit:
            raise LimitError(f"{amount:,} is past the limit {name}={limit:,}; raise it to go on")

    def zeros(self, shape: tuple[int, ...], dtype: np.dtype | type) -> np.ndarray:
        """Allocate a result whose size comes from a file."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        self.require("decoded_bytes", size)
        try:
            return np.zeros(shape, dtype)
        except MemoryError:
            raise LimitError(f"there is no memory for {size:,} bytes; read the array in parts") from None


DEFAULT_LIMITS = Limits()
