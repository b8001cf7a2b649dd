"""What several test files share."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np

import poissoncodec as pc

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"


def assert_same(decoded, given):
    assert (decoded.dtype.str, decoded.shape) == (given.dtype.str, given.shape)
    assert decoded.tobytes() == given.tobytes()


def round_trip(given, **options):
    """Encode, check that the same bits come back in a writable array, and return the file."""
    data = pc.encode(given, **options)
    decoded = pc.decode(data)
    assert_same(decoded, given)
    assert decoded.flags.writeable
    return data


def scene(shape, seed=0, dtype=np.int32, marks=False):
    """Poisson counts with a bright box, and with a gap and some bad pixels if `marks`."""
    rng = np.random.default_rng(seed)
    rate = np.full(shape, 2.0)
    rate[tuple(slice(side // 4, side // 2 + 1) for side in shape)] = 30
    counts = rng.poisson(rate).astype(dtype)
    if marks:
        counts[..., shape[-1] // 3] = -1
        counts[..., rng.integers(shape[-2], size=3), rng.integers(shape[-1], size=3)] = -2
    return counts


def block_sums(counts, block):
    """Sums over blocks without the negative marks, by padding and reshaping."""
    padded = np.pad(
        counts.clip(0), [(0, -side % step) for side, step in zip(counts.shape, block, strict=True)]
    )
    folded = [n for side, step in zip(padded.shape, block, strict=True) for n in (side // step, step)]
    return padded.astype(np.int64).reshape(folded).sum(axis=tuple(range(1, len(folded), 2)))


def flipped(data, bit):
    damaged = bytearray(data)
    damaged[bit // 8] ^= 1 << bit % 8
    return bytes(damaged)


def run_python(code, *arguments, **options):
    """Run code in a new interpreter, and return what it prints."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


class CountingFile(io.BytesIO):
    calls = bytes_read = 0

    def read(self, size=-1):
        data = super().read(size)
        self.calls += 1
        self.bytes_read += len(data)
        return data


class Pipe(io.RawIOBase):
    """A file that cannot seek, and that moves few bytes at a time."""

    def __init__(self, data=b""):
        self.inner = io.BytesIO(data)

    def readable(self):
        return True

    def writable(self):
        return True

    def readinto(self, buffer):
        return self.inner.readinto(memoryview(buffer)[:100])

    def write(self, data):
        return self.inner.write(memoryview(data)[:100])
