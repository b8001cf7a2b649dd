"""FITS images and table columns, through astropy."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from poissoncodec.formats import headers, kinds, raw
from poissoncodec.formats.fits_reading import CARD, entries, lines, printable
from poissoncodec.formats.fits_wcs import follow

__all__ = ["entries", "follow", "holds", "write"]

RECORD = 2880  # Headers and data are padded to this many bytes.

# Cards that say how the bytes are laid out or scaled. The writer makes its own and restores none.
LAYOUT = re.compile(
    r"(SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|NEXTEND|GROUPS|[PG]COUNT|BZERO|BSCALE|BLANK|CHECKSUM|DATASUM|END"
    r"|TFIELDS|THEAP|(T(TYPE|FORM|UNIT|NULL|SCAL|ZERO|DISP|DIM|BCOL|[LD]MIN|[LD]MAX)|P(TYPE|SCAL|ZERO))\d+"
    r"|Z(IMAGE|TABLE|CMPTYPE|BITPIX|SIMPLE|TENSION|EXTEND|[PG]COUNT|HECKSUM|DATASUM|QUANTIZ|DITHER0|BLANK)"
    r"|Z(SCALE|ZERO)|Z(NAXIS|TILE|NAME|VAL)\d*)(?![\w-])",
    re.IGNORECASE,
)
WIDENED = {"bool": "uint8", "float16": "float32"}  # FITS lacks these, and the wider type holds every value.


def holds(shape: raw.Shape, dtype: np.dtype) -> bool:
    return bool(shape) and 0 not in shape and dtype.itemsize <= 8


def write(path: Path, shape: raw.Shape, dtype: np.dtype, blocks: raw.Blocks, header: dict[str, Any]) -> None:
    """An image that came from an extension goes back into one, below its primary header."""
    dtype = np.dtype(WIDENED.get(dtype.name, dtype.name))
    in_extension = "primary" in header
    layout = (fits.ImageHDU if in_extension else fits.PrimaryHDU)(np.zeros((1,) * len(shape), dtype)).header
    for axis, length in enumerate(reversed(shape), 1):
        layout[f"NAXIS{axis}"] = length
    if layout.get("BZERO"):  # Modulo 2**bits, subtracting this offset flips the top bit.
        offset = dtype.type(layout["BZERO"])
        blocks = ((box, block ^ offset) for box, block in blocks)
    with path.open("wb") as file:
        if in_extension:
            file.write(_header(fits.PrimaryHDU().header, headers.part(header, "primary", list)))
        file.write(_header(layout, headers.part(header, "header", list)))
        raw.place(file, file.tell(), shape, dtype.newbyteorder(">"), blocks)
        file.write(bytes(-file.seek(0, 2) % RECORD))


def _header(layout: Any, stored: list[Any]) -> bytes:
    """The layout's cards, then the stored ones."""
    cards = lines(layout.tostring(endcard=False, padding=False))
    kept = False
    for item in stored:
        line = printable(item)
        if not line.upper().startswith("CONTINUE"):  # A continuation shares the fate of its card.
            with kinds.quietly():
                keyword = fits.Card.fromstring(line).keyword  # This sees through HIERARCH.
            kept = not (LAYOUT.match(line[:8].strip()) or LAYOUT.fullmatch(keyword.split(".")[0].strip()))
        if kept:
            cards.append(line)
    text = "".join(line.ljust(CARD) for line in [*cards, "END"])
    return (text + " " * (-len(text) % RECORD)).encode("ascii")
