"""NeXus attributes that name other datasets. Only one is written, and readers fail on a name without one."""

import re
from pathlib import PurePosixPath
from typing import Any

from poissoncodec.formats import headers
from poissoncodec.formats.kinds import shown

# A group's `signal` and `default` name a child. The signal's own `signal`, in older files, is a number.
OF_GROUP = re.compile(r"signal|default|axes|auxiliary_signals|default_slice|depends_on|target|.+_indices")
OF_DATASET = re.compile(r"uncertainties|depends_on|target")


def self_contained(header: dict[str, Any]) -> dict[str, Any]:
    """An HDF5 header without the attributes that name what will not be there."""
    stored = headers.part(header, "attributes", dict)
    owners = {owner: headers.part(stored, owner, dict) for owner in stored}
    if not any("NX_class" in own or "signal" in own for own in owners.values()):
        return header
    dataset = PurePosixPath("/", headers.part(header, "name", str))
    kept, lost = {}, []
    for owner, own in owners.items():
        dangling = [name for name in own if _dangles(name, own, PurePosixPath(owner), dataset)]
        kept[owner] = {name: value for name, value in own.items() if name not in dangling}
        lost += dangling
    if lost:
        names = ", ".join(map(shown, lost))
        headers.log.info("NeXus attributes that name datasets which are not written are left out: %s", names)
    return header | {"attributes": kept}


def _dangles(name: str, own: dict[str, Any], owner: PurePosixPath, dataset: PurePosixPath) -> bool:
    if owner != dataset:
        refers, folder = bool(OF_GROUP.fullmatch(name)), owner
    else:  # In older files the signal itself lists its axes.
        refers, folder = (
            bool(OF_DATASET.fullmatch(name)) or (name == "axes" and "signal" in own),
            owner.parent,
        )
    if not refers:
        return False
    value = name.removesuffix("_indices") if name.endswith("_indices") else own[name]
    targets = value if isinstance(value, list) else [value]
    # "." stands for no dataset, and joins to the folder, which is there.
    return any(folder / str(target) not in (dataset, *dataset.parents) for target in targets)
