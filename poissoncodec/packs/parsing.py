"""Reads a manifest that anyone may have written. What passes cannot name a place outside its folder."""

import json
import math
import re
from typing import Any

from poissoncodec.base.limits import Limits
from poissoncodec.errors import CorruptError, PmdlError
from poissoncodec.packs import manifest as m
from poissoncodec.packs.unwrap import WRAPPERS
from poissoncodec.values.dtypes import CODES

_DTYPES = {dtype.str: dtype for dtype in CODES}
# The kinds of dtype that each form takes, and their greatest size.
_FORMS = {m.PLAIN: ("biuf", 8), m.BIASED: ("u", 8), m.BYTE_OFFSET: ("iu", 4)}


def parse(text: bytes, limits: Limits) -> m.Manifest:
    try:
        fields = json.loads(text.decode())
    except (ValueError, RecursionError):
        raise CorruptError("the manifest is not JSON") from None
    version = _number(_typed(fields, dict).get("version"), 1)
    if version > m.VERSION:
        raise PmdlError(f"the pack has version {version}, newer than {m.VERSION}; upgrade poissoncodec")
    limits.require("members", len(_typed(fields.get("members"), list)))
    arrays = [_array(_typed(each, dict), limits) for each in _typed(fields.get("arrays"), list)]
    manifest = m.Manifest(_number(fields.get("kept_bytes")), arrays)
    manifest.members = [_member(_typed(each, dict), manifest) for each in fields["members"]]
    _check_tree(manifest.members)
    return manifest


def _must(holds: object, what: str) -> None:
    if not holds:
        raise CorruptError(f"the manifest is malformed: {what}")


def _typed(value: Any, kind: type) -> Any:
    _must(type(value) is kind, "a field is missing or has the wrong type")
    return value


def _number(value: Any, least: int = 0, most: int = m.MAX_NUMBER) -> int:
    _must(least <= _typed(value, int) <= most, "a number is out of range")
    return value


def _row(value: Any, length: int) -> list[Any]:
    _must(len(_typed(value, list)) == length, "a list has the wrong length")
    return value


def _path(value: Any) -> str:
    """Text that stands for one string of bytes, and is the only text to do so."""
    try:
        raw = _typed(value, str).encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        raw = b""
    spelled = raw.decode("utf-8", "surrogateescape") == value
    _must(0 < len(raw) <= m.MAX_NAME_BYTES and b"\0" not in raw and spelled, "a name is not a path")
    return value


def _array(fields: dict[str, Any], limits: Limits) -> m.Array:
    limits.require("axes", len(_typed(fields.get("shape"), list)))
    shape = tuple(_number(side, 1) for side in fields["shape"])
    limits.require("cells", math.prod(shape))
    _must(shape and _typed(fields.get("dtype"), str) in _DTYPES, "an array has no axes, or an unknown dtype")
    return m.Array(
        _typed(fields.get("name"), str), shape, _DTYPES[fields["dtype"]], _number(fields.get("size"))
    )


def _member(fields: dict[str, Any], manifest: m.Manifest) -> m.Member:
    name, kind = _path(fields.get("name")), _typed(fields.get("kind"), str)
    _must(not {"", ".", ".."} & set(name.split("/")), f"the name {name!r} is not a plain relative path")
    _must(name.count("/") < m.MAX_DEPTH, "a name has too many parts")
    _must(kind in (m.FILE, m.FOLDER, m.LINK), "a member is of an unknown kind")
    mode, mtime = _number(fields.get("mode"), 0, 0o7777), _number(fields.get("mtime"), -m.MAX_NUMBER)
    target = _path(fields.get("target")) if kind == m.LINK or "target" in fields else ""
    if kind != m.FILE:
        return m.Member(name, kind, mode, mtime, target)
    size, sha256, unwrapped = (
        _number(fields.get("size")),
        fields.get("sha256", ""),
        fields.get("unwrapped", ""),
    )
    _must(re.fullmatch("[0-9a-f]{64}", _typed(sha256, str)), "a checksum is not a SHA-256")
    _must(_typed(unwrapped, str).lower() in ("", *WRAPPERS), "a file was unwrapped from an unknown suffix")
    kept = m.Kept(*map(_number, _row(fields["kept"], 3))) if "kept" in fields else None
    parts = tuple(_part(each, manifest) for each in _typed(fields.get("parts", []), list))
    runs = tuple(_run(each, len(parts)) for each in _typed(fields.get("runs", []), list))
    member = m.Member(name, kind, mode, mtime, target, size, sha256, unwrapped, kept, parts, runs)
    _check_sizes(member, manifest)
    return member


def _part(value: Any, manifest: m.Manifest) -> m.Part:
    label, number, frame, form = _row(value, 4)
    array = manifest.arrays[_number(number, 0, len(manifest.arrays) - 1)]
    if frame is not None:
        _number(frame, 0, array.shape[0] - 1 if len(array.shape) > 1 else -1)
    kinds, widest = _FORMS.get(_typed(form, str), ("", 0))
    _must(array.dtype.kind in kinds and array.dtype.itemsize <= widest, "a form does not suit its array")
    return m.Part(_typed(label, str), number, frame, form)


def _run(value: Any, parts: int) -> m.Run:
    repeat, listed = _row(value, 2)
    pairs = (_row(span, 2) for span in _typed(listed, list))
    spans = tuple((_number(source, 0, parts), _number(size, 1)) for source, size in pairs)
    fits = _number(repeat, 1) == 1 or sum(size for _, size in spans) <= m.MAX_ROW_BYTES
    _must(spans and fits, "a run's row is empty or too long")
    return m.Run(repeat, spans)


def _check_sizes(member: m.Member, manifest: m.Manifest) -> None:
    kept, *others = shares = member.shares()
    _must(sum(shares) == member.size and bool(kept) == bool(member.kept), "a file's spans do not add up")
    if member.kept:
        at, size, skip = member.kept
        _must(at + size <= manifest.kept_bytes and skip <= m.MAX_SKIP_BYTES, "kept bytes are out of range")
    for part, size in zip(member.parts, others, strict=True):
        cells, width = manifest.cells_of(part), manifest.arrays[part.array].dtype.itemsize
        fits = cells <= size <= 7 * cells if part.form == m.BYTE_OFFSET else size == cells * width
        _must(fits, "a file's spans do not fit its array")


def _check_tree(members: list[m.Member]) -> None:
    named: dict[str, m.Member] = {}
    for member in members:
        _must(member.name not in named, f"{member.name!r} is named twice")
        if member.kind == m.FILE and member.target:
            first = named.get(member.target)
            same = first and not first.target and first.sha256 == member.sha256
            _must(same, "a hard link does not name an earlier file with the same bytes")
        named[member.name] = member
    for folder in {member.name.rpartition("/")[0] for member in members} - {""}:
        for name in (*m.parents(folder), folder):
            _must(name not in named or named[name].kind == m.FOLDER, f"{name!r} has members but is no folder")
