"""The images of a FITS file, and the vector columns of its binary tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from astropy.io import fits

from poissoncodec.packs.found import Column, Found
from poissoncodec.packs.manifest import BIASED, PLAIN
from poissoncodec.packs.suggest import COMPRESSED

# A shorter vector is a position or a pair of bounds, and not a spectrum.
LEAST_VECTOR = 4


def arrays(path: str) -> Iterator[Found | str]:
    with open(path, "rb") as file, fits.open(file, memmap=False, disable_image_compression=True) as hdus:
        names: set[str] = set()
        for number, hdu in enumerate(hdus):
            label = hdu.name if hdu.name and hdu.name not in names else f"{hdu.name},{number}".lstrip(",")
            names.add(hdu.name)
            header, at = hdu.header, hdu.fileinfo()["datLoc"]
            if header.get("ZIMAGE") or header.get("ZTABLE"):
                yield COMPRESSED
            elif isinstance(hdu, fits.BinTableHDU):
                yield from _columns(hdu, label, at)
            elif hdu.is_image and hdu.shape:
                bits = header["BITPIX"]
                stored = np.dtype(f">{'f' if bits < 0 else 'u' if bits == 8 else 'i'}{abs(bits) // 8}")
                dtype, form, note = _scaled(stored, header.get("BSCALE"), header.get("BZERO"))
                yield Found.at(at, label + note, hdu.shape, dtype, form)


def _columns(hdu: Any, label: str, at: int) -> Iterator[Found]:
    row, rows, record = hdu.header["NAXIS1"], hdu.header["NAXIS2"], hdu.columns.dtype
    for column in hdu.columns:
        field, start = record.fields[column.name][:2]
        if column.format.format in "BIJKED" and field.itemsize >= LEAST_VECTOR * field.base.itemsize:
            dtype, form, note = _scaled(field.base.newbyteorder(">"), column.bscale, column.bzero)
            name, shape = f"{label}/{column.name}{note}", (rows, *field.shape)
            yield Found(name, shape, dtype, ((at, rows * row),), form, Column(row, start, field.itemsize))


def _scaled(stored: np.dtype, scale: Any, zero: Any) -> tuple[np.dtype, str, str]:
    """The dtype and form of the cells, and a note for the label if they are not the physical values."""
    note = "" if scale in (None, 1) else " unscaled"
    if stored.kind == "i" and zero == 1 << 8 * stored.itemsize - 1:
        return np.dtype(f">u{stored.itemsize}"), BIASED, note
    return stored, PLAIN, " unscaled" if zero else note
