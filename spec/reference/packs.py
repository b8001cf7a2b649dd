"""packs.md. `python -m spec.reference.packs in.pmdz folder` unpacks into a folder that does not exist yet."""

import hashlib
import io
import json
import os
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from . import decode
from .fields import Fields, Invalid, Unsupported, frame, must

MANIFEST, COPY = "manifest.json.zst", "manifest-copy.json.zst"
# This unpacker holds everything in memory.
BYTE_LIMIT = 2**30
LARGEST = 2**63 - 1


def unpack(data: bytes, decoder: Callable[[bytes], Any] = decode) -> list[dict[str, Any]]:
    """The manifest's members, each file with its bytes under "data". `decoder` reads a .pmdl."""
    try:
        return _unpack(data, decoder)
    except (Invalid, Unsupported):
        raise
    except (zipfile.BadZipFile, LookupError, TypeError, ValueError, AttributeError, EOFError) as error:
        raise Invalid(f"the ZIP or the manifest is malformed: {error!r}") from error


def _unpack(data: bytes, decoder: Callable[[bytes], Any]) -> list[dict[str, Any]]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        listed = archive.infolist()
        must(all(entry.compress_type == 0 for entry in listed), "entries are stored")
        entries = {entry.filename: archive.read(entry) for entry in listed}
    manifest = json.loads(frame(entries[MANIFEST], range(BYTE_LIMIT)).decode())
    must(entries[MANIFEST][4] & 4, "the manifest's frame has a checksum")
    if number(manifest["version"], 1) > 1:
        raise Unsupported("a later version")
    members, described = sequence(manifest["members"]), sequence(manifest["arrays"])
    files = [member for member in members if member["kind"] == "file"]
    if sum(number(file["size"]) for file in files) > BYTE_LIMIT:
        raise Unsupported("too many bytes for this unpacker")

    sizes = {MANIFEST: len(entries[MANIFEST]), "kept.zst": number(manifest["kept_bytes"])}
    sizes |= {f"{n}.pmdl": number(array["size"]) for n, array in enumerate(described)}
    if len(files) > 1:
        must(entries[COPY] == entries[MANIFEST], "the copy equals the manifest")
        sizes[COPY] = sizes[MANIFEST]
    must([(e.filename, e.file_size) for e in listed] == list(sizes.items()), "the entries are as described")
    at = 0
    for entry in listed:
        must(entry.header_offset == at, "entries lie end to end")
        at += 30 + len(entry.filename) + 20 * entry.filename.endswith((".pmdl", "kept.zst")) + entry.file_size

    arrays = [decoder(entries[f"{n}.pmdl"])[0] for n in range(len(described))]
    for array, said in zip(arrays, described, strict=True):
        must(array.ndim and array.size and isinstance(said["name"], str), "an array has cells and a name")
        shape = [number(side) for side in said["shape"]]
        must((list(array.shape), array.dtype.str) == (shape, said["dtype"]), "an array is as described")
    check_members(members)
    for file in files:
        file["data"] = rebuild(file, entries["kept.zst"], arrays)
    return members


def number(value: Any, least: int = 0, most: int = LARGEST) -> int:
    must(type(value) is int and least <= value <= most, "a number is an integer in its range")
    return value


def sequence(value: Any) -> list[Any]:
    must(isinstance(value, list), "a list is a list")
    return value


def path(text: str) -> bytes:
    raw = text.encode("utf-8", "surrogateescape")
    must(raw.decode("utf-8", "surrogateescape") == text, "a path has one spelling")
    must(1 <= len(raw) <= 4096 and 0 not in raw, "a path has 1 to 4096 bytes, none of them 0")
    return raw


