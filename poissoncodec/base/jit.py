"""How hot loops are compiled.

Compiled code allocates nothing: callers pass every array in. That frees it of numba's reference
counting, which is slow to compile and to run.
"""

import functools
import inspect
import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])
Record = Any  # An element of a `records` array. Compiled code passes it as one pointer.

LINE = 64  # bytes in a cache line
_njit: Any = numba.njit  # Its type hints lack these options.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, "no_rewrites": True}


def step(function: F, **options: Any) -> F:
    """Compile a function that only other compiled functions call."""
    return cast(F, _njit(function, no_cpython_wrapper=True, **_OPTIONS, **options))


def inline(function: F) -> F:
    """Compile a step that belongs inside its caller's loop."""
    return step(function, forceinline=True)


def glue(function: F) -> F:
    """Paste a function into its one caller. Each layer of steps compiles all of those below it again."""
    return step(function, inline="always")


def summing(function: F) -> F:
    """Compile a step whose sums may be taken in any order, so that they vectorise. Not for decoders."""
    return step(function, fastmath={"reassoc"})


def records(**fields: Any) -> np.dtype:
    """A dtype whose fields read as attributes, compiled or not. Its size is whole cache lines."""
    packed = np.dtype(list(fields.items()), align=True)
    formats, offsets = zip(*(packed.fields or {}).values(), strict=True)
    size = -(-packed.itemsize // LINE) * LINE
    layout: Any = {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size}
    return np.dtype((np.record, np.dtype(layout, align=True)))


def aligned(count: int, dtype: np.dtype | type) -> np.ndarray:
    """Zeros that start on a cache line. Vectors that straddle two take half as long again."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + LINE, np.uint8)
    return raw[-raw.ctypes.data % LINE :][:size].view(dtype)


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    # numba names the cache after the function and watches the function's own file only.
    function.__qualname__ += f"_{_fingerprint(Path(inspect.getfile(function)).parent):08x}"
    try:
        return cast(F, _njit(function, nogil=True, cache=True, **_OPTIONS))
    except RuntimeError:  # No cache folder is writable, so each process compiles for itself.
        return cast(F, _njit(function, nogil=True, **_OPTIONS))


@functools.cache
def _fingerprint(folder: Path) -> int:
    """A checksum of all that a kernel in `folder` may call, and of how it is compiled."""
    sources = sorted({*folder.glob("*.py"), *Path(__file__).parents[1].joinpath("entropy").glob("*.py")})
    return zlib.crc32(b"".join(map(Path.read_bytes, sources)), bool(vars(numba.config)["BOUNDSCHECK"]))


class _Notice(event.Listener):
    """Logs, once, why the first run is slow."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("poissoncodec"):
            self.said = True
            logging.getLogger("poissoncodec").info("compiling for this machine; later runs skip this")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
