"""Fuzz the parser of a pack's manifest, and unpacking. The exit status is 1 if anything is found.

Run it with `python -m corpus.fuzz.packs`. A spoiled pack must give a PmdlError or right files, and must
leave everything outside its folder alone.
"""

import argparse
import contextlib
import copy
import hashlib
import json
import os
import shutil
import signal
import tempfile
import traceback
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import poissoncodec as pc
from corpus.fuzz.pack_seeds import Apart, plant
from poissoncodec.cli import packs as listing
from poissoncodec.packs import arrays, rebuild, verify

LIMITS = pc.Limits(cells=1 << 16, unpacked_bytes=1 << 22, manifest_bytes=1 << 20)
# Of processor time for one input.
SECONDS = 5
ODD = [None, True, -1, 0, 1, 2, 1.0, 2**24 + 1, 2**63 - 1, 2**63, "", "x", [], [0], [[]], [[0, 1]], {}]
WORDS = [
    "file",
    "folder",
    "link",
    "plain",
    "biased",
    "byte-offset",
    "<i4",
    ">u2",
    "<f8",
    "|O",
    ".gz",
    "\ud800",
]
# Relative to the folder unpacked into. The scratch folder has room for all these dots.
NAMES = [
    ".",
    "..",
    "../witness",
    "a/../../witness",
    "a//b",
    "a/",
    "a\0",
    "tree",
    "tree/latest.cbf/a",
    "x" * 300,
]


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each list or object within JSON, with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])


def _change_a_field(manifest: Any, outside: Path, rng: Random) -> None:
    places = list(_places(manifest))
    (holder, key), (other, other_key) = rng.choice(places), rng.choice(places)
    value, choice = holder[key], rng.random()
    if choice < 0.1:
        del holder[key]
    elif choice < 0.2 and isinstance(holder, list):
        holder.insert(rng.randint(0, len(holder)), copy.deepcopy(value))
    elif choice < 0.3:
        holder[key] = copy.deepcopy(other[other_key])
    elif choice < 0.8 and type(value) is int:
        holder[key] = rng.choice((value + 1, value - 1, value // 2, 2 * value, 1 << rng.randrange(63)))
    elif choice < 0.8 and isinstance(value, str):
        paths = [*NAMES, str(outside), str(outside / "witness")]
        holder[key] = rng.choice(paths if key in ("name", "target") else WORDS)
    else:
        holder[key] = copy.deepcopy(rng.choice(ODD))


def _overwritten(data: bytes, rng: Random) -> bytes:
    at = rng.randrange(len(data))
    return data[:at] + rng.randbytes(rng.randint(0, 2)) + data[at + rng.randint(0, 2) :]


def spoiled(seed: Apart, outside: Path, rng: Random) -> bytes:
    choice = rng.random()
    if choice < 0.1:
        return _overwritten(seed.assembled(), rng)
    if choice < 0.2:
        return seed.assembled(_overwritten(json.dumps(seed.manifest).encode(), rng))
    manifest = copy.deepcopy(seed.manifest)
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        _change_a_field(manifest, outside, rng)
    return Apart(manifest, seed.entries).assembled()


def _read(data: bytes, folder: Path, rng: Random, counts: Counter[str]) -> None:
    with rebuild.opened(data, LIMITS) as pack:
        counts["parsed"] += 1
        list(listing.lines(pack.manifest, len(data)))
    with contextlib.suppress(pc.PmdlError):
        if rng.random() < 0.1:
            verify.verify(data, threads=1, limits=LIMITS)
        if rng.random() < 0.1:
            select = rng.choice(("frames", "frame_9.cbf", "plain.npy", None))
            arrays.open(data, 1, select=select, limits=LIMITS)[...]
    try:
        # The file system may refuse a name that the format allows, as too long.
        with contextlib.suppress(OSError):
            pc.unpack(data, folder, overwrite=True, threads=1, limits=LIMITS)
            counts["unpacked"] += 1
    finally:
        _require_right(folder, {file.sha256 for file in pack.manifest.files})


def _require_right(folder: Path, digests: set[str]) -> None:
    for above, folders, names in os.walk(folder):
        for path in (Path(above, name) for name in (*folders, *names)):
            if not path.is_symlink():
                path.chmod(0o700)
                if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() not in digests:
                    raise AssertionError(f"{path} was written with the wrong bytes")


def run(numbers: range, series: int = 0) -> Counter[str]:
    counts = Counter(inputs=len(numbers))
    with tempfile.TemporaryDirectory() as scratch:
        plant(Path(scratch, "tree"))
        pc.pack(Path(scratch, "tree"), Path(scratch, "seed.pmdz"))
        seed = Apart.of(Path(scratch, "seed.pmdz").read_bytes())
        (outside := Path(scratch, "a", "b")).mkdir(parents=True)
        (witness := outside / "witness").write_text("untouched")
        before = witness.stat().st_ctime_ns
        for number in numbers:
            rng = Random(series << 64 | number)
            signal.setitimer(signal.ITIMER_PROF, SECONDS)  # The signal ends the process.
            try:
                with contextlib.suppress(pc.PmdlError):
                    _read(spoiled(seed, outside, rng), outside / "out", rng, counts)
                shutil.rmtree(outside / "out", ignore_errors=True)
                if os.listdir(outside) != ["witness"] or witness.stat().st_ctime_ns != before:
                    raise AssertionError("something outside the folder was changed")
            except Exception:
                counts["findings"] += 1
                print(f"input {number}: {traceback.format_exc()}", flush=True)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m corpus.fuzz.packs", description=__doc__)
    parser.add_argument("--inputs", type=int, default=100_000, help="how many inputs to run")
    parser.add_argument("--first", type=int, default=0, help="the number of the first input")
    parser.add_argument("--seed", type=int, default=0, help="which series of inputs")
    options = parser.parse_args()
    counts = run(range(options.first, options.first + options.inputs), options.seed)
    print(", ".join(f"{counts[name]} {name}" for name in ("inputs", "parsed", "unpacked", "findings")))
    raise SystemExit(counts["findings"] > 0)


if __name__ == "__main__":
    main()