def check_members(members: list[dict[str, Any]]) -> None:
    kinds = {member["name"]: member["kind"] for member in members}
    must(len(kinds) == len(members), "no two members have the same name")
    firsts = {}
    for member in members:
        parts = path(member["name"]).split(b"/")
        must(len(parts) <= 256 and not {b"", b".", b".."} & set(parts), "a name is a plain relative path")
        must(member["kind"] in ("file", "folder", "link"), "the kind is known")
        number(member["mode"], 0, 4095), number(member["mtime"], -LARGEST)
        for depth in range(1, len(parts)):
            above = "/".join(member["name"].split("/")[:depth])
            must(kinds.get(above, "folder") == "folder", "what is above a member is a folder")
        if member["kind"] == "link":
            path(member["target"])
        elif member["kind"] == "file":
            must(member.get("unwrapped", "").lower() in ("", ".gz", ".bz2", ".xz"), "the suffix is known")
            if "target" in member:
                must(
                    firsts.get(member["target"]) == member["sha256"], "a hard link names a like, earlier file"
                )
            else:
                firsts[member["name"]] = member["sha256"]


def rebuild(file: dict[str, Any], kept: bytes, arrays: list[np.ndarray]) -> bytes:
    sources = [Fields(b"")]
    if "kept" in file:
        at, size, skip = map(number, file["kept"])
        must(at + size <= len(kept) and skip <= 2**20, "kept bytes are in range")
        sources[0] = Fields(frame(kept[at : at + size], range(BYTE_LIMIT))[skip:])
    for label, which, index, form in sequence(file.get("parts", [])):
        cells = arrays[number(which)]
        must(isinstance(label, str) and (index is None or cells.ndim > 1), "a part is well formed")
        sources.append(Fields(formed(cells if index is None else cells[number(index)], form)))
    data = bytearray()
    for repeat, spans in sequence(file.get("runs", [])):
        row = sum(number(size, 1) for _, size in sequence(spans))
        must(row and (number(repeat, 1) == 1 or row <= 2**24), "a row is neither empty nor too long")
        for _ in range(repeat):
            for source, size in spans:
                data += sources[number(source)].take(size)
    must(bool(sources[0].at) == ("kept" in file), "a file has `kept` if it uses source 0")
    must(not any(source.rest() for source in sources[1:]), "each part is used up")
    must((len(data), hashlib.sha256(data).hexdigest()) == (file["size"], file["sha256"]), "the file is right")
    return bytes(data)


def formed(cells: np.ndarray, form: str) -> bytes:
    kind, width = cells.dtype.kind, cells.dtype.itemsize
    if form == "plain":
        return cells.tobytes()
    values = cells.ravel().tolist()
    if form == "biased":
        must(kind == "u", "biased cells are unsigned")
        return np.array([value ^ 1 << 8 * width - 1 for value in values], cells.dtype).tobytes()
    must(form == "byte-offset" and kind in "iu" and width <= 4, "the form is known, and suits the dtype")
    data = bytearray()
    for before, value in zip([0, *values], values, strict=False):
        d = (value - before + 2**31) % 2**32 - 2**31
        escape, size = (b"", 1) if abs(d) <= 127 else (b"\x80", 2) if abs(d) <= 32767 else (b"\x80\0\x80", 4)
        data += escape + d.to_bytes(size, "little", signed=True)
    return bytes(data)


def write(members: list[dict[str, Any]], folder: bytes) -> None:
    os.mkdir(folder)
    places = {member["name"]: os.path.join(folder, path(member["name"])) for member in members}
    for member in sorted(members, key=lambda member: member["kind"] == "link"):
        place = places[member["name"]]
        os.makedirs(place if member["kind"] == "folder" else os.path.dirname(place), exist_ok=True)
        if member["kind"] == "link":
            os.symlink(path(member["target"]), place)
        elif member["kind"] == "file" and "target" in member:
            os.link(places[member["target"]], place)
        elif member["kind"] == "file":
            with open(place, "xb") as file:
                file.write(member["data"])
    for member in sorted(members, key=lambda member: member["name"], reverse=True):
        os.utime(places[member["name"]], ns=(member["mtime"],) * 2, follow_symlinks=False)
        if member["kind"] != "link":
            os.chmod(places[member["name"]], member["mode"] & 0o777)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        write(unpack(Path(sys.argv[1]).read_bytes()), os.fsencode(sys.argv[2]))
    except (Invalid, Unsupported, OSError) as error:
        sys.exit(f"{type(error).__name__}: {error}")
