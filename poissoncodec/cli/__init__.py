"""The command line. Each command imports what is slow to load only when it needs it."""

import atexit
import contextlib
import gc
import logging
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from poissoncodec.cli import console, decode, encode, info, parse, preview, verify
from poissoncodec.errors import LimitError, PmdlError


@click.group(
    commands=[encode.encode, decode.decode, preview.preview, parse.parse, verify.verify, info.info],
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 done; 1 refused, damaged or failed; 2 bad usage; "
    "3 the data are intact but the books do not balance; 4 salvaged from a damaged file.",
)
@click.version_option(package_name="poissoncodec")
def commands() -> None:
    """A lossless, progressive codec for arrays of counts. A file named - is a pipe."""


def run(args: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code. A failure is one line on standard error."""
    try:
        return commands.main(args, "poissoncodec", standalone_mode=False) or 0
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
