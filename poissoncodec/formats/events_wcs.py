"""From the header of a FITS event list to that of its binned image, whose axis n is the nth column."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from astropy.io import fits

from poissoncodec.formats.bins import Axis

# Cards that describe the table, its columns or some other image.
OF_THE_TABLE = re.compile(
    r"EXTNAME|EXTVER|EXTLEVEL|HDU(NAME|CLAS.|VERS.?|DOC)|CONTENT|BUNIT|DATAM(IN|AX)|WCS(AXES|NAME).?"
    r"|(T[A-Z]*|\d+[A-Z]+|MTYPE|MFORM|LONP|LATP|WCS[A-Z]|EQUI|RADE|LT[MV])\d+(_\d+)?[A-Z]?"
    r"|(C(TYPE|UNIT|RVAL|RPIX|DELT|ROTA|NAME|D)|P[CVS])\d+(_\d+)?[A-Z]?"
)
LONGITUDE, LATITUDE = re.compile(r"RA--|.LON|..LN"), re.compile(r"DEC-|.LAT|..LT")


class Described:
    """`columns` has the metadata of each binned column, all of one table."""

    def __init__(self, columns: Sequence[dict[str, Any]], arrays: Sequence[Any]) -> None:
        self._lines = columns[0]["header"]
        self._header = fits.Header.fromstring("".join(line.ljust(fits.Card.length) for line in self._lines))
        titles = {str(self._card(f"TTYPE{n}") or n): n for n in range(1, self._header["TFIELDS"] + 1)}
        # A title that is there twice ends in its column's number.
        self._numbers = [titles.get(c["column"]) or int(c["column"].rpartition(",")[2]) for c in columns]
        # Nulls make a column of integers float.
        self._whole = [
            array.dtype.kind in "iu"
            or (
                bool(re.fullmatch(r"1?[BIJK]", str(self._card(f"TFORM{n}"))))
                and self._real(f"TSCAL{n}", 1) == 1
            )
            for n, array in zip(self._numbers, arrays, strict=True)
        ]

    def _card(self, keyword: str) -> Any:
        try:
            return self._header.get(keyword)
        except fits.VerifyError:
            return None

    def _real(self, keyword: str, default: Any = None) -> Any:
        value = self._card(keyword)
        return float(value) if isinstance(value, int | float) and math.isfinite(value) else default

    def unit(self, axis: int) -> str:
        return str(self._card(f"TUNIT{self._numbers[axis]}") or "")

    def span(self, axis: int) -> tuple[float, float] | None:
        """TLMIN and TLMAX. An integer stands for the unit interval around it."""
        low, high = (self._real(f"{key}{self._numbers[axis]}") for key in ("TLMIN", "TLMAX"))
        if low is None or high is None or low >= high:
            return None
        return (math.ceil(low) - 0.5, math.floor(high) + 0.5) if self._whole[axis] else (low, high)

    def header(self, axes: Sequence[Axis]) -> list[str]:
        """The cards that describe the observation, and then the image's coordinates."""
        lines, kept = [], False
        for line in self._lines:
            if not line.startswith("CONTINUE"):  # A continuation shares the fate of its card.
                kept = not OF_THE_TABLE.fullmatch(line[:8].strip())
            lines += [line] * kept
        cards = [("BUNIT", "count"), *self._coordinates(axes)]
        printable = ((k, re.sub(r"[^ -~]", "?", v)[:32] if isinstance(v, str) else v) for k, v in cards)
        return lines + [fits.Card(*card).image.rstrip() for card in printable]

    def _coordinates(self, axes: Sequence[Axis]) -> Iterator[tuple[str, Any]]:
        kinds = [str(self._card(f"TCTYP{n}") or "") for n in self._numbers]
        east, north = (
            [i for i, kind in enumerate(kinds) if form.match(kind)] for form in (LONGITUDE, LATITUDE)
        )
        paired = len(east) == len(north) == 1
        world = []
        for i, (axis, n) in enumerate(zip(axes, self._numbers, strict=True)):
            start = math.ceil(axis.start) - 0.5 if self._whole[i] and axis.width % 1 == 0 else axis.start
            own = self._real(f"TCDLT{n}") or self._real(f"TCRVL{n}") is not None
            # One sky axis without the other has no position on the sky, so it keeps the column's units.
            if own and (paired or i not in east + north):
                world.append(i)
                kind, unit = kinds[i] or axis.column, str(self._card(f"TCUNI{n}") or "")
                pixel, value = self._real(f"TCRPX{n}", 0.0), self._real(f"TCRVL{n}", 0.0)
                step = self._real(f"TCDLT{n}") or 1.0
            else:
                kind, unit, pixel, value, step = axis.column, self.unit(i), start, start, 1.0
            yield f"CTYPE{i + 1}", kind
            if unit:
                yield f"CUNIT{i + 1}", unit
            yield f"CRPIX{i + 1}", (pixel - start) / axis.width + 0.5
            yield f"CRVAL{i + 1}", value
            yield f"CDELT{i + 1}", step * axis.width
        matrix = self._matrix(world, (east[0], north[0]) if paired else None)
        for (i, j), element in np.ndenumerate(matrix):
            if element != (i == j):
                yield f"PC{i + 1}_{j + 1}", float(element * axes[j].width / axes[i].width)
        for i in world:
            n = self._numbers[i]
            for keyword in self._header:
                if found := re.fullmatch(rf"TP?V{n}_(\d+)", keyword):
                    yield f"PV{i + 1}_{found[1]}", self._real(keyword, 0.0)
        for ours, theirs in (
            ("LONPOLE", "LONP"),
            ("LATPOLE", "LATP"),
            ("EQUINOX", "EQUI"),
            ("RADESYS", "RADE"),
        ):
            values = [v for i in world if (v := self._card(f"{theirs}{self._numbers[i]}")) is not None]
            if values and ours not in self._header:
                yield ours, values[0]

    def _matrix(self, world: list[int], sky: tuple[int, int] | None) -> np.ndarray:
        """The PC matrix for bins of width 1, from whichever of TCROT, TPC and TCD the table has."""
        matrix = np.eye(len(self._numbers))
        steps = [self._real(f"TCDLT{n}") or 1.0 for n in self._numbers]
        if sky and (angle := math.radians(self._real(f"TCROT{self._numbers[sky[1]]}", 0.0))):
            ratio, cos, sin = steps[sky[1]] / steps[sky[0]], math.cos(angle), math.sin(angle)
            matrix[np.ix_(sky, sky)] = [[cos, -ratio * sin], [sin / ratio, cos]]
        for i in world:
            for j in world:
                pair = f"{self._numbers[i]}_{self._numbers[j]}"
                for prefix, scale in (("TC", steps[i]), ("TCD", steps[i]), ("TP", 1), ("TPC", 1)):
                    if (element := self._real(prefix + pair)) is not None:
                        matrix[i, j] = element / scale
        return matrix
