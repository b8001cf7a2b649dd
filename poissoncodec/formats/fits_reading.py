"""A FITS file's images and table columns, with every byte accounted for."""

import functools
import re
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from astropy.io import fits

from poissoncodec.errors import PmdlError
from poissoncodec.formats import fits_values
from poissoncodec.formats.choice import COUNTS, Entry, unread
from poissoncodec.formats.kinds import refusing, shown

CARD = 80  # Characters in a header card.
SUM_WORDS = 1 << 30  # This many 32-bit words add up within 64 bits.
MODULUS = 2**32 - 1  # Of ones' complement sums.
DEFINES_VALUES = re.compile(r"BITPIX|NAXIS\d*|BZERO|BSCALE|BLANK|T(FORM|NULL|SCAL|ZERO|DIM|BCOL)\d+")


class _Bytes(NamedTuple):
    """An HDU as it lies in the file. For a compressed image, that is a table."""

    header: np.ndarray
    padded: np.ndarray
    size: int


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    hdus = _hdus(stack.enter_context(path.open("rb")))
    content = np.memmap(path, np.uint8, "r")
    names = [str(_card(hdu.header, "EXTNAME", "" if n else "PRIMARY")).upper() for n, hdu in enumerate(hdus)]
    primary = lines(_text(hdus[0], content))
    found: list[Entry] = []
    for number, hdu in enumerate(hdus):
        versioned = f"{names[number]},{_card(hdu.header, 'EXTVER', 1)}"
        name = names[number] if names.count(names[number]) == 1 else versioned
        name = name if names[number] else str(number)
        aliases = [str(number), names[number], versioned]
        header = {"header": lines(_text(hdu, content))} | ({"primary": primary} if number else {})
        try:
            with refusing(f"cannot read the HDU {shown(name)}"):
                found += _hdu(hdu, _bytes(hdu, content), name, aliases, header)
        except PmdlError as error:
            found.append(Entry(name, aliases=aliases, refusal=str(error)))
    last = hdus[-1].fileinfo()
    if len(rest := content[last["datLoc"] + last["datSpan"] :]):
        what = f"{len(rest):,} bytes after the last HDU"
        # A stray line end, or blank records that are fewer than the data's, are only named.
        harmless = len(rest) < CARD or not (_has_content(rest) or len(rest) >= last["datSpan"] > 0)
        found.append(Entry(what) if harmless else unread(what))
    return found


def _hdus(file: IO[bytes]) -> list[Any]:
    """Up to the first bytes that are no header. Those are accounted for as the rest of the file."""
    listed = iter(fits.open(file, do_not_scale_image_data=True))
    hdus = [next(listed)]
    with suppress(OSError, KeyError, TypeError, ValueError, fits.VerifyError):
        hdus.extend(listed)
    return hdus


def lines(text: str) -> list[str]:
    return [text[start : start + CARD].rstrip() for start in range(0, len(text), CARD)]


def printable(line: object) -> str:
    """One card of the characters that FITS allows, whatever a stored line holds."""
    return re.sub(r"[^ -~]", "?", str(line))[:CARD]


