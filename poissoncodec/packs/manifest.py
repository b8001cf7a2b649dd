"""What a pack holds: its arrays, and how each file is put together. spec/packs.md defines the JSON."""

import json
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

VERSION = 1
FILE, FOLDER, LINK = "file", "folder", "link"
PLAIN, BIASED, BYTE_OFFSET = "plain", "biased", "byte-offset"
# The source of a span that is not part of an array. Source n is the file's n-th part, counting from 1.
KEPT = 0
# A row that repeats is held whole, and so is all that comes before a file in a shared Zstandard frame.
MAX_ROW_BYTES, MAX_SKIP_BYTES = 1 << 24, 1 << 20
# No system takes a longer path, and no tree is made on purpose with more parts to a name.
MAX_NAME_BYTES, MAX_DEPTH = 4096, 256
MAX_NUMBER = (1 << 63) - 1


class Array(NamedTuple):
    """A .pmdl of `size` bytes. `name` is what `select` takes."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    size: int


class Part(NamedTuple):
    """An array that lies in a file, where it is called `label`: one of the pack's, or a frame of it."""

    label: str
    array: int
    frame: int | None
    form: str


class Run(NamedTuple):
    """A row of spans, `repeat` times over. A span is a source, and the number of bytes taken from it."""

    repeat: int
    spans: tuple[tuple[int, int], ...]


class Kept(NamedTuple):
    """Where a file's other bytes are: after the first `skip` of the Zstandard frame at `at`."""

    at: int
    size: int
    skip: int


@dataclass(frozen=True, slots=True)
class Member:
    """A file, folder or symbolic link. `mtime` is in nanoseconds.

    `target` is where a link points or, for a file, an earlier file to which it is a hard link.
    `unwrapped` is the suffix that the file lost when it was taken out of its compression.
    """

    name: str
    kind: str
    mode: int
    mtime: int
    target: str = ""
    size: int = 0
    sha256: str = ""
    unwrapped: str = ""
    kept: Kept | None = None
    parts: tuple[Part, ...] = ()
    runs: tuple[Run, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        fields = {"name": self.name, "kind": self.kind, "mode": self.mode, "mtime": self.mtime}
        if self.kind == FILE:
            fields |= {"size": self.size, "sha256": self.sha256}
        optional = ("target", "unwrapped", "kept", "parts", "runs")
        return fields | {key: getattr(self, key) for key in optional if getattr(self, key)}

    def shares(self) -> list[int]:
        """How many of the file's bytes come from each source."""
        sizes = [0] * (1 + len(self.parts))
        for repeat, spans in self.runs:
            for source, size in spans:
                sizes[source] += repeat * size
        return sizes


@dataclass
class Manifest:
    kept_bytes: int = 0
    arrays: list[Array] = field(default_factory=list)
    members: list[Member] = field(default_factory=list)

    @property
    def files(self) -> list[Member]:
        return [member for member in self.members if member.kind == FILE]

    @property
    def unpacked_bytes(self) -> int:
        return sum(member.size for member in self.members)

    def shape_of(self, part: Part) -> tuple[int, ...]:
        return self.arrays[part.array].shape[part.frame is not None :]

    def cells_of(self, part: Part) -> int:
        return math.prod(self.shape_of(part))

    def as_dict(self) -> dict[str, Any]:
        return {
            "version": VERSION,
            "kept_bytes": self.kept_bytes,
            "arrays": [array._asdict() | {"dtype": array.dtype.str} for array in self.arrays],
            "members": [member.as_dict() for member in self.members],
        }

    def text(self) -> bytes:
        return json.dumps(self.as_dict(), separators=(",", ":")).encode()


def parents(name: str) -> list[str]:
    """The folders above a member, from the outermost."""
    return [name[:at] for at, letter in enumerate(name) if letter == "/"]
