"""A FITS header's world coordinates, for a region or for blocks.

The cards are edited where they stand. astropy's `WCS.slice` handles one of a header's systems at a time,
takes a stride for binning, cannot reverse an axis or write a dropped one, and leaves IRAF's cards stale.
"""

import re
from typing import Any

from astropy.io import fits

from poissoncodec.formats import headers, kinds
from poissoncodec.formats.fits_reading import CARD, lines, printable
from poissoncodec.formats.grids import Axis, Change

# A card of one axis or of two. The last letter, if any, names one of several systems.
AXIAL = re.compile(
    r"(?P<stem>CTYPE|CUNIT|CRVAL|CDELT|CRPIX|CROTA|CNAME|CRDER|CSYER|CZPHS|CPERI|WCSTY|LTV"
    r"|(?P<two>PC|CD|LTM|PV|PS))(?P<i>[1-9]\d?)(?(two)_(?P<j>\d\d?))(?P<system>[A-Z]?)"
)
MATRICES, IRAF = ("PC", "CD", "LTM"), ("LTV", "LTM")
OLD_MATRIX = re.compile(r"^(PC|CD)0(\d\d)0(\d\d)$")
SIP = re.compile(r"([AB])P?_(\d+)_(\d+)")
# Lookup tables and plate solutions, which are tied to the original's pixels.
TIED = re.compile(
    r"C[PQ](DIS|ERR)\d+[A-Z]?|D[PQ]\d+[A-Z]?|D2IM\w*|AXISCORR|CNPIX\d|AMD(RE)?[XY]\d+|PPO\d|PLTRA[HMS]"
)
TIED_TYPE = re.compile(r"CTYPE\w+ *= *'(.{4}-TAB|MULTISPE)")
OTHER_COORDINATES = re.compile(r"WCS(AXES|NAME|DIM)[A-Z]?|[AB]P?_(ORDER|DMAX)|WAT\d_\d+")
SECTIONS = re.compile(r"(DATA|BIAS|TRIM|CCD|DET|AMP)SEC\w?|CCDSUM")
STILL = Axis(0, 1, 1)


def follow(header: dict[str, Any], change: Change) -> dict[str, Any]:
    """The primary header moves too, since an extension may inherit its coordinates."""
    with kinds.quietly():
        moved = {
            part: _cards(list(map(printable, headers.part(header, part, list))), change)
            for part in ("header", "primary")
            if part in header
        }
        history = lines(fits.Card("HISTORY", f"poissoncodec: {change.what}").image)
    return header | moved | {"header": moved.get("header", []) + history}


def _keyword(line: str) -> str:
    return OLD_MATRIX.sub(lambda old: f"{old[1]}{int(old[2])}_{int(old[3])}", line[:8].strip().upper())


def _without(cards: list[str], *patterns: re.Pattern[str]) -> list[str]:
    kept, keeping = [], True
    for line in cards:
        if _keyword(line) != "CONTINUE":
            keeping = not any(pattern.fullmatch(_keyword(line)) for pattern in patterns)
        kept += [line] * keeping
    return kept


def _cards(cards: list[str], change: Change) -> list[str]:
    cards = _without(cards, re.compile("DATAMIN|DATAMAX" + "|BUNIT" * (not change.keeps_unit)))
    if not change.moves:
        return cards
    if sections := [key for key in map(_keyword, cards) if SECTIONS.fullmatch(key)]:
        headers.log.warning("cards about the original's pixels are left out: %s", ", ".join(sections))
        cards = _without(cards, SECTIONS)
    axes = dict(enumerate(reversed(change.axes), 1))  # FITS counts from the fastest axis.
    try:
        if any(TIED.fullmatch(_keyword(line)) or TIED_TYPE.match(line) for line in cards):
            raise ValueError("they rest on a table or a plate solution of the original's pixels")
        return _renumbered(_moved(_with_defaults(cards, axes), axes), axes)
    except (ValueError, ArithmeticError) as error:
        headers.log.warning("the world coordinates are left out: %s", error)
        return _without(cards, AXIAL, SIP, TIED, OTHER_COORDINATES)


