"""Where compiled kernels are kept. They are pickles, so whoever can write one can run code as its reader."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numba
import xxhash

PACKAGE = Path(__file__).resolve().parents[1]
# A folder that cannot take this much counts as full. The largest kernels are about this size.
PROBE_BYTES = 1 << 20


class Folder(NamedTuple):
    """`guard` is set when the user did not choose the place: a parent of `path` that must be private."""

    path: Path
    guard: Path | None = None
    temporary: bool = False

    def read(self, name: str) -> bytes | None:
        """A file's bytes, unless it is missing, unreadable or perhaps another user's."""
        with contextlib.suppress(OSError):
            if self.trusted():
                with (self.path / name).open("rb") as file:
                    # The guard could have been swapped since it was checked. An open file cannot.
                    if not self.guard or _ours(os.fstat(file.fileno())):
                        return file.read()
        return None

    def prepare(self, subfolder: str) -> bool:
        """Make a subfolder, and tell whether it is safe to use and has room."""
        with contextlib.suppress(OSError):
            if self.guard:
                self.guard.mkdir(0o700, parents=True, exist_ok=True)
            if self.trusted():
                (self.path / subfolder).mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryFile(dir=self.path / subfolder) as probe:
                    probe.write(bytes(PROBE_BYTES))
                return True
        return False

    def trusted(self) -> bool:
        if not self.guard or os.name != "posix":  # On Windows both fallbacks lie in the user's profile.
            return True
        status = self.guard.lstat()
        return stat.S_ISDIR(status.st_mode) and _ours(status) and not status.st_mode & 0o022


def _ours(status: os.stat_result) -> bool:
    return os.name != "posix" or status.st_uid in (0, os.geteuid())


def folders() -> Iterator[Folder]:
    """The places to read and write, best first. The later ones are worked out only when they are needed."""
    # Each installation has folders of its own, so that none takes another's kernels for stale ones.
    if chosen := vars(numba.config)["CACHE_DIR"]:
        first = Path(chosen).absolute() / f"poissoncodec-{_digest(PACKAGE)}"
    else:
        first = PACKAGE / "__pycache__" / "kernels"
    yield Folder(first)

    import platformdirs

    with contextlib.suppress(RuntimeError):  # There is no home.
        if (home := platformdirs.user_cache_path("poissoncodec", appauthor=False)).is_absolute():
            yield Folder(home / _digest(first), home)
    with contextlib.suppress(FileNotFoundError):  # There is no temporary folder.
        private = Path(tempfile.gettempdir(), f"poissoncodec-{os.geteuid() if os.name == 'posix' else 0}")
        yield Folder(private / _digest(first), private, temporary=True)


def _digest(path: Path) -> str:
    return xxhash.xxh3_64_hexdigest(os.fsencode(path))
