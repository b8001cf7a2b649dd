"""What the commands that estimate an intensity read: counts, from any file, and their exposure."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

import poissoncodec as pc
from poissoncodec.api.read import reachable_metadata
from poissoncodec.cli import console, files, outputs, packs
from poissoncodec.display import scenes
from poissoncodec.formats import grids
from poissoncodec.formats.choice import Chooser, Source, choose, choose_exposure, describe


class Observed:
    """`given` is what the library takes: a .pmdl file, by itself or from a pack, or else the array."""

    def __init__(
        self, path: Path, select: str | None, chooser: Chooser, limits: pc.Limits, stack: contextlib.ExitStack
    ) -> None:
        self._path, self._limits, self._stack = path, limits, stack
        self.exposure: np.ndarray | None = None
        self.chosen: Source | None = None
        self.sources: list[Source] = []  # The counts' and the exposure's.
        self.given: Any = path
        if packs.is_pack(path):
            self.given = stack.enter_context(packs.coded(path, select, limits))
        elif not files.is_coded(path):
            self.chosen = stack.enter_context(files.arrays([str(path)], select, chooser))
            self.given = self.chosen.array
            self.sources.append(self.chosen)
        if chooser is not choose and not self.chosen:
            raise click.UsageError("--bin takes an event list, and this file holds counts already")

    @property
    def metadata(self) -> dict[str, Any] | None:
        return self.chosen.metadata if self.chosen else reachable_metadata(self.given, self._limits)

    @functools.cached_property
    def counts(self) -> Any:
        """A .pmdl file is opened only when needed, since one that is cut short may still have a parse."""
        return (
            self.given if self.chosen else self._stack.enter_context(pc.open(self.given, limits=self._limits))
        )

    def write(self, output: str, values: np.ndarray, what: str, keeps_unit: bool, force: bool) -> None:
        """Write other values for the same cells, under the counts' header."""
        for source in self.sources:
            files.check_unlinked(output, source)
        outputs.array(output, values, force, self.metadata, grids.in_place(values.shape, what, keeps_unit))
        packs.say_headerless(self._path, output)

    def panels(self, axes: tuple[int, ...] | None) -> list[tuple[int, ...]]:
        """The axes of a picture's panels. Ask before the work, since this refuses what cannot be drawn."""
        scenes.require_room(self.counts.shape)
        return scenes.choose_axes(self.counts.shape, axes)

    def beside(self, intensity: np.ndarray) -> tuple[scenes.Scene, scenes.Scene]:
        upward = scenes.is_upward(self.metadata or {})
        return scenes.of_estimate(np.asarray(self.counts), intensity, self.exposure is not None, upward)


@contextlib.contextmanager
def read(
    source: str,
    select: str | None,
    chooser: Chooser,
    exposure: str | None,
    exposure_select: str | None,
    limits: pc.Limits,
) -> Iterator[Observed]:
    if exposure_select and not exposure:
        raise click.UsageError("--exposure-select goes with --exposure")
    with contextlib.ExitStack() as stack:
        found = Observed(stack.enter_context(files.seekable(source)), select, chooser, limits, stack)
        if found.chosen:
            console.say_source(found.chosen)
        if exposure:
            taken = stack.enter_context(files.arrays([exposure], exposure_select, choose_exposure))
            if found.chosen and taken.name == found.chosen.name and files.same(source, exposure):
                raise pc.PmdlError(f"{taken.name or exposure} cannot be both the counts and the exposure")
            found.sources.append(taken)
            found.exposure = _exposure(taken, exposure, found.counts.shape)
        yield found


def _exposure(taken: Source, path: str, shape: tuple[int, ...]) -> np.ndarray:
    """The exposure, to be broadcast. A column has one value a row, but NumPy would align it last."""
    exposure = np.asarray(taken.array)
    console.say(f"exposure: {taken.name or 'the array'} ({describe(exposure)}) in {files.name(path)}")
    if "column" in taken.metadata.get("fits", taken.metadata.get("text", {})):
        return exposure.reshape(exposure.shape + (1,) * (len(shape) - exposure.ndim))
    return exposure
