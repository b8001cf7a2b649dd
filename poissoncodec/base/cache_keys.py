"""Names a compiled kernel after all that its code depends on. File times play no part."""

import functools
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numba
import numpy as np
import xxhash
from numba.core.serialize import dumps

from poissoncodec.base.cache_folders import PACKAGE

# What compiled code may use outside its own package.
COMMON = ("base/jit.py", "base/scalars.py", "base/flags.py", "base/geometry.py", "entropy")
_SETTINGS = ("BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE")


class Scope(NamedTuple):
    """The kernels that go stale together: those of one model, or of one folder at the package's top."""

    name: str
    root: Path

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Scope":
        package, *parts = function.__module__.split(".")
        if package != "poissoncodec":
            return cls(function.__module__, Path(inspect.getfile(function)))
        parts = parts[: 2 if parts[0] == "models" else 1]
        root = PACKAGE.joinpath(*parts)
        return cls(".".join(parts), root if root.is_dir() else root.with_suffix(".py"))

    def sources(self) -> list[Path]:
        roots = [self.root, *(PACKAGE / name for name in COMMON)]
        if self.root.parent == PACKAGE / "models":  # Models also share the compiled modules beside them.
            roots += [file for file in _modules(self.root.parent, "") if b"jit" in file.read_bytes()]
        return [file for root in dict.fromkeys(roots) for file in _modules(root, "**/") or [root]]

    def fingerprint(self) -> str:
        return xxhash.xxh3_64_hexdigest(b"\0".join(map(Path.read_bytes, self.sources())))


def _modules(folder: Path, depth: str) -> list[Path]:
    return sorted(folder.glob(f"{depth}[!.]*.py"))


# Taken as a scope's first kernel is imported, since the sources may be edited while the process runs.
imported_fingerprint = functools.cache(Scope.fingerprint)


def identity(value: Any) -> str:
    """Tells apart the functions that one `def` makes, by the values that they enclose."""
    function = getattr(value, "py_func", value)
    if not inspect.isfunction(function):
        return xxhash.xxh3_64_hexdigest(dumps(value))
    enclosed = [identity(cell.cell_contents) for cell in function.__closure__ or ()]
    place = function.__module__, function.__qualname__, function.__code__.co_firstlineno
    return xxhash.xxh3_64_hexdigest(repr((place, enclosed)).encode())


def entry_name(function: Callable[..., Any], signature: Any, target: Any) -> str:
    """The file for one signature of a kernel, with this processor, compiler and settings."""
    tools = sys.implementation.cache_tag, getattr(sys, "abiflags", os.name)
    versions = numba.__version__, llvmlite.__version__, np.__version__
    settings = [vars(numba.config)[name] for name in _SETTINGS]
    key = identity(function), str(signature), target.codegen().magic_tuple(), tools, versions, settings
    return f"{function.__name__}-{xxhash.xxh3_64_hexdigest(repr(key).encode())}.kernel"
