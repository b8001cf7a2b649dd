"""FITS images and table columns, through astropy. Values are those that astropy gives."""

import functools
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from poissoncodec.errors import PmdlError
from poissoncodec.formats import headers, kinds, raw
from poissoncodec.formats.choice import Entry
from poissoncodec.formats.lazy import Lazy

CARD = 80  # Characters in a header card.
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


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    hdus = stack.enter_context(fits.open(path, lazy_load_hdus=False))
    last = hdus[-1].fileinfo()
    if path.stat().st_size <= last["datLoc"] + last["datSpan"] - RECORD:
        raise PmdlError(f"{kinds.shown(path.name)} is cut short: it ends before its last HDU does")
    names = [hdu.name for hdu in hdus]
    found = []
    for number, hdu in enumerate(hdus):
        versioned = f"{hdu.name},{hdu.ver}"
        name = str(number) if not hdu.name else hdu.name if names.count(hdu.name) == 1 else versioned
        aliases = [str(number), hdu.name, versioned]
        if hdu.is_image and hdu.shape:
            image = _image(hdu, name)
            found.append(Entry(name, image, functools.partial(_metadata, hdus, number, image), aliases))
        elif isinstance(hdu, fits.BinTableHDU | fits.TableHDU) and not hdu.is_image:
            found += _table(hdus, number, name, aliases)
        elif number or hdu.size:
            found.append(Entry(name))
    return found


def _image(hdu: Any, name: str) -> Any:
    header = hdu.header
    scaled = header.get("BZERO", 0) != 0 or header.get("BSCALE", 1) != 1 or "BLANK" in header
    compressed = isinstance(hdu, fits.CompImageHDU)
    if not (scaled or compressed) or 0 in hdu.shape:
        return hdu.data
    dtype = np.asarray(hdu.section[(slice(0, 1),) * len(hdu.shape)]).dtype
    from_integers = header["BITPIX"] > 0 and dtype.kind == "f"

    def read(box: raw.Box) -> np.ndarray:
        # A plain section is read row by row unless it is contiguous, so take whole rows.
        block = hdu.section[box] if compressed else hdu.section[box[0]][(slice(None), *box[1:])]
        if from_integers and (np.abs(block) >= 2.0 ** (np.finfo(dtype).nmant + 1)).any():
            raise PmdlError(f"BZERO, BSCALE or BLANK makes {kinds.shown(name)} {dtype.name}, which rounds it")
        return block

    chunks = tuple(map(int, hdu.tile_shape)) if compressed else (1, *hdu.shape[1:])
    return Lazy(name, hdu.shape, dtype, read, chunks)


def _table(hdus: Any, number: int, name: str, aliases: list[str]) -> list[Entry]:
    """The table's columns. Only one that is called counts, or measured in them, is taken unasked."""
    hdu = hdus[number]
    events = {hdu.name, str(hdu.header.get("HDUCLAS1")).upper()} & {"EVENTS", "EVENT", "STDEVT"}
    advice = f"{kinds.shown(name)} is an event list, one row a photon; bin it first (numpy.histogramdd)"
    found = [Entry(name, aliases=aliases, refusal=advice)] if events else []
    for column in hdu.columns:
        values = hdu.data[column.name]
        array = np.asarray(values) if values.dtype.kind in "biuf" else None
        counts = {column.name.lower(), str(column.unit).lower()} & {"count", "counts", "ct", "cts"}
        found.append(
            Entry(
                f"{name}/{column.name}",
                array,
                functools.partial(_metadata, hdus, number, array, column=column.name),
                [column.name, *(f"{alias}/{column.name}" for alias in aliases), *aliases * bool(counts)],
                auxiliary=bool(events) or not counts,
            )
        )
    return found


def _metadata(hdus: Any, number: int, array: Any, **more: str) -> dict[str, Any]:
    own = {"shape": list(array.shape), **more, "header": _lines(hdus[number].header)}
    return {"fits": own | ({"primary": _lines(hdus[0].header)} if number else {})}


def _lines(header: Any) -> list[str]:
    text = header.tostring(endcard=False, padding=False)
    return [text[start : start + CARD].rstrip() for start in range(0, len(text), CARD)]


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
    """The layout's cards, then the stored ones. A stored line is one printable card, whatever it holds."""
    lines = _lines(layout)
    kept = False
    for item in stored:
        line = re.sub(r"[^ -~]", "?", str(item))[:CARD]
        if not line.upper().startswith("CONTINUE"):  # A continuation shares the fate of its card.
            with kinds.quietly():
                keyword = fits.Card.fromstring(line).keyword  # This sees through HIERARCH.
            kept = not (LAYOUT.match(line[:8].strip()) or LAYOUT.fullmatch(keyword.split(".")[0].strip()))
        if kept:
            lines.append(line)
    text = "".join(line.ljust(CARD) for line in [*lines, "END"])
    return (text + " " * (-len(text) % RECORD)).encode("ascii")
