"""Keeps compiled kernels on disk: one checksummed file for each signature, and no index.

numba's own cache watches only a function's own file, passes over read-only folders, fails on a damaged
one, and lets processes that start together each compile. No trouble with this one stops a kernel running.
"""

import contextlib
import functools
import logging
import pickle
import shutil
import sys
import time
from collections.abc import Callable
from typing import Any

import xxhash
from numba.core import sigutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from poissoncodec.base import atomic
from poissoncodec.base.cache_folders import Folder, folders
from poissoncodec.base.cache_keys import Scope, entry_name, identity, imported_fingerprint
from poissoncodec.errors import PmdlError

CHECKSUM_BYTES = 16
POLL_SECONDS = 0.1
# A process that another has supplied with a kernel leaves it this long to start on the next. Taking turns
# would cost more, since each process has to set up the compiler and compile the kernels' shared steps.
HEAD_START_SECONDS = 2.0
# The system frees a dead process's lock. One that is held this long belongs to a stopped process.
PATIENCE_SECONDS = 120.0

UNKEPT = "no folder can keep the kernels, so each run compiles them; set NUMBA_CACHE_DIR to one that can"


class KernelCache(NullCache):
    """Takes the place of a dispatcher's cache. numba calls it from one thread at a time."""

    # Of the whole process: whether another compiled the last missing kernel, and whether one never did.
    following = gave_up = False
    # The folders that this process has written to, and why a kernel was not written, if one was not.
    written: set[Folder] = set()  # noqa: RUF012
    unkept = ""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._scope = function, Scope.of(function)
        self._fingerprint = imported_fingerprint(self._scope)
        self._subfolder = f"{self._scope.name}-{self._fingerprint}"
        self._locks = contextlib.ExitStack()

    @classmethod
    def attach(cls, dispatcher: Any) -> None:
        function, compile_ = dispatcher.py_func, dispatcher.compile
        if function.__closure__:  # The name goes into the code's symbols, which must differ.
            function.__qualname__ += f"_{identity(function)}"
        dispatcher._cache = cache = cls(function)

        def compile_and_unlock(signature: Any) -> Any:
            with global_compiler_lock, cache._locks:
                return compile_(signature)

        dispatcher.compile = compile_and_unlock

    def load_overload(self, sig: Any, target_context: Any) -> CompileResult | None:
        """The compiled kernel, or None once it is this process's turn to compile it."""
        name = f"{self._subfolder}/{entry_name(self._function, sig, target_context)}"
        load = functools.partial(_load, name, sig, target_context)
        if found := load():
            return found
        folder = next((folder for folder in folders() if self._prepare(folder)), None)
        if folder:
            with contextlib.suppress(OSError, NotImplementedError):  # The file system has no locks.
                found = self._await_turn(f"{folder.path / name}.lock", load)
        KernelCache.following = found is not None
        if not found:
            _announce(folder)
        return found

    def _await_turn(self, path: str, load: Callable[[], CompileResult | None]) -> CompileResult | None:
        """Wait until the kernel has been compiled elsewhere, or until its lock is ours."""
        import filelock

        lock, start = filelock.FileLock(path, blocking=False), time.monotonic()
        while not (found := load()) and not KernelCache.gave_up:
            waited = time.monotonic() - start
            if waited >= HEAD_START_SECONDS or not KernelCache.following:
                try:
                    self._locks.enter_context(lock)
                    return load()
                except filelock.Timeout:
                    _say("waiting for another process that is compiling for this machine")
            KernelCache.gave_up = waited > PATIENCE_SECONDS
            time.sleep(POLL_SECONDS)
        return found

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            reason = f"{self._function.__name__} holds an address or a large array, so each run compiles it"
        elif not self._is_current():
            reason = "poissoncodec has changed since this run began, so the next run compiles again"
        else:
            body = dumps(cres._replace(type_annotation="")._reduce())
            name = entry_name(self._function, sig, cres.target_context)
            if any(self._write(folder, name, body) for folder in folders()):
                return
            reason = UNKEPT
        KernelCache.unkept = reason
        _say(reason)

    def _is_current(self) -> bool:
        """Whether the sources on disk are still those that were imported."""
        with contextlib.suppress(OSError):
            return self._scope.fingerprint() == self._fingerprint
        return False

    def _write(self, folder: Folder, name: str, body: bytes) -> bool:
        with contextlib.suppress(OSError, PmdlError):
            if self._prepare(folder):
                with atomic.output(folder.path / self._subfolder / name, overwrite=True) as draft:
                    draft.write_bytes(xxhash.xxh3_128_digest(body) + body)
                KernelCache.written.add(folder)
                return True
        return False

    def _prepare(self, folder: Folder) -> bool:
        """Clear out the kernels of this scope's earlier sources, and tell whether new ones can be kept."""
        with contextlib.suppress(OSError):
            if folder.trusted() and self._is_current():
                for other in folder.path.glob(f"{self._scope.name}-*"):
                    if other.name != self._subfolder:
                        shutil.rmtree(other, ignore_errors=True)
        return folder.prepare(self._subfolder)


def _load(name: str, signature: Any, target: Any) -> CompileResult | None:
    for folder in folders():
        data = folder.read(name) or b""
        body = memoryview(data)[CHECKSUM_BYTES:]
        if xxhash.xxh3_128_digest(body) == data[:CHECKSUM_BYTES]:
            # Running code needs only numba's runtime. Setting up the whole compiler takes far longer.
            rtsys.initialize(target)
            with contextlib.suppress(Exception):  # A pickle may raise anything. Compiling replaces it.
                found = CompileResult._rebuild(target, *pickle.loads(body))
                if found.signature.args == tuple(sigutils.normalize_signature(signature)[0]):
                    return found
    return None


def _announce(folder: Folder | None) -> None:
    if not folder:
        _say(UNKEPT)
    elif folder.temporary:
        _say(f"compiling for this machine; later runs skip this while {folder.guard} is kept")
    else:
        _say("compiling for this machine; later runs skip this")


@functools.cache
def _say(message: str) -> None:
    """Log a message once. Only warnings show by default, and at a prompt or in a notebook someone waits."""
    level = logging.WARNING if hasattr(sys, "ps1") else logging.INFO
    logging.getLogger("poissoncodec").log(level, message)
