"""The sparse matrices of AnnData (.h5ad) and 10x Genomics files, each a group of three datasets."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from poissoncodec.formats import headers, sparse
from poissoncodec.formats.choice import Entry
from poissoncodec.formats.kinds import shown
from poissoncodec.formats.lazy import fetch

PARTS = ("data", "indices", "indptr")
LAYOUTS = {"csr_matrix": "csr", "csc_matrix": "csc", "csr": "csr", "csc": "csc"}
# What a user would miss, by its place in an AnnData file or in a 10x matrix's group.
ANNDATA = {"obs": "cell names and annotations", "var": "gene names and annotations"}
TENX = {
    "barcodes": "cell barcodes",
    "features": "gene names",
    "gene_names": "gene names",
    "genes": "gene IDs",
}


def with_matrices(file: Any, entries: list[Entry]) -> list[Entry]:
    """The entries, and one more for each sparse matrix that they are parts of."""
    named = {entry.name: entry for entry in entries}
    groups = dict.fromkeys(
        place for place, _, part in (n.rpartition("/") for n in named) if part in PARTS[1:]
    )
    matrices = [matrix for group in groups if (matrix := _matrix(file, group, named))]
    for matrix in matrices:
        prefix = f"{matrix.name}/".lstrip("/")
        for name in [name for name in named if name.startswith(prefix)]:
            part = name.removeprefix(prefix).partition("/")[0]
            if part in (*PARTS, "shape"):
                named[name] = replace(named[name], auxiliary=True, declared=False, listed_as=matrix.name)
            elif part in TENX:
                named[name] = replace(named[name], auxiliary=True, listed_as=f"{prefix}{part} ({TENX[part]})")
    entries = [*named.values(), *matrices]
    is_anndata = all(key in file for key in ANNDATA) and ("X" in file or "layers" in file)
    return list(map(_of_anndata, entries)) if is_anndata else entries


def _of_anndata(entry: Entry) -> Entry:
    """Counts are in X, a layer or raw/X. The rest, often hundreds of datasets, is named by its group."""
    top, _, rest = entry.name.partition("/")
    if top in ("X", "layers") or (top, rest.partition("/")[0]) == ("raw", "X") or top == "raw.X":
        return entry
    group = f"raw/{rest.partition('/')[0]}" if top == "raw" else top
    return replace(entry, auxiliary=True, listed_as=f"{top} ({ANNDATA[top]})" if top in ANNDATA else group)


def _matrix(file: Any, group: str, named: dict[str, Entry]) -> Entry | None:
    name, prefix = group or "/", f"{group}/".lstrip("/")
    if name not in file:  # Its name is not UTF-8.
        return None
    attributes = file[name].attrs
    layout = LAYOUTS.get(
        str(headers.plain(attributes.get("encoding-type", attributes.get("h5sparse_format"))))
    )
    tenx = not layout and all(f"{prefix}{part}" in named for part in ("shape", "barcodes"))
    if not (layout or tenx):
        return None
    wanted = [f"{prefix}{part}" for part in (*PARTS, *["shape"] * tenx)]
    try:
        if absent := [part for part in wanted if part not in named or named[part].array is None]:
            raise ValueError(f"{shown(absent[0])} is missing or is not an array of numbers")
        parts = [named[part] for part in wanted]
        shape = sparse.shape_from(
            parts[3].array if tenx else attributes.get("shape", attributes.get("h5sparse_shape"))
        )
    except ValueError as error:
        return Entry(name, declared=tenx, refusal=f"the sparse matrix {shown(name)} is damaged: {error}")

    def load() -> Any:
        whole = (fetch(part.array, tuple(slice(0, n) for n in part.array.shape)) for part in parts[:3])
        return sparse.compressed(layout or "csc", shape, *whole)

    notes = ["its rows are genes and its columns are cells, as in the file"] * tenx

    def account() -> set[Path]:
        files = {path for part in parts for path in part.account()}
        notes.extend(note for part in parts for note in part.notes)
        return files

    def metadata() -> dict[str, Any]:
        """Not under "hdf5", whose attributes are restored: these would call a dense dataset sparse."""
        above = parts[0].metadata()["hdf5"]["attributes"]
        return {"10x" if tenx else "anndata": {"name": name, "attributes": above}}

    values = parts[0].array
    array = sparse.Sparse(f"the sparse matrix {name}", shape, np.dtype(values.dtype), load, values)
    return Entry(name, array, metadata, declared=tenx, notes=notes, account=account)
