"""The values of FITS images and columns. astropy's own scaling misses nulls and rounds large integers."""

from typing import Any, NamedTuple

import numpy as np
from astropy.io import fits

from poissoncodec.errors import PmdlError
from poissoncodec.formats import raw
from poissoncodec.formats.kinds import shown
from poissoncodec.formats.lazy import Lazy

STORED = {8: "u1", 16: "i2", 32: "i4", 64: "i8", -32: "f4", -64: "f8"}  # By BITPIX.
BATCH_ROWS = 1 << 18  # A longer column is converted as it is read, since an event list can outgrow memory.


class Scaling(NamedTuple):
    """A value is `zero + scale * stored`, or NaN where `stored` is `null`."""

    scale: float
    zero: float
    null: int | None

    def flipped(self, stored: np.dtype) -> np.dtype | None:
        """The integers of the other signedness, if the offset is the one that stands for them."""
        half = 1 << (8 * stored.itemsize - 1)
        if self.scale == 1 and (stored.kind, self.zero) in (("i", half), ("u", -half)):
            return np.dtype(f"{'u' if stored.kind == 'i' else 'i'}{stored.itemsize}")
        return None

    def nulls(self, stored: np.ndarray) -> np.ndarray:
        null, limits = self.null, np.iinfo(stored.dtype)
        if null is not None and not limits.min <= null <= limits.max:
            null -= int(self.zero)  # Some programs give the null of unsigned integers after the offset.
        return stored == null

    def apply(self, stored: np.ndarray, floats: str, name: str) -> np.ndarray:
        values = stored
        if (other := self.flipped(stored.dtype)) is not None:
            values = stored.astype(other) ^ other.type(self.zero)
        if self.null is None and (other is not None or self[:2] == (1, 0)):
            return values
        scaled = values.astype(float) if other is not None else stored.astype(float) * self.scale + self.zero
        if stored.dtype.kind != "f":
            nulls = self.nulls(stored)
            exact = 2.0 ** (np.finfo(floats).nmant + 1)
            if (~nulls & ((np.abs(scaled) >= exact) | (np.abs(values.astype(float)) >= 2.0**53))).any():
                raise PmdlError(f"scaling or nulls make {shown(name)} {np.dtype(floats)}, which rounds it")
            scaled[nulls] = np.nan
        return scaled.astype(floats, copy=False)


def image(hdu: Any, name: str) -> Any:
    header = hdu.header
    stored = np.dtype(STORED[header["BITPIX"]])
    blank = header.get("BLANK") if stored.kind != "f" else None
    scaling = Scaling(header.get("BSCALE", 1), header.get("BZERO", 0), _integer(blank))
    compressed = isinstance(hdu, fits.CompImageHDU)
    if (scaling == (1, 0, None) and not compressed) or 0 in hdu.shape:
        return hdu.data
    small = stored.itemsize <= 2 and abs(scaling.zero) + abs(scaling.scale) * 2**16 < 2**24
    floats = "f4" if small or stored == "f4" else "f8"

    def read(box: raw.Box) -> np.ndarray:
        return scaling.apply((hdu.section if compressed else hdu.data)[box], floats, name)

    dtype = scaling.apply(np.zeros(0, stored), floats, name).dtype
    return Lazy(name, hdu.shape, dtype, read, tuple(map(int, hdu.tile_shape)) if compressed else None)


def column(hdu: Any, number: int, name: str) -> Any:
    """None for text, and for rows of varying length. A column becomes floats only if a null occurs in it."""
    described = hdu.columns[number]
    stored = hdu.data.view(np.ndarray)[described.name]
    letter = described.format.format
    if isinstance(hdu, fits.TableHDU):
        return None if letter == "A" else _text_column(stored, described, letter == "I")
    if letter == "L":
        return (
            np.where(stored == 0, np.nan, stored == ord("T")) if (stored == 0).any() else stored == ord("T")
        )
    if letter == "X":
        return _bit_column(stored, described.format.repeat, name)
    if letter not in "BIJKED":
        return None
    scaling = Scaling(described.bscale or 1, described.bzero or 0, _integer(described.null))
    batches = (stored[first : first + BATCH_ROWS] for first in range(0, len(stored), BATCH_ROWS))
    if stored.dtype.kind == "f" or scaling.null is None or not any(scaling.nulls(b).any() for b in batches):
        scaling = scaling._replace(null=None)
    if len(stored) <= BATCH_ROWS or scaling == (1, 0, None):
        return scaling.apply(stored, "f8", name)
    dtype = scaling.apply(stored[:0], "f8", name).dtype
    return Lazy(name, stored.shape, dtype, lambda box: scaling.apply(stored[box], "f8", name))


def _bit_column(stored: np.ndarray, bits: int, name: str) -> Lazy:
    def read(box: raw.Box) -> np.ndarray:
        return np.unpackbits(stored[box[0]].reshape(-1, -(-bits // 8)), axis=1)[:, box[1]]

    return Lazy(name, (len(stored), bits), bool, read)


def _text_column(stored: np.ndarray, described: Any, whole: bool) -> np.ndarray:
    """A column of an ASCII table. A blank field holds no measurement, so it is a null too."""
    words = np.char.strip(stored)
    nulls = (words == b"") | (words == str(described.null).strip().encode())
    words = np.char.replace(np.where(nulls, b"0", words), b"D", b"E")
    values = Scaling(described.bscale or 1, described.bzero or 0, None).apply(
        words.astype("i8" if whole else "f8"), "f8", described.name
    )
    if not nulls.any():
        return values
    if whole and (np.abs(values) >= 2**53).any():
        raise PmdlError("a column has both nulls and numbers past 2**53, which no dtype holds together")
    return np.where(nulls, np.nan, values)


def _integer(card: Any) -> int | None:
    return int(card) if isinstance(card, int | float) and card % 1 == 0 else None