def _text(hdu: Any, content: np.ndarray) -> str:
    """The cards before END, from the file itself: astropy does not print one that breaks the rules."""
    if isinstance(hdu, fits.CompImageHDU):
        _drop_unparsable(hdu.header)
        return "".join(card.image for card in hdu.header.cards)
    place = hdu.fileinfo()
    text = content[place["hdrLoc"] : place["datLoc"]].tobytes().decode("latin-1")
    return text[: text.rfind("END") // CARD * CARD]


def _card(header: Any, keyword: str, default: Any = None) -> Any:
    try:
        return header.get(keyword, default)
    except fits.VerifyError:
        return default


def _drop_unparsable(header: Any) -> None:
    for place in reversed(range(len(header))):
        keyword = header.cards[place].keyword
        try:
            header[place]
        except fits.VerifyError:
            if DEFINES_VALUES.fullmatch(keyword):
                raise
            del header[place]


def _bytes(hdu: Any, content: np.ndarray) -> _Bytes:
    place = hdu.fileinfo()
    header = content[place["hdrLoc"] : place["datLoc"]]
    size = _stored_header(header).data_size if isinstance(hdu, fits.CompImageHDU) else hdu.size
    return _Bytes(header, content[place["datLoc"] :][: place["datSpan"]], size)


def _stored_header(header: np.ndarray) -> Any:
    return fits.Header.fromstring(header.tobytes())


def _has_content(padding: np.ndarray) -> bool:
    return bool(padding.any() and (padding != ord(" ")).any())


def _hdu(hdu: Any, stored: _Bytes, name: str, aliases: list[str], header: dict[str, Any]) -> list[Entry]:
    if len(stored.padded) < stored.size:
        refusal = f"it is cut short: it ends before the HDU {shown(name)} does"
        return [Entry(name, aliases=aliases, declared=True, refusal=refusal)]
    _drop_unparsable(hdu.header)
    if hdu.is_image and hdu.shape:
        image = fits_values.image(hdu, name)
        found = [Entry(name, image, functools.partial(_metadata, image, header), aliases)]
    elif isinstance(hdu, fits.BinTableHDU | fits.TableHDU) and not hdu.is_image:
        found = _table(hdu, name, aliases, header)
    else:
        return [Entry(name)] if "primary" in header or stored.size else []
    if _has_content(stored.padded[stored.size :]) and not all(entry.auxiliary for entry in found):
        found.append(unread(f"the bytes that pad {shown(name)}"))
    notes: list[str] = []
    return [
        replace(e, notes=notes, account=functools.partial(_check_sum, stored, name, notes)) for e in found
    ]


def _table(hdu: Any, name: str, aliases: list[str], header: dict[str, Any]) -> list[Entry]:
    """The table's columns. Only one that is called counts, or measured in them, is taken unasked."""
    events = {aliases[1], str(hdu.header.get("HDUCLAS1")).upper()} & {"EVENTS", "EVENT", "STDEVT"}
    advice = f"{shown(name)} is an event list, one row a photon; bin it, for example with --bin x:8,y:8"
    found = [Entry(name, aliases=aliases, refusal=advice)] if events else []
    labels = []
    for number in range(1, hdu.header["TFIELDS"] + 1):
        title, unit = (str(hdu.header.get(f"{key}{number}") or "") for key in ("TTYPE", "TUNIT"))
        labels.append((title or str(number), unit))
        hdu.header[f"TTYPE{number}"] = f"c{number}"  # One missing or repeated name would fail the table.
    titles = Counter(title for title, _ in labels)
    for number, (title, unit) in enumerate(labels):
        counts = bool(COUNTS.fullmatch(title) or COUNTS.fullmatch(unit))
        title = title if titles[title] == 1 else f"{title},{number + 1}"
        others = [title, *(f"{alias}/{title}" for alias in aliases), *aliases * counts]
        entry = Entry(f"{name}/{title}", aliases=others, auxiliary=bool(events) or not counts)
        try:
            with refusing(f"cannot read the column {shown(entry.name)}"):
                array = fits_values.column(hdu, number, entry.name)
        except PmdlError as error:
            found.append(replace(entry, refusal=str(error)))
        else:
            metadata = functools.partial(_metadata, array, {"column": title, **header})
            found.append(replace(entry, array=array, metadata=metadata))
    return found


def _metadata(array: Any, header: dict[str, Any]) -> dict[str, Any]:
    return {"fits": {"shape": list(array.shape), **header}}


def _check_sum(stored: _Bytes, name: str, notes: list[str]) -> tuple[()]:
    """Refuse data that fails its DATASUM, unless CHECKSUM shows that the header too was rewritten since.

    Programs that cut an event list leave both cards stale, whereas damage to the data spares the header.
    """
    header = _stored_header(stored.header)
    claimed, signed = str(_card(header, "DATASUM", "")).strip(), bool(_card(header, "CHECKSUM"))
    if not claimed.isdigit():
        if signed and (_sum(stored.header) + _sum(stored.padded)) % MODULUS:
            raise PmdlError(f"the HDU {shown(name)} is damaged or was edited: it fails its CHECKSUM")
    elif signed and (_sum(stored.header) + int(claimed)) % MODULUS:
        notes.append(f"the header of {name} was changed after its checksums were made, so they prove nothing")
    elif (_sum(stored.padded) - int(claimed)) % MODULUS:
        raise PmdlError(f"the HDU {shown(name)} is damaged: its data fail their DATASUM")
    return ()


def _sum(data: np.ndarray) -> int:
    whole = len(data) // 4 * 4  # The file may lack its last padding.
    words = data[:whole].view(">u4")
    parts = (int(words[at : at + SUM_WORDS].sum(dtype=np.uint64)) for at in range(0, len(words), SUM_WORDS))
    return sum(parts) + int.from_bytes(data[whole:].tobytes().ljust(4, b"\0"))
