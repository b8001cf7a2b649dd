"""Carries a stored header over to a region, a preview or an estimate, and says what cannot follow."""

from typing import Any

from poissoncodec.formats import headers, kinds
from poissoncodec.formats.grids import Change
from poissoncodec.formats.kinds import shown

UNITS = {"units", "unit", "long_name"}
# Attributes that hold for any part of an array. Any other may be a position or a pixel's size.
PLACELESS = {"NX_class", "signal", "default", "title", *UNITS}


def follow(metadata: dict[str, Any] | None, kind: kinds.Kind, change: Change) -> dict[str, Any]:
    """The metadata for an output of this kind. None stands for metadata that could not be reached."""
    if metadata is None:
        if kind is not kinds.NPY:
            headers.log.warning("no header or coordinates are written: the input is cut short or damaged")
        return {}
    if kind.module not in metadata:
        metadata, change = _one_frame(metadata, change)
    header = headers.fitting(metadata.get(kind.module), change.original)
    if not header:
        _say_left_out(metadata, kind)
        return {}
    if change.what:
        own = {kinds.HDF5: _hdf5, kinds.ZARR: _zarr}.get(kind) or getattr(kind.load(), "follow", None)
        if own is None:
            headers.log.warning("the %s header describes the original, so it is left out", kind.title)
            return {}
        header = own(header, change) | {"shape": list(change.shape)}
    return {kind.module: header}


def _one_frame(metadata: dict[str, Any], change: Change) -> tuple[dict[str, Any], Change]:
    """A region within one frame of a series has that frame's header."""
    frames = headers.part(metadata, "frames", list)
    if change.axes and not change.axes[0].kept and len(frames) == change.original[0]:
        frame = frames[int(change.axes[0].first)]
        if isinstance(frame, dict):
            return frame, change._replace(original=change.original[1:], axes=change.axes[1:])
    return metadata, change


def _say_left_out(metadata: dict[str, Any], kind: kinds.Kind) -> None:
    for other in kinds.KINDS:
        if other is not kind and other.module in metadata:
            advice = f"; a {other.suffixes[0]} output keeps it" if other.writable else ""
            headers.log.info("the %s header is left out of a %s file%s", other.title, kind.title, advice)
            return
    if any(isinstance(frame, dict) and len(frame) > 1 for frame in headers.part(metadata, "frames", list)):
        headers.log.info("the frames' headers are left out")


def _hdf5(header: dict[str, Any], change: Change) -> dict[str, Any]:
    owners = headers.part(header, "attributes", dict)
    kept = {owner: _attributes(headers.part(owners, owner, dict), change) for owner in owners}
    _say_lost(
        [name for owner in owners for name in headers.part(owners, owner, dict) if name not in kept[owner]]
    )
    return header | {"attributes": kept}


def _zarr(header: dict[str, Any], change: Change) -> dict[str, Any]:
    stored, names = headers.part(header, "attributes", dict), headers.part(header, "dimension_names", list)
    names = [name for name, axis in zip(names, change.axes, strict=False) if axis.kept]
    kept = _attributes(stored, change)
    if "_ARRAY_DIMENSIONS" in stored:
        kept["_ARRAY_DIMENSIONS"] = names
    _say_lost([name for name in stored if name not in kept])
    return header | {"attributes": kept, "dimension_names": names}


def _attributes(stored: dict[str, Any], change: Change) -> dict[str, Any]:
    return {
        name: value
        for name, value in stored.items()
        if (name in PLACELESS or not change.moves) and (change.keeps_unit or name not in UNITS)
    }


def _say_lost(names: list[str]) -> None:
    if names:
        listed = ", ".join(map(shown, names[:5])) + f" and {len(names) - 5:,} more" * (len(names) > 5)
        headers.log.warning("attributes that may hold only for the original are left out: %s", listed)
