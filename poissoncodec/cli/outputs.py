"""Writes what is made from an array: a picture, or another array under the header that fits it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from poissoncodec.cli import files
from poissoncodec.formats import coordinates, kinds
from poissoncodec.formats.grids import Change

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def header(output: str, metadata: dict[str, Any] | None, change: Change) -> dict[str, Any]:
    """The metadata to write with. None stands for metadata that could not be reached."""
    return coordinates.follow(metadata, kinds.by_suffix(Path(output)) or kinds.NPY, change)


def array(
    output: str, values: np.ndarray, force: bool, metadata: dict[str, Any] | None, change: Change
) -> None:
    files.write_blocks(
        output, values.shape, values.dtype, [((), values)], force, header(output, metadata, change)
    )


def title(source: str, shape: tuple[int, ...]) -> str:
    return kinds.shown(files.title(source, shape))


def picture(figure: "Figure", output: str, force: bool) -> None:
    from poissoncodec.display.pictures import DPI

    with files.writing(output, force) as file:
        figure.savefig(file, format=files.suffix(output, ".png")[1:], dpi=DPI)
