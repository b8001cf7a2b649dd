"""Decoding to a sparse file without passing over the zeros."""

from pathlib import Path

import poissoncodec as pc
from poissoncodec.base.progress import Progress
from poissoncodec.formats import kinds, raw


def blocks(reader: pc.Reader, output: str, progress: Progress) -> raw.Blocks:
    """The whole array for `output`: tile by tile, or as one sparse block where the format is sparse."""
    kind = kinds.by_suffix(Path(output))
    if kind and kind.sparse:
        yield raw.bounded((), reader.shape), reader.sparse(progress)
    else:
        yield from reader.tiles(progress)
