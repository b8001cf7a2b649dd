"""Timing, tables and inputs that the benchmark's commands share."""

import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
import numpy as np
import psutil

from corpus import synthetic

T = TypeVar("T")

COMMAND = [sys.executable, "-m", "poissoncodec"]
# A call is repeated, and its best time kept, until it has had this many runs or this much time.
RUNS, PATIENCE_SECONDS = 5, 0.25
POLL_SECONDS = 0.01

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
crop_option = click.option("--cells", type=int, help="Crop each array to at most this many cells.")


def timed(call: Callable[..., T], *args: Any, **options: Any) -> tuple[float, T]:
    """The best time of a call in seconds, and its result."""
    times: list[float] = []
    while len(times) < RUNS and sum(times) < PATIENCE_SECONDS:
        start = time.perf_counter()
        result = call(*args, **options)
        times.append(time.perf_counter() - start)
    return min(times), result


def command(*args: object, env: dict[str, str] | None = None) -> tuple[float, str]:
    """Run the command line once. Return its wall time, and what it said."""
    start = time.perf_counter()
    done = subprocess.run([*COMMAND, *map(str, args)], capture_output=True, text=True, env=env)
    if done.returncode:
        raise click.ClickException(f"{args[0]} failed: {done.stderr}")
    return time.perf_counter() - start, done.stderr


def watch(*args: object) -> tuple[float, float]:
    """Run the command line. Return its seconds, and its peak anonymous memory in MB (Linux only)."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen([*COMMAND, *map(str, args), "--quiet"]) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                memory = process.memory_info()
                peak = max(peak, memory.rss - memory.shared)
            time.sleep(POLL_SECONDS)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - start, peak / 1e6


def require_same(given: np.ndarray, decoded: np.ndarray) -> None:
    same_kind = (given.shape, given.dtype) == (decoded.shape, decoded.dtype)
    if not (same_kind and np.array_equal(given, decoded, equal_nan=given.dtype.kind == "f")):
        raise click.ClickException("the decoded array differs from the input")


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    click.echo(f"\n### {title}\n\n| {' | '.join(header)} |\n|---{'|--:' * (len(header) - 1)}|")
    for row in rows:
        click.echo(f"| {' | '.join(map(_cell, row))} |")


def sides(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else str(value).replace("|", "\\|")


def arrays(folder: Path, cells: int | None = None) -> Iterator[tuple[str, np.ndarray]]:
    """Each .npy file of a folder, and the first array of each .npz, halved until it fits in `cells`."""
    paths = sorted(folder.glob("*.np[yz]"))
    if not paths:
        raise click.ClickException(f"{folder} holds no .npy or .npz file")
    for path in paths:
        loaded = np.load(path)
        counts = loaded if isinstance(loaded, np.ndarray) else loaded[loaded.files[0]]
        while cells and counts.size > cells:
            counts = np.array_split(counts, 2, axis=int(np.argmax(counts.shape)))[0]
        yield path.stem, np.ascontiguousarray(counts)


def waves(cells: int, mean: float, seed: int) -> np.ndarray:
    """A square image of about `cells` cells whose intensity swells and fades by up to half its mean."""
    wave = np.sin(np.linspace(0, 6 * np.pi, round(cells**0.5), dtype=np.float32))
    return synthetic.draw(mean * (1 + np.outer(wave, wave) / 2), seed).counts


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder, under TMPDIR."""
    with tempfile.TemporaryDirectory(prefix="poissoncodec-bench-") as folder:
        yield Path(folder)