def _axial(cards: list[str]) -> list[re.Match[str]]:
    return [match for line in cards if (match := AXIAL.fullmatch(_keyword(line)))]


def _systems(cards: list[str]) -> list[str]:
    return sorted({match["system"] for match in _axial(cards) if match["stem"] not in IRAF})


def _with_defaults(cards: list[str], axes: dict[int, Axis]) -> list[str]:
    """Spell out the cards whose default values are about to change."""
    found = _axial(cards)
    defaults: dict[str, float] = {}
    shifted = [n for n, axis in axes.items() if (axis.first, axis.step) != (0, 1)]
    scaled = [n for n, axis in axes.items() if axis.step != 1]
    for system in _systems(cards):
        own = [match for match in found if match["system"] == system]
        defaults |= {f"CRPIX{n}{system}": 0.0 for n in shifted}
        if {match["stem"] for match in own} & {"PC", "CD"} == {"CD"}:
            # Readers give a unit scale to an axis that the matrix leaves out.
            covered = {int(match["j"] or 0) for match in own if match["stem"] == "CD"}
            defaults |= {f"CD{n}_{n}{system}": 1.0 for n in scaled if n not in covered}
        else:
            defaults |= {f"CDELT{n}{system}": 1.0 for n in scaled}
    if any(match["stem"] in IRAF for match in found):
        defaults |= {f"LTV{n}": 0.0 for n in shifted} | {f"LTM{n}_{n}": 1.0 for n in scaled}
    present = {match[0] for match in found}
    return cards + [fits.Card(key, value).image for key, value in defaults.items() if key not in present]


def _moved(cards: list[str], axes: dict[int, Axis]) -> list[str]:
    def step(number: int | str | None) -> int:
        return axes.get(int(number or 0), STILL).step

    def moved(line: str) -> str:
        key = _keyword(line)
        if sip := SIP.fullmatch(key):
            scale = float(step(1)) ** int(sip[2]) * float(step(2)) ** int(sip[3])
            return _affine(line, scale / step("AB".index(sip[1]) + 1))
        if not (match := AXIAL.fullmatch(key)):
            return line
        stem, i, j = match.group("stem", "i", "j")
        if stem in ("CRPIX", "LTV"):  # A position among the pixels, counted from 1.
            return _affine(line, 1 / step(i), axes.get(int(i), STILL).place(-1) + 1)
        scales = {"CDELT": step(i), "CD": step(j), "PC": step(j) / step(i), "LTM": 1 / step(i)}
        return _affine(line, scales.get(stem, 1))

    return list(map(moved, cards))


def _affine(line: str, scale: float, shift: float = 0) -> str:
    if (scale, shift) == (1, 0):
        return line
    card = fits.Card.fromstring(line)
    try:
        return fits.Card(_keyword(line), float(card.value) * scale + shift, card.comment).image[:CARD]
    except (fits.VerifyError, TypeError, ValueError):
        raise ValueError(f"{_keyword(line)} is not a number") from None


def _renumbered(cards: list[str], axes: dict[int, Axis]) -> list[str]:
    """A dropped axis goes last. FITS lets coordinates have more axes than the image, each of one pixel."""
    if all(axis.kept for axis in axes.values()):
        return cards
    new = {old: n for n, old in enumerate(sorted(axes, key=lambda old: not axes[old].kept), 1)}
    if any(new.get(n, n) != n for n in (1, 2)) and any(SIP.fullmatch(_keyword(line)) for line in cards):
        raise ValueError("their distortion needs both axes of the image")

    def renamed(line: str) -> str:
        if not (match := AXIAL.fullmatch(_keyword(line))):
            return line
        stem, i, j = match["stem"], int(match["i"]), match["j"]
        second = "" if j is None else f"_{new.get(int(j), j) if stem in MATRICES else j}"
        return f"{stem}{new.get(i, i)}{second}{match['system']}".ljust(8) + line[8:]

    counts = []
    for system in _systems(cards):
        most = max(len(axes), *(int(match["i"]) for match in _axial(cards) if match["system"] == system))
        counts.append(fits.Card(f"WCSAXES{system}", most).image)
    return counts + list(map(renamed, _without(cards, re.compile("WCSAXES[A-Z]?|DISPAXIS"))))
