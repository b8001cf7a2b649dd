"""The processors and the memory that this process may use."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from pathlib import Path

OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    """Within the affinity mask, and a container's quota."""
    from loky import cpu_count  # It is slow to import, and one tile does not need it.

    return int(cpu_count())


@functools.cache
def memory() -> int:
    """In bytes: the least of the machine's, a container's or a batch job's share, and `ulimit -v`."""
    import psutil

    bounds = [psutil.virtual_memory().total]
    if sys.platform == "linux":
        bounds += [psutil.Process().rlimit(psutil.RLIMIT_AS)[0], *_cgroup_limits()]
    return min(bound for bound in bounds if bound > 0)  # No limit is -1.


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's groups and of the groups above them, under cgroups 2 and 1."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        own = Path(line.split(":", 2)[2].lstrip("/"))
        for group in (own, *own.parents):
            for file in (group / "memory.max", "memory" / group / "memory.limit_in_bytes"):
                with contextlib.suppress(OSError, ValueError):  # There is none, or it says "max".
                    yield int((CGROUPS / file).read_text())
