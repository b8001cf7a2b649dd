"""Options that several commands share, and the small languages of their values."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import click

import poissoncodec as pc
from poissoncodec.cli import console
from poissoncodec.formats.bins import Wanted
from poissoncodec.formats.choice import Chooser, choose
from poissoncodec.formats.events import Binning

# Kept as text, since Path would turn the file "./-" into the pipe "-".
FILE = click.Path(allow_dash=True, readable=False)
LIMITS = [field.name for field in dataclasses.fields(pc.Limits)]
Index = tuple[int | slice, ...]


class Parsed(click.ParamType):
    """A value that `read` makes from text, raising ValueError when it cannot."""

    def __init__(self, name: str, example: str, read: Callable[[str], Any]) -> None:
        self.name, self.example, self.read = name, example, read

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.read(value)
        except ValueError:
            self.fail(f"expected something like {self.example}, not {value!r}", param, ctx)


def integers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.replace("x", ",").split(",")))


def size(text: str) -> int:
    """A whole number, which may end in k, M, G or T for powers of 1000."""
    power = {"k": 1, "M": 2, "G": 3, "T": 4}.get(text[-1:], 0)
    number = int(text[:-1] if power else text) * 1000**power
    if number < 0:
        raise ValueError(text)
    return number


def index(text: str) -> Index:
    def item(part: str) -> int | slice:
        if ":" not in part:
            return int(part)
        ends = [int(end) if end.strip() else None for end in part.split(":")]
        if len(ends) > 3 or ends[2:] == [0]:
            raise ValueError(part)
        return slice(*ends)

    return tuple(map(item, text.split(",")))


def _marks(text: str) -> tuple[int | float, ...]:
    def number(part: str) -> int | float:
        return int(part) if part.strip().lstrip("+-").isdecimal() else float(part)

    return () if text == "none" else tuple(map(number, text.split(",")))


def _bins(text: str) -> Binning:
    def wanted(part: str) -> Wanted:
        column, *rest = part.split(":")
        width, *span = numbers = list(map(float, rest))
        if not column.strip() or width <= 0 or not all(map(math.isfinite, numbers)):
            raise ValueError(part)
        if not span:
            return Wanted(column.strip(), width)
        low, high = span
        if low >= high:
            raise ValueError(part)
        return Wanted(column.strip(), width, (low, high))

    return Binning(tuple(map(wanted, text.split(","))))


def _chooser(ctx: click.Context, param: click.Parameter, given: Binning | None) -> Chooser:
    return given or choose


def _limit(text: str) -> tuple[str, int]:
    name, value = text.split("=")
    return name.replace("-", "_"), size(value)


def _limits(ctx: click.Context, param: click.Parameter, given: tuple[tuple[str, int], ...]) -> Any:
    for name, _ in given:
        if name not in LIMITS:
            raise click.BadParameter(f"{name!r} is not one of {', '.join(LIMITS)}")
    return pc.Limits(**dict(given))


def _quiet(ctx: click.Context, param: click.Parameter, value: bool) -> None:
    console.Notices.quiet = value


force = click.option("-f", "--force", is_flag=True, help="Replace an output that exists.")
quiet = click.option(
    "-q",
    "--quiet",
    is_flag=True,
    expose_value=False,
    callback=_quiet,
    help="Print only errors, and what is left out.",
)
threads = click.option(
    "-T", "--threads", type=click.IntRange(1), metavar="N", help="Threads. Default: all cores."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
select = click.option("--select", metavar="NAME", help="The array to read, where a file holds several.")
exposure = click.option("--exposure", type=FILE, help="An array of each cell's exposure.")
exposure_select = click.option(
    "--exposure-select", metavar="NAME", help="The exposure, where its file holds several arrays."
)
bins = click.option(
    "--bin",
    "chooser",
    type=Parsed("COLUMN:WIDTH[:LOW:HIGH],..", "x:8,y:8 or time:0.5:0:600", _bins),
    callback=_chooser,
    metavar="COLUMN:WIDTH[:LOW:HIGH],..",
    help="Count an event list's rows in bins on these columns. The first is the fastest axis.",
)
marks = click.option(
    "--marks",
    type=Parsed("V,..", "-1,65535,nan or none", _marks),
    help="The values that mark gaps and bad cells, or 'none'. Default: found from the array.",
)
limits = click.option(
    "--limit",
    "limits",
    multiple=True,
    type=Parsed("NAME=N", "cells=2T", _limit),
    callback=_limits,
    help=f"Raise or lower a limit: {', '.join(LIMITS)}.",
)
axes = click.option(
    "--axes",
    type=Parsed("A[,B[,C[,D]]]", "0,1", integers),
    help="The picture's axes: a series has one, an image two; then one for a spectrum or two for a pattern.",
)
