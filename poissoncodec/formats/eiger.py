"""An Eiger detector's run, which is split over data files of up to some number of frames each."""

import itertools
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from poissoncodec.formats import headers
from poissoncodec.formats.choice import Entry, describe
from poissoncodec.formats.kinds import shown
from poissoncodec.formats.lazy import joined

PART = re.compile(r"(.*/|)data_(\d{6})")
DATA_FILE = re.compile(r"(.*_data_)(\d{6})\.h5", re.IGNORECASE)


def with_runs(found: list[Entry]) -> list[Entry]:
    """An Eiger's master links data_000001, data_000002 and so on, which are one stack."""
    runs: dict[str, dict[int, Entry]] = {}
    for entry in found:
        if part := PART.fullmatch(entry.name):
            runs.setdefault(part[1], {})[int(part[2])] = entry
    whole = [run for group, parts in runs.items() if len(parts) > 1 and (run := _run(group, parts))]
    inside = {name for run in whole for name in run.parts}
    return whole + [replace(e, declared=False, auxiliary=True) if e.name in inside else e for e in found]


def warn_of_gaps(paths: list[Path]) -> None:
    """Part of a run may be wanted, but a file that is lost from its middle shifts all later frames."""
    names = filter(None, (DATA_FILE.fullmatch(path.name) for path in paths))
    for one, after in itertools.pairwise(names):
        if one[1] == after[1] and int(after[2]) > int(one[2]) + 1:
            headers.log.warning("the run has a gap: %s follows %s", shown(after[0]), shown(one[0]))


def _run(group: str, numbered: dict[int, Entry]) -> Entry | None:
    parts = [numbered[number] for number in sorted(numbered)]
    name, arrays = group.rstrip("/") or "/", [part.array for part in parts]
    if any(array is not None and array.ndim != 3 for array in arrays):
        return None
    run = Entry(name, declared=any(part.declared for part in parts), parts=[part.name for part in parts])
    if broken := [part for part in parts if part.array is None]:
        return replace(
            run, refusal=broken[0].refusal or f"{shown(broken[0].name)} is not an array of numbers"
        )
    gap = next(n for n in itertools.count(min(1, *numbered)) if n not in numbered)
    if gap < max(numbered):
        return replace(run, refusal=f"{shown(group)}data_{gap:06} is missing from the run")
    for part in parts:
        if (part.array.shape[1:], part.array.dtype.name) != (arrays[0].shape[1:], arrays[0].dtype.name):
            return replace(
                run, refusal=f"{shown(part.name)} ({describe(part.array)}) is unlike the run's start"
            )
    lengths = [array.shape[0] for array in arrays]
    array = joined(name, lengths, arrays[0].shape[1:], arrays[0].dtype, lambda n, box: arrays[n].fetch(box))

    def metadata() -> dict[str, Any]:
        frames = [{"name": part.name, **part.metadata()} for part in parts]
        above = {key: dict(frames[0]["hdf5"][key]) for key in ("attributes", "types")}
        for kept in above.values():
            kept.pop(f"/{parts[0].name}", None)
        return {"hdf5": {"name": f"{group}data", "shape": list(array.shape), **above}, "frames": frames}

    notes = [f"joined {len(parts):,} parts along the frame axis"]

    def account() -> set[Path]:
        files = {path for part in parts for path in part.account()}
        notes.extend(note for part in parts for note in part.notes)
        return files

    return replace(run, array=array, metadata=metadata, notes=notes, account=account)
