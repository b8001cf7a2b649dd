"""A TIFF's resolution and ImageJ's calibration, for a region or for blocks."""

from fractions import Fraction
from typing import Any

from poissoncodec.formats import headers
from poissoncodec.formats.grids import Axis, Change

RESOLUTION = ("YResolution", "XResolution")
INTERVALS = {"Z": "spacing", "T": "finterval"}
# ImageJ counts x and y from the edge of the first pixel, and z from the middle of the first slice.
ORIGINS = {"X": ("xorigin", 0.5), "Y": ("yorigin", 0.5), "Z": ("zorigin", 0.0)}
MOST_TERM = 2**32 - 1  # Of a TIFF rational.


def follow(header: dict[str, Any], change: Change) -> dict[str, Any]:
    if not change.moves:
        return header
    tags, imagej = headers.part(header, "tags", dict), headers.part(header, "imagej", dict)
    bare = {name: value for name, value in tags.items() if name not in RESOLUTION}
    plane = change.axes[-2:]
    colours_last = tags.get("SamplesPerPixel", 1) != 1 and tags.get("PlanarConfiguration", 1) == 1
    cause = "the output's rows and columns are not the image's"
    if len(plane) == 2 and all(axis.kept for axis in plane) and not colours_last:
        try:
            pairs = zip(RESOLUTION, plane, strict=True)
            resolution = {name: _coarser(tags[name], axis) for name, axis in pairs if name in tags}
            return {"tags": bare | resolution, "imagej": _imagej(imagej, change), "moved": True}
        except (TypeError, ValueError, ArithmeticError):
            cause = "it cannot be read"
    if imagej or bare != tags:
        headers.log.warning("the TIFF's calibration is left out: %s", cause)
    return {"tags": bare, "moved": True}


def _coarser(resolution: Any, axis: Axis) -> tuple[int, int]:
    pixels = Fraction(*resolution) / abs(axis.step)
    return pixels.limit_denominator(MOST_TERM // (int(pixels) + 1) or 1).as_integer_ratio()


def _imagej(stored: dict[str, Any], change: Change) -> dict[str, Any]:
    if not stored:
        return {}
    named = list(zip(headers.part(stored, "axes", str), change.axes, strict=True))
    moved = stored | {"axes": "".join(letter for letter, axis in named if axis.kept)}
    for letter, axis in named:
        if (key := INTERVALS.get(letter)) and (key in stored or abs(axis.step) > 1):
            moved[key] = float(stored.get(key, 1)) * abs(axis.step)
        if letter in ORIGINS:
            key, edge = ORIGINS[letter]
            moved[key] = axis.place(float(stored.get(key, 0)) - edge) + edge
    if any(axis.step < 0 for _, axis in named):
        headers.log.warning("a TIFF's calibration has no direction, so a reversed axis counts the other way")
    return moved
