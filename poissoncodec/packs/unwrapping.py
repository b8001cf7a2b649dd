"""Puts what is inside compressed files in their place, for `--unwrap`."""

import os
from collections import Counter
from pathlib import Path

from poissoncodec.base.limits import Limits
from poissoncodec.errors import CorruptError
from poissoncodec.packs import blobs, unwrap
from poissoncodec.packs.inputs import Input
from poissoncodec.packs.jobs import Crew, Means
from poissoncodec.packs.manifest import FILE, LINK, parents

# Unwrapping is for one thread, so only files that would hold up Ctrl-C take their turn alone.
LARGE_BYTES = 1 << 25
TAKEN = "not unwrapped, since its inner name is taken or a link points at it"
DAMAGED = "not unwrapped, since its compression is damaged"


def unwrapped(
    inputs: list[Input], scratch: Path, crew: Crew, limits: Limits
) -> tuple[list[Input], dict[str, str]]:
    """The inputs with each wrapped file's contents in a scratch file, and why any stayed wrapped."""
    split = {each.name: os.path.splitext(each.name) for each in inputs if each.kind == FILE}
    inner = {name: stem for name, (stem, suffix) in split.items() if suffix.lower() in unwrap.WRAPPERS}
    names = {name for each in inputs for name in (*parents(each.name), each.name)}
    uses = Counter([*inner.values(), *names])
    targets = {os.path.realpath(each.path) for each in inputs if each.kind == LINK}
    linked = {each.name for each in inputs if each.name in inner and os.path.realpath(each.path) in targets}
    reasons = {name: TAKEN for name, stem in inner.items() if uses[stem] > 1 or name in linked}

    def work(each: Input, means: Means) -> Input:
        if each.name not in inner or each.name in reasons:
            return each
        (name, suffix), path, size = split[each.name], blobs.scratch_file(scratch), 0
        try:
            with path.open("xb") as file:
                for chunk in unwrap.contents(each.path, suffix):
                    limits.require("unpacked_bytes", size := size + len(chunk))
                    file.write(chunk)
                    means.progress(0, 1)
        except CorruptError:
            path.unlink()
            reasons[each.name] = DAMAGED
            return each
        status = path.stat()
        identity = (status.st_dev, status.st_ino)
        return each._replace(name=name, path=str(path), size=size, identity=identity, unwrapped=suffix)

    return list(crew.each(work, inputs, lambda each: each.size, LARGE_BYTES)), reasons
