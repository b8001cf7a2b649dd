"""What the user sees: messages, progress and exit codes. All but a command's result goes to stderr."""

import contextlib
import logging
import math
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from types import FrameType

import click

from poissoncodec.display.words import density as density
from poissoncodec.display.words import dimensions as dimensions
from poissoncodec.display.words import marks as marks
from poissoncodec.display.words import regions as regions
from poissoncodec.formats.choice import LISTED, Source
from poissoncodec.formats.kinds import shown

FAILED, UNBALANCED, SALVAGED = 1, 3, 4
# Work shorter than this shows no progress bar.
PATIENCE_SECONDS = 0.5

_received: list[signal.Signals] = []


class Stopped(BaseException):
    """A signal asked us to stop. As an exception, it removes temporary files on its way out."""

    def __init__(self, received: signal.Signals) -> None:
        self.signal = received


def catch_signals() -> None:
    def stop(number: int, frame: FrameType | None) -> None:
        _received.append(signal.Signals(number))
        handled = sys.exception()
        while handled and not isinstance(handled, Stopped):
            handled = handled.__context__
        if not handled:  # A second signal must not cut the tidying short.
            raise Stopped(_received[0])

    for each in signal.Signals:
        # A signal that the caller ignores, as nohup does, stays ignored.
        if each.name in ("SIGINT", "SIGTERM", "SIGHUP") and signal.getsignal(each) != signal.SIG_IGN:
            signal.signal(each, stop)


def say(message: str) -> None:
    """Tell the user something that --quiet leaves out."""
    if not Notices.quiet:
        click.echo(shown(message), err=True)


def complain(message: str) -> None:
    click.echo(f"poissoncodec: {shown(message)}", err=True)


class Notices(logging.Handler):
    """Shows the library's log, which says when kernels are being compiled, from any thread."""

    quiet = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.quiet or record.levelno >= logging.WARNING:
            complain(record.getMessage())


@contextlib.contextmanager
def progress(verb: str, unit: str = "cell") -> Iterator[Callable[[int, int], None]]:
    """A callback for the library's `progress=`. It draws a bar when stderr is a terminal."""
    with contextlib.ExitStack() as stack:
        bar = None
        if sys.stderr.isatty() and not Notices.quiet:
            from tqdm import tqdm

            style = {"unit": unit, "unit_scale": True, "leave": False, "delay": PATIENCE_SECONDS}
            bar = stack.enter_context(tqdm(desc=verb, **style))

        def report(done: int, total: int) -> None:
            if _received:  # Python drops an exception that a signal raises inside a finalizer or C callback.
                raise Stopped(_received[0])
            if bar is not None:
                bar.total = total
                bar.update(done - bar.n)

        yield report


def speed(shape: tuple[int, ...], started: float) -> str:
    seconds = time.perf_counter() - started
    return f"{seconds:.2f} s, {math.prod(shape) / seconds / 1e6:,.4g} Mcell/s"


def say_marks(cells: Mapping[str, int]) -> None:
    if cells:
        say(f"marks, which are kept but not counted: {marks(cells)}")


def say_source(source: Source) -> None:
    """Say which of a file's arrays was read and how, and what else in the file was not."""
    say_reading(source)
    if source.others:
        say(f"left out: {left_out(source)}")


def say_reading(source: Source) -> None:
    if source.name:
        say(f"read {source.name}")
    for note in source.notes:
        say(note)


def warn_left_out(source: Source, holder: str) -> None:
    """Say what a .pmdl lacks of its original, even under --quiet: the user may be about to delete that."""
    if source.others:
        advice = "`poissoncodec pack` keeps whole files"
        click.echo(shown(f"left out: {left_out(source)}. {holder} does not hold these; {advice}"), err=True)


def left_out(source: Source) -> str:
    more = f" and {len(source.others) - LISTED:,} more" if len(source.others) > LISTED else ""
    return "; ".join(source.others[:LISTED]) + more
