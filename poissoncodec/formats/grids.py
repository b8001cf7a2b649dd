"""Where the cells of a region, a preview or an estimate lie in the array that it was made from."""

from typing import NamedTuple

from poissoncodec.formats.raw import Shape


class Axis(NamedTuple):
    """Cell n is centred on the original's cell `first + n * step`. An integer index drops its axis."""

    first: float
    step: int
    length: int
    kept: bool = True

    def place(self, original: float) -> float:
        """Where a position along the original's axis lies along this one. Both count centres from 0."""
        return (original - self.first) / self.step


class Change(NamedTuple):
    """How an output differs from the array of shape `original`. `what` is empty if it does not."""

    original: Shape
    axes: tuple[Axis, ...]
    what: str = ""
    keeps_unit: bool = True

    @property
    def shape(self) -> Shape:
        return tuple(axis.length for axis in self.axes if axis.kept)

    @property
    def moves(self) -> bool:
        return self.axes != whole(self.original).axes


def whole(shape: Shape) -> Change:
    return in_place(shape, "")


def in_place(shape: Shape, what: str, keeps_unit: bool = True) -> Change:
    """Other values in the same cells."""
    return Change(shape, tuple(Axis(0, 1, length) for length in shape), what, keeps_unit)


def region(shape: Shape, index: tuple[int | slice, ...]) -> Change:
    axes, words = list(whole(shape).axes), []
    for number, item in enumerate(index):
        cells = range(shape[number])[item]
        if isinstance(cells, int):
            axes[number] = Axis(cells, 1, 1, kept=False)
            words.append(str(cells))
        else:
            axes[number] = Axis(cells.start, cells.step, len(cells))
            stop = "" if cells.stop < 0 else cells.stop
            words.append(f"{cells.start}:{stop}" + f":{cells.step}" * (cells.step != 1))
    return Change(shape, tuple(axes), f"the region [{','.join(words)}], as a NumPy index")


def binned(shape: Shape, block: Shape, what: str) -> Change:
    """Blocks from the first cell on. The last may reach past the array's edge."""
    axes = (Axis((side - 1) / 2, side, -(-length // side)) for length, side in zip(shape, block, strict=True))
    return Change(shape, tuple(axes), what)
