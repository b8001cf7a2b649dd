"""Small jobs that between them call every kernel, with every type of argument that it can be given."""

import functools
import itertools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import poissoncodec as pc
from poissoncodec.api.encode import EFFORTS
from poissoncodec.base.geometry import Shape
from poissoncodec.models import MODELS
from poissoncodec.packs import byte_offset
from poissoncodec.packs.suggest import cbf
from poissoncodec.values import dtypes

# Files with the features of format 1. Their kernels cannot be reached by encoding a later format.
FORMAT_1 = Path(__file__).with_name("format1")
# Sparse, dense, bright, past 16 bits, and with sums past 32 bits.
MEANS = (0.002, 3, 60, 3000, 1e5, 1e12)
TINY: tuple[Shape, ...] = ((200,), (16, 24), (4, 6, 8))
SMALL = (48, 64)
LARGE: tuple[Shape, ...] = ((20_000,), (384, 512), (24, 64, 64))


def jobs() -> Iterator[Callable[[], object]]:
    job = functools.partial
    for dtype, mean, marked in itertools.product(dtypes.CODES, MEANS, (False, True)):
        if 4 * mean <= max(_peak(dtype), 12):
            yield job(_code_all_ways, _scene(SMALL, mean, dtype, marked))
    for dtype, marked in itertools.product(dtypes.CODES, (False, True)):
        yield job(_code_lists, _scene(LARGE[1], MEANS[0], dtype, marked))
    for mean, marked, effort in itertools.product(MEANS, (False, True), EFFORTS):
        dtype = np.dtype(np.uint8 if mean < 10 else np.int64)
        for shape in LARGE:
            yield job(_code, _scene(shape, mean, dtype, marked), model="pyramid", effort=effort)
        for model, shape, tile in itertools.product(MODELS, TINY, (None, 8)):
            yield job(_code, _scene(shape, mean, dtype, marked), model=model, effort=effort, tile=tile)
    for mean, marked in itertools.product(MEANS, (False, True)):
        yield job(_analyse, _scene((24, 32), mean, np.dtype(np.int64), marked))
    for counts, effort in itertools.product(_oddities(), EFFORTS):
        yield job(_code, counts, effort=effort)
    for path in sorted(FORMAT_1.glob("*.pmdl")):
        yield job(_read, path.read_bytes())
    yield job(_pack, _scene(LARGE[1], 3, np.dtype(np.int32), True))


def _peak(dtype: np.dtype) -> int:
    """The greatest count that a dtype holds."""
    if dtype.kind == "f":
        return 2 ** (np.finfo(dtype).nmant + 1)
    return 1 if dtype.kind == "b" else int(np.iinfo(dtype).max)


def _scene(shape: Shape, mean: float, dtype: np.dtype, marked: bool) -> np.ndarray:
    """Counts with a bright box, and with a gap and a bad cell if `marked`."""
    rate = np.full(shape, float(mean))
    rate[tuple(slice(side // 4, side // 2) for side in shape)] *= 3
    counts = np.random.default_rng(0).poisson(rate).astype(dtype)
    counts.flat[0] = 1
    if marked and dtype.kind != "b":
        counts[..., shape[-1] // 3] = counts.flat[1] = {"f": np.nan, "i": -1, "u": _peak(dtype)}[dtype.kind]
    return counts


def _oddities() -> Iterator[np.ndarray]:
    """Counts that are scaled, clipped, steadier or wilder than Poisson's, and values that are not counts."""
    rng, shape = np.random.default_rng(0), (4, 96, 96)
    counts = rng.poisson(20, shape)
    camera = rng.normal(1000 + rng.normal(0, 30, shape[1:]), 4, shape).astype(np.uint16)
    wild = rng.negative_binomial(0.3, 0.01, shape)
    half = np.concatenate([counts, rng.negative_binomial(3, 0.13, shape)], axis=-1)
    yield from (half, np.tile(counts[0].astype(np.uint8), (8, 1)), counts[0].repeat(9, 1) << 20)
    yield from (counts * 7, counts * 7.0, counts.clip(0, 21), camera, wild, counts - 20)
    yield from (np.zeros(shape, np.uint16), np.ones(shape, np.uint16), np.array(5))


def _code_all_ways(counts: np.ndarray) -> None:
    """numba compiles apart for arrays that are read-only, as a mapped file's are, and for strided ones."""
    frozen = np.frombuffer(counts.tobytes(), counts.dtype).reshape(counts.shape)
    for array in (counts, frozen):
        _code(array)
        pc.decode(pc.encode(array, tile=(16, None)))
    for array in (counts.T, counts[:, ::2], counts * counts.dtype.type(2)):
        pc.decode(pc.encode(array, tile=32))
    for model, array in itertools.product(MODELS, (counts[:4], frozen[:4])):
        pc.encode(array, model)


def _code_lists(counts: np.ndarray) -> None:
    """Sparse tiles, with counts of each width, and with repeats."""
    for scale in (1, 300, 70_000):
        if scale <= _peak(counts.dtype):
            counts.flat[2] = scale
            pc.verify(pc.encode(counts), against=counts)
    pc.encode(np.tile(counts[:64], (8, 1)))


def _code(counts: np.ndarray, **options: Any) -> None:
    _read(pc.encode(counts, **options))


def _read(data: bytes) -> None:
    pc.decode(data)
    pc.verify(data)
    with pc.open(data) as reader:
        reader.sum(axis=0 if reader.ndim else None)
    if (about := pc.info(data)).is_counts:
        _paint(pc.parse(data))
        for level in about.levels[:1] + about.levels[-2:]:
            view = pc.preview(data, level=level.level)
            view.intensity()
            view.mark_codes()


def _analyse(counts: np.ndarray) -> None:
    exposures = (None, np.linspace(1, 2, counts.shape[-1]))
    for exposure, prior in itertools.product(exposures, ("stop", "equal")):
        _paint(pc.parse(counts, prior=prior, exposure=exposure))
    pc.decode(pc.encode(counts, prior="equal"))
    for exposure in exposures:
        pc.denoise(counts, exposure)


def _paint(parse: pc.Parse) -> tuple[np.ndarray, np.ndarray]:
    return parse.labels(), parse.intensity()


def _pack(frame: np.ndarray) -> None:
    """Pack and unpack a frame as CBF, whose bytes have kernels of their own, and as plain bytes."""
    cells = byte_offset.encode(frame.reshape(-1), 0).tobytes()
    byte_offset.encode(np.frombuffer(frame.tobytes(), np.int32), 0)
    byte_offset.decode(np.frombuffer(cells, np.uint8), frame.size)
    header = (
        '\n conversions="x-CBF_BYTE_OFFSET"\nX-Binary-Element-Type: "signed 32-bit integer"\n'
        f"X-Binary-Size: {len(cells)}\nX-Binary-Number-of-Elements: {frame.size}\n"
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (run := folder / "run").mkdir()
        (run / "frame.cbf").write_bytes(b"###CBF\n" + cbf.BOUNDARY + header.encode() + cbf.START + cells)
        np.save(run / "frame.npy", frame)
        pc.pack(run, folder / "run.pmdz")
        pc.unpack(folder / "run.pmdz", folder / "copy")
