"""How hot loops are compiled.

Compiled code allocates nothing: callers pass every array in. That frees it of numba's reference
counting, which is slow to compile and to run.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload

from poissoncodec.base.cache import KernelCache
from poissoncodec.base.linking import StepCompiler

F = TypeVar("F", bound=Callable[..., Any])
Record = Any  # An element of a `records` array. Compiled code passes it as one pointer.

LINE = 64  # bytes in a cache line
_njit: Any = numba.njit  # Its type hints lack these options.
_OPTIONS: Any = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, "no_rewrites": True}
# Unless it names them, a function takes these from whichever caller compiles it first.
_OWN: Any = {"forceinline": False, "fastmath": False}


def step(function: F, **options: Any) -> F:
    """Compile a function that only other compiled functions call."""
    options = _OPTIONS | _OWN | options
    return cast(F, _njit(function, no_cpython_wrapper=True, pipeline_class=StepCompiler, **options))


def inline(function: F) -> F:
    """Compile a step that belongs inside its caller's loop."""
    return step(function, forceinline=True)


def glue(function: F) -> F:
    """Paste a function into its one caller. Each layer of steps compiles all of those below it again."""
    return step(function, inline="always")


def summing(function: F) -> F:
    """Compile a step whose sums may be taken in any order, so that they vectorise. Not for decoders."""
    return step(function, fastmath={"reassoc"})


def by_type(choose: Callable[[np.dtype], F]) -> F:
    """A step that `choose` picks by the dtype of its one argument, a record. The others are not compiled."""

    def call(record: Record) -> Any:
        return choose(record.dtype)(record)

    def typed(record: Any) -> F:
        return choose(record.dtype)

    options: Any = _OPTIONS | _OWN | {"no_cpython_wrapper": True, "pipeline_class": StepCompiler}
    overload(call, jit_options=options, strict=False)(typed)
    return cast(F, call)


def records(**fields: Any) -> np.dtype:
    """A dtype whose fields kernels read as attributes, compiled or not. Its size is whole cache lines."""
    packed = np.dtype(list(fields.items()), align=True)
    formats, offsets = zip(*(packed.fields or {}).values(), strict=True)
    size = -(-packed.itemsize // LINE) * LINE
    layout: Any = {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size}
    scalar = np.record if vars(numba.config)["DISABLE_JIT"] else np.void  # np.record is slow to index.
    return np.dtype((scalar, np.dtype(layout, align=True)))


def aligned(count: int, dtype: np.dtype | type) -> np.ndarray:
    """Zeros that start on a cache line. Vectors that straddle two take half as long again."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + LINE, np.uint8)
    return raw[-raw.ctypes.data % LINE :][:size].view(dtype)


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    compiled = _njit(function, nogil=True, **_OPTIONS, **_OWN)
    if compiled is not function:  # NUMBA_DISABLE_JIT leaves it as it is.
        KernelCache.attach(compiled)
    return cast(F, compiled)
