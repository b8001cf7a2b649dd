"""What the commands that estimate an intensity read: counts, from any file, and their exposure."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import click
import numpy as np

import poissoncodec as pc
from poissoncodec.cli import console, files, scenes
from poissoncodec.cli.commands.parse import _exposure
from poissoncodec.formats.choice import choose_exposure


class Observed(NamedTuple):
    """`given` is what the library takes: the path of a .pmdl file, or else the array."""

    given: Any
    counts: Any
    metadata: dict[str, Any]
    exposure: np.ndarray | None

    def panels(self, axes: tuple[int, ...] | None) -> list[tuple[int, ...]]:
        """The axes of a picture's panels. Ask before the work, since this refuses what cannot be drawn."""
        if math.prod(self.counts.shape) > scenes.MOST_CELLS:
            raise pc.PmdlError("the array is too large to draw beside its estimate; write an array instead")
        return scenes.choose_axes(self.counts.shape, axes)

    def beside(self, intensity: np.ndarray) -> tuple[scenes.Scene, scenes.Scene]:
        upward = scenes.is_upward(self.metadata)
        return scenes.of_estimate(np.asarray(self.counts), intensity, self.exposure is not None, upward)


@contextlib.contextmanager
def read(
    source: str, select: str | None, exposure: str | None, exposure_select: str | None, limits: pc.Limits
) -> Iterator[Observed]:
    if exposure_select and not exposure:
        raise click.UsageError("--exposure-select goes with --exposure")
    with contextlib.ExitStack() as stack:
        path = stack.enter_context(files.seekable(source))
        if coded := files.is_coded(path):
            reader = stack.enter_context(pc.open(path, limits=limits))
            found = Observed(path, reader, reader.metadata, None)
        else:
            chosen = stack.enter_context(files.arrays([str(path)], select))
            console.say_source(chosen)
            found = Observed(chosen.array, chosen.array, chosen.metadata, None)
        if exposure:
            taken = stack.enter_context(files.arrays([exposure], exposure_select, choose_exposure))
            if not coded and taken.name == chosen.name and files.same(source, exposure):
                raise pc.PmdlError(f"{taken.name or exposure} cannot be both the counts and the exposure")
            found = found._replace(exposure=_exposure(taken, exposure, found.counts.shape))
        yield found
