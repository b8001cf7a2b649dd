"""Files and folders to one .pmdz, which is rebuilt and compared with them before it takes its name."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from poissoncodec.api.encode import EFFORTS
from poissoncodec.base import atomic
from poissoncodec.base.limits import DEFAULT_LIMITS, Limits
from poissoncodec.base.progress import Progress
from poissoncodec.errors import PmdlError
from poissoncodec.packs import blobs, container, examine, inputs
from poissoncodec.packs.coding import Coded, Coder
from poissoncodec.packs.contents import Contents
from poissoncodec.packs.examine import Examined
from poissoncodec.packs.found import ChangedError
from poissoncodec.packs.inputs import Input, Name
from poissoncodec.packs.jobs import Crew
from poissoncodec.packs.manifest import FILE
from poissoncodec.packs.rebuild import opened
from poissoncodec.packs.unwrapping import unwrapped

# The files are examined, coded, and rebuilt.
PASSES = 3


@dataclass(frozen=True)
class Packed:
    """What `pack` did. `kept` has the reason for each file that Zstandard had to take.

    `left_out` names the pipes, sockets and devices, and `loose_links` the links that lead out of the pack.
    """

    files: int
    bytes_before: int
    bytes_after: int
    kept: dict[str, str]
    unwrapped: list[str]
    left_out: list[str]
    loose_links: list[str]


def pack(
    paths: Name | Iterable[Name],
    target: Name,
    overwrite: bool = False,
    *,
    effort: str = "default",
    unwrap: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
    limits: Limits | None = None,
) -> Packed:
    """Store files and folders in one .pmdz, from which `unpack` gives every byte back.

    `effort` is "default" or "best". With `unwrap`, what is inside a .gz, .bz2 or .xz file is stored in its
    place. `progress` is called with the bytes done and the bytes in all.
    """
    limits = limits or DEFAULT_LIMITS
    given = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if effort not in EFFORTS:
        raise PmdlError(f"effort must be {' or '.join(EFFORTS)}, not {effort!r}")
    if not given:
        raise PmdlError("there is nothing to pack: no path was given")
    found = inputs.scan(given, limits)
    _check_target(target, found.values())
    limits.require("unpacked_bytes", sum(each.size for each in found.values()))
    with (
        atomic.output(target, overwrite) as draft,
        tempfile.TemporaryDirectory(".part", ".", draft.parent) as scratch,
    ):
        stored = [each for each in found.values() if each.kind]
        reasons: dict[str, str] = {}
        if unwrap:
            # The total is not known yet, so the progress stays at nothing.
            stored, reasons = unwrapped(stored, Path(scratch), Crew(threads, progress, 0), limits)
        crew = Crew(threads, progress, sum(each.size for each in stored), PASSES)
        with contextlib.closing(Contents(Path(scratch))) as contents:
            for coded in _coded(stored, Coder(effort == "best", limits, Path(scratch)), crew):
                contents.add(coded)
        manifest = contents.manifest(stored)
        with draft.open("xb") as file:
            container.write(file, manifest, contents.chunks())
        with opened(draft, limits) as written:
            faults = [f"{name}: {why}" for name, why in written.check(crew).items()]
            faults += written.container.faults()
        # The pack may be in the making inside one of its own folders.
        ours = {Path(scratch).name, *draft.relative_to(Path(target).resolve().parent).parts}
        _require_unchanged(found, inputs.scan(given, limits, ours))
        if faults:
            raise PmdlError(f"the pack failed its check, so it was not written: {faults[0]}")
        size = draft.stat().st_size
    crew.finish()
    return Packed(
        files=len(manifest.files),
        bytes_before=sum({each.identity: each.size for each in found.values()}.values()),
        bytes_after=size,
        kept={name: reasons.get(name, reason) for name, reason in contents.reasons.items()},
        unwrapped=[each.name for each in stored if each.unwrapped],
        left_out=[each.name for each in found.values() if not each.kind],
        loose_links=inputs.loose_links(stored),
    )


def _coded(stored: list[Input], coder: Coder, crew: Crew) -> Iterator[Coded]:
    firsts: dict[tuple[int, int], Input] = {}
    files = [each for each in stored if each.kind == FILE and firsts.setdefault(each.identity, each) is each]

    def weigh(series: list[Examined]) -> int:
        return sum(file.input.size for file in series)

    declined: list[Examined] = []
    for result in crew.each(coder.code, examine.series(files, crew), weigh, blobs.SMALL_BYTES):
        if isinstance(result, Coded):
            yield result
        else:
            declined += result
    yield from crew.each(coder.keep, declined, lambda file: file.input.size, blobs.SMALL_BYTES)


def _check_target(target: Name, found: Iterable[Input]) -> None:
    with contextlib.suppress(FileNotFoundError):
        status = os.stat(target)
        if any(each.identity == (status.st_dev, status.st_ino) for each in found):
            raise PmdlError(f"{target} is one of the inputs; choose another name for the pack")
        if os.path.isdir(target):
            raise PmdlError(f"{target} is a folder; name the pack itself")


def _require_unchanged(before: dict[str, Input], after: dict[str, Input]) -> None:
    for name in before | after:
        if name not in before or name not in after or before[name].stamp != after[name].stamp:
            raise ChangedError((before.get(name) or after[name]).path)
