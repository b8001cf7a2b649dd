"""The command line. Each command imports what is slow to load only when it needs it."""

import atexit
import contextlib
import gc
import importlib
import logging
import pkgutil
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from poissoncodec.cli import commands, console
from poissoncodec.errors import LimitError, PmdlError


class _Commands(click.Group):
    """Imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(importlib.import_module(f"{commands.__name__}.{cmd_name}"), cmd_name)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 done; 1 refused, damaged or failed; 2 bad usage; "
    "3 the data are intact but the books do not balance; 4 salvaged from a damaged file.",
)
@click.version_option(package_name="poissoncodec")
def program() -> None:
    """A lossless, progressive codec for arrays of counts. A file named - is a pipe."""


def run(args: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code. A failure is one line on standard error."""
    try:
        return program.main(args, "poissoncodec", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        console.complain(error.format_message())
        return error.exit_code
    except LimitError as error:
        console.complain(str(error) + (" (--limit NAME=N)" if "past the limit" in str(error) else ""))
    except PmdlError as error:
        console.complain(str(error))
    except OSError as error:
        console.complain(": ".join(str(part) for part in [error.filename, error.strerror or error] if part))
    except MemoryError:
        console.complain("out of memory")
    return console.FAILED


def main() -> NoReturn:
    # numba makes many objects that live to the end. Collecting among them is a sixth of a short run's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    logger = logging.getLogger("poissoncodec")
    logger.addHandler(console.Notices())
    logger.setLevel(logging.INFO)
    console.catch_signals()
    try:
        sys.exit(run())
    except console.Stopped as stopped:
        with contextlib.suppress(OSError):  # After a hang-up there is no terminal to tell.
            console.complain(f"stopped by {stopped.signal.name}")
        # Dying of the signal, now that all is tidy, lets a calling shell loop stop too.
        signal.signal(stopped.signal, signal.SIG_DFL)
        signal.raise_signal(stopped.signal)
        raise
