"""Shortens the first run. numba compiles one function at a time in a process, so a second one helps."""

import contextlib
import logging
import subprocess
import sys
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def decoder_compiled_aside() -> Iterator[None]:
    """If the encoder needs compiling, have another process put the decoder in the cache meanwhile."""
    with contextlib.ExitStack() as stack:

        def start(notice: logging.LogRecord) -> bool:
            if notice.module == "jit":
                unheard: Any = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
                other = stack.enter_context(
                    subprocess.Popen([sys.executable, "-P", "-m", __name__], **unheard)
                )
                stack.callback(other.kill)
            return True

        logger = logging.getLogger("poissoncodec")
        logger.addFilter(start)
        stack.callback(logger.removeFilter, start)
        yield


if __name__ == "__main__":
    from poissoncodec.base.geometry import Field
    from poissoncodec.models import pyramid

    pyramid.decode([b"\x01\x00"], None, Field((2,), (0,)), 1)  # one level, in a lane of zeros
