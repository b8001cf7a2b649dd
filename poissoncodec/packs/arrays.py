"""Reaches an array inside a pack, without unpacking it."""

import contextlib
import io
import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from poissoncodec.api import read
from poissoncodec.api.encode import encode
from poissoncodec.base.limits import Limits
from poissoncodec.container.source import Origin, Source
from poissoncodec.errors import PmdlError
from poissoncodec.packs import container, rebuild
from poissoncodec.packs.manifest import PLAIN, Manifest, Part, parents


class _Choice(NamedTuple):
    name: str
    part: Part


def is_pack(origin: Origin) -> bool:
    """Whether a path, bytes or a file that can seek hold a pack. Its suffix vouches for a damaged one."""
    if isinstance(origin, str | os.PathLike):
        if os.fspath(origin).lower().endswith(container.SUFFIX):
            return True
        if not os.path.isfile(origin):
            return False
    elif hasattr(origin, "read") and not getattr(origin, "seekable", bool)():
        return False
    with Source(origin) as source:
        return container.begins_a_pack(source.peek(0, container.START_BYTES))


def open(
    source: Origin,
    threads: int | None = None,
    *,
    select: str | None = None,
    limits: Limits | None = None,
    salvage: bool = False,
) -> read.Reader:
    """Open a path, a binary file or bytes for slicing. With `salvage`, damage to the framing is survived.

    `select` names an array in a pack: a stack, a file, or `file:label`. A pack of one array needs none.
    """
    if select is None and not is_pack(source):
        return read.open(source, threads, limits=limits, salvage=salvage)
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(selected(source, select, limits))
        reader = read.open(file, threads, limits=limits, salvage=salvage)
        reader.filename = source if isinstance(source, str | os.PathLike) else None
        stack.callback(reader.close)
        reader.close = stack.pop_all().close  # type: ignore[method-assign]  # The pack closes with it.
        return reader


@contextlib.contextmanager
def selected(source: Origin, select: str | None, limits: Limits | None = None) -> Iterator[IO[bytes]]:
    """An array of a pack as a .pmdl file. One frame of a stack is decoded, and coded again by itself."""
    if select is not None and not is_pack(source):
        raise PmdlError("only a pack has arrays to select from; a .pmdl file holds just one")
    with rebuild.opened(source, limits) as pack:
        part = _choose(pack.manifest, select)
        window: Any = pack.container.array(part.array)
        yield (
            window if part.frame is None else io.BytesIO(encode(pack.reader(part)[part.frame], limits=limits))
        )


def _choose(manifest: Manifest, select: str | None) -> Part:
    wholes = [_Choice(array.name, Part("", n, None, PLAIN)) for n, array in enumerate(manifest.arrays)]
    if not wholes:
        raise PmdlError("the pack holds no array: its files were kept as bytes; unpack them instead")
    found = wholes if select is None else next(filter(None, _matches(manifest, wholes, select)), [])
    if len({(part.array, part.frame) for _, part in found}) == 1:
        return found[0].part
    if found:
        # Frames of two shapes make two stacks, whose patterns may be the same.
        uses = Counter(name for name, _ in found)
        names = rebuild.listed([f"{part.array} ({name})" if uses[name] > 1 else name for name, part in found])
        raise PmdlError(f"the pack has several arrays; choose one with --select: {names}")
    if any(select in (file.name, posixpath.basename(file.name)) for file in manifest.files):
        raise PmdlError(f"{select} was kept as bytes, so the pack has no array of it; unpack it instead")
    raise PmdlError(
        f"the pack has no array '{select}'; it has {rebuild.listed([name for name, _ in wholes])}"
    )


def _matches(manifest: Manifest, wholes: list[_Choice], select: str) -> Iterator[list[_Choice]]:
    """What `select` may mean, from the most exact reading to the loosest."""
    parts = [(file.name, part) for file in manifest.files for part in file.parts]
    own = [(name, _Choice(f"{name}:{part.label}" if part.label else name, part)) for name, part in parts]
    select = select.removeprefix("./")
    yield [choice for choice in (*wholes, *(choice for _, choice in own)) if choice.name == select]
    yield [choice for name, choice in own if name == select]
    yield [choice for choice in wholes if select.rstrip("/") in parents(choice.name)]
    yield [choice for number, choice in enumerate(wholes) if select == str(number)]
    yield [choice for choice in wholes if choice.name.endswith((f"/{select}", f":{select.lstrip('/')}"))]
    yield [c for name, c in own if c.name.endswith(f"/{select}") or name.endswith(f"/{select}")]
