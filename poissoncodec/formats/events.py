"""An event list, one row a photon, binned into counts on some of its columns."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from poissoncodec.errors import PmdlError
from poissoncodec.formats import bins, headers
from poissoncodec.formats.bins import Axis, Wanted
from poissoncodec.formats.choice import LISTED, Entry, Source, choose, describe
from poissoncodec.formats.kinds import shown
from poissoncodec.formats.lazy import fetch

BATCH_ROWS = 1 << 18


@dataclasses.dataclass(frozen=True)
class Binning:
    """A chooser that makes the counts from columns. The first of `wanted` is the array's last axis."""

    wanted: tuple[Wanted, ...]

    def __call__(self, entries: Sequence[Entry], select: str | None, where: str) -> Source:
        table, found = _columns(entries, [each.column for each in self.wanted], select, where)
        columns = [choose([entry], entry.name, where) for entry in found]
        arrays = [column.array for column in columns]
        if (
            len({array.shape for array in arrays}) > 1
            or math.prod(arrays[0].shape[1:]) != 1
            or not arrays[0].ndim
        ):
            shapes = ", ".join(f"{shown(c.name)} is {describe(c.array)}" for c in columns)
            raise PmdlError(f"{where}: --bin takes columns with one number for each event, but {shapes}")
        described = None
        if "fits" in columns[0].metadata:
            from poissoncodec.formats.events_wcs import Described  # Only FITS needs astropy.

            described = Described([column.metadata["fits"] for column in columns], arrays)
        axes = [
            _axis(wanted, entry.name.removeprefix(f"{table}/"), entry.array, described and described.span(n))
            for n, (wanted, entry) in enumerate(zip(self.wanted, found, strict=True))
        ]
        rows = arrays[0].shape[0]
        counts, inside = bins.histogram(axes[::-1], zip(*map(_batches, arrays[::-1]), strict=True), rows)

        kept = [dataclasses.asdict(axis) | {"stop": float(axis.edges(axis.bins))} for axis in axes]
        metadata = {key: value for key, value in columns[0].metadata.items() if key == "text"}
        metadata["events"] = {"table": table, "rows": rows, "outside": rows - inside, "axes": kept[::-1]}
        if described:
            metadata["fits"] = {"shape": list(counts.shape), "header": described.header(axes)}
            for number, axis in enumerate(kept):
                axis["unit"] = described.unit(number)
        spans = (
            f"{a['column']} from {a['start']:.15g} to {a['stop']:.15g} by {a['width']:.15g}" for a in kept
        )
        notes = [*dict.fromkeys(note for c in columns for note in c.notes), f"binned {', '.join(spans)}"]
        others = [f"the {rows:,} events themselves ({rows - inside:,} of which fell outside the bins)"]
        others += dict.fromkeys(
            entry.listed_as or entry.name for entry in entries if table not in (entry.name, _table_of(entry))
        )
        linked = frozenset(path for column in columns for path in column.linked)
        return Source(counts, table, others, metadata, notes, sum(p.stat().st_size for p in linked), linked)


def _table_of(entry: Entry) -> str | None:
    """None for a remark, such as that a row of totals was skipped."""
    is_column = entry.array is not None or entry.aliases
    return entry.name.rpartition("/")[0] if "/" in entry.name or is_column else None


def _columns(
    entries: Sequence[Entry], names: list[str], select: str | None, where: str
) -> tuple[str, list[Entry]]:
    """The one table that has all these columns, and those."""
    if select is None and (broken := [entry for entry in entries if entry.declared and entry.refusal]):
        raise PmdlError(f"{where}: {broken[0].refusal}")
    tables: dict[str, list[Entry]] = {}
    for entry in entries:
        if (table := _table_of(entry)) is not None:
            tables.setdefault(table, []).append(entry)
    if select is not None:
        prefix = select.strip("/").casefold() + "/"
        tables = {
            table: columns
            for table, columns in tables.items()
            if any(name.casefold().startswith(prefix) for name in [columns[0].name, *columns[0].aliases])
        }
    complete = {
        table: found
        for table, columns in tables.items()
        if len(found := [entry for name in names for entry in _called(name, columns, where)]) == len(names)
    }
    if len(complete) > 1 and "EVENTS" in complete:  # A table of regions has an X and a Y too.
        return "EVENTS", complete["EVENTS"]
    if len(complete) > 1:
        raise PmdlError(
            f"{where} has several such tables; choose one with --select: {shown(', '.join(complete))}"
        )
    if not complete:
        known = [entry.name for columns in tables.values() for entry in columns if entry.name]
        listing = ", ".join(known[:LISTED]) + ", ..." * (len(known) > LISTED)
        table = "table" if select is None else f"table '{shown(select)}'"
        hint = f"; it has {shown(listing)}" if known else ""
        raise PmdlError(f"{where} has no {table} with the columns {shown(', '.join(names))}{hint}")
    return complete.popitem()


def _called(name: str, columns: list[Entry], where: str) -> list[Entry]:
    """The column of this name, if there is one. Letter case matters only where it tells two apart."""
    found = [c for c in columns if name == c.name.rpartition("/")[2]] or [
        c for c in columns if name.casefold() in map(str.casefold, [c.name.rpartition("/")[2], *c.aliases])
    ]
    if len(found) > 1:
        raise PmdlError(f"{where} has {len(found)} columns called '{shown(name)}'")
    return found


def _batches(column: Any) -> Iterator[np.ndarray]:
    rows, rest = column.shape[0], (slice(0, 1),) * (column.ndim - 1)
    for first in range(0, rows, BATCH_ROWS):
        yield np.asarray(fetch(column, (slice(first, min(first + BATCH_ROWS, rows)), *rest)), float).ravel()


def _axis(wanted: Wanted, name: str, column: Any, declared: Any) -> Axis:
    if span := wanted.span or declared:
        return Axis.between(name, wanted.width, *span)
    finite = (batch[np.isfinite(batch)] for batch in _batches(column))
    ends = [end for batch in finite if batch.size for end in (batch.min(), batch.max())]
    if not ends:
        raise PmdlError(f"the column {shown(name)} has no value to take a range from; give one with --bin")
    return Axis.around(name, wanted.width, min(ends), max(ends))


def edge_columns(metadata: dict[str, Any], shape: tuple[int, ...], regions: np.ndarray) -> dict[str, Any]:
    """The regions' edges in the units of the binned columns. Nothing, unless events were binned."""
    stored = headers.part(headers.part(metadata, "events", dict), "axes", list)
    try:
        axes = [Axis(str(a["column"]), float(a["start"]), float(a["width"]), a["bins"]) for a in stored]
        if tuple(axis.bins for axis in axes) != shape:
            return {}
        # A name starts with our own word, so that no spreadsheet takes it for a formula.
        return {
            f"{word}_{_ascii(axis.column)}": axis.edges(regions[end][:, number])
            for number, axis in enumerate(axes)
            for word, end in (("from", "start"), ("to", "stop"))
        }
    except (KeyError, TypeError, ValueError, OverflowError):  # Somebody's own metadata has this key.
        return {}


def _ascii(name: str) -> str:
    return ascii(name)[1:-1]
