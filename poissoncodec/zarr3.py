"""The Zarr 3 array-to-bytes codec. Zarr and Dask work on many chunks at once, so each gets one thread."""

import asyncio
import functools
import io
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from zarr.abc.codec import ArrayBytesCodec, ArrayBytesCodecPartialDecodeMixin
from zarr.abc.store import RangeByteRequest
from zarr.storage import StorePath

import poissoncodec as pc
from poissoncodec.base.threads import default_threads, kept_pool

NAME = "poissoncodec"
# The first request of a partial read: all of a small chunk, or a large one's coarse layers.
HEAD_BYTES = 1 << 16
# Partial reads under way at once: Zarr's default concurrency.
PARTIAL_READS = 10


@dataclass(frozen=True)
class PoissonCodec(ArrayBytesCodec, ArrayBytesCodecPartialDecodeMixin):
    """Stores each chunk as one .pmdl file. The options are those of `poissoncodec.encode`.

    Give it as `serializer`, with `compressors=None`: any compressor turns Zarr's partial reads off.
    """

    model: str = "auto"
    effort: str = "default"
    marks: tuple[int, ...] | None = None
    tile: int | tuple[int | None, ...] | None = None

    is_fixed_size = False

    def __post_init__(self) -> None:
        for name in ("marks", "tile"):  # JSON gives lists, and Zarr hashes its codecs.
            if (value := getattr(self, name)) is not None:
                plain = [each.item() if isinstance(each, np.generic) else each for each in np.ravel(value)]
                one_side = name == "tile" and not np.ndim(value)
                object.__setattr__(self, name, plain[0] if one_side else tuple(plain))

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**data.get("configuration", {}))

    def to_dict(self) -> dict[str, Any]:
        return {"name": NAME, "configuration": {k: v for k, v in asdict(self).items() if v is not None}}

    def validate(self, *, shape: tuple[int, ...], dtype: Any, chunk_grid: Any) -> None:
        if dtype.to_native_dtype().kind not in "biuf":
            raise pc.PmdlError(f"poissoncodec stores counts, not {dtype.to_native_dtype()}")

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: Any) -> int:
        raise NotImplementedError("the size depends on the counts")

    async def _encode_single(self, chunk_data: Any, chunk_spec: Any) -> Any:
        data = await _computed(self._encode, chunk_data.as_numpy_array(), chunk_spec)
        return chunk_spec.prototype.buffer.from_bytes(data)

    def _encode(self, given: np.ndarray, chunk_spec: Any) -> bytes:
        """A filter may hand on the right bytes in another shape or dtype than it declares."""
        encode = functools.partial(
            pc.encode, model=self.model, effort=self.effort, threads=1, marks=self.marks, tile=self.tile
        )
        dtype = chunk_spec.dtype.to_native_dtype()
        counts = given if given.dtype.name == dtype.name else given.ravel().view(dtype)
        try:
            return encode(counts.reshape(chunk_spec.shape))
        except pc.PmdlError:  # Floats that are not whole can still be stored as the integers that were given.
            if not _is_bits_of(given.dtype, dtype):
                raise
            return encode(given.reshape(chunk_spec.shape))

    async def _decode_single(self, chunk_data: Any, chunk_spec: Any) -> Any:
        return await _computed(_decode, chunk_data.to_bytes(), None, chunk_spec)

    async def _decode_partial_single(self, byte_getter: Any, selection: Any, chunk_spec: Any) -> Any:
        box, _ = _bounds(selection, chunk_spec.shape)
        whole = all(s.stop - s.start == length for s, length in zip(box, chunk_spec.shape, strict=True))
        # Inside a shard, Zarr has already fetched the chunk.
        ranged = not whole and isinstance(byte_getter, StorePath)
        head = await byte_getter.get(
            chunk_spec.prototype, RangeByteRequest(0, HEAD_BYTES) if ranged else None
        )
        if head is None:
            return None
        if not ranged or len(head) < HEAD_BYTES:
            return await _computed(_decode, head.to_bytes(), selection, chunk_spec)
        size = await byte_getter.store.getsize(byte_getter.path)
        file = _Chunk(byte_getter, chunk_spec.prototype, head.to_bytes(), size)
        # The store reads on the loop's own threads, so waiting for it on one of those could take them all.
        return await asyncio.wrap_future(
            kept_pool(PARTIAL_READS, "poissoncodec-reads").submit(_decode, file, selection, chunk_spec)
        )


_workers = functools.cache(default_threads)


async def _computed(work: Callable[..., Any], *arguments: Any) -> Any:
    """Run on one of a few threads. The loop's own are many, and each would set up tables and scratch."""
    return await asyncio.wrap_future(kept_pool(_workers(), "poissoncodec-zarr").submit(work, *arguments))


def _is_bits_of(held: np.dtype, declared: np.dtype) -> bool:
    """BitRound declares floats, and gives their bits as integers."""
    return (held.kind, declared.kind) == ("i", "f") and held.itemsize == declared.itemsize


def _decode(source: Any, selection: Any, chunk_spec: Any) -> Any:
    """The values keep their stored byte order, which filters need. Zarr casts as it copies."""
    dtype, shape = chunk_spec.dtype.to_native_dtype(), tuple(chunk_spec.shape)
    with pc.open(source, threads=1) as chunk:
        bits = _is_bits_of(chunk.dtype, dtype)
        # Only filters, which turn selections off, give bits or flat chunks.
        filtered = selection is None and chunk.shape in (shape, (math.prod(shape),))
        if not (chunk.shape == shape or filtered) or not (
            chunk.dtype.name == dtype.name or (filtered and bits)
        ):
            raise pc.CorruptError(f"a chunk holds {chunk.dtype.name} {chunk.shape}, not {dtype.name} {shape}")
        if selection is None:
            counts = np.asarray(chunk).reshape(shape).view(dtype if bits else chunk.dtype)
        else:
            box, within = _bounds(selection, shape)
            counts = np.asarray(np.asarray(chunk[box])[within])
    return chunk_spec.prototype.nd_buffer.from_numpy_array(counts)


def _bounds(selection: Any, shape: tuple[int, ...]) -> tuple[tuple[slice, ...], tuple[Any, ...]]:
    """The least box around a selection of slices, integers and index arrays, and the selection within it."""
    items = selection if isinstance(selection, tuple) else (selection,)
    box: list[slice] = []
    within: list[Any] = []
    for item, length in zip(items + (slice(None),) * (len(shape) - len(items)), shape, strict=False):
        if isinstance(item, slice):
            start, stop, step = item.indices(length)
            within.append(slice(None, None, step))
        else:
            index = np.flatnonzero(item) if np.asarray(item).dtype == bool else np.asarray(item)
            start, stop = int(index.min()), int(index.max()) + 1
            within.append(index - start)
        box.append(slice(start, stop))
    return tuple(box), tuple(within)


class _Chunk(io.RawIOBase):
    """A stored chunk as a seekable file, made on Zarr's event loop and read from another thread."""

    def __init__(self, getter: Any, prototype: Any, head: bytes, size: int) -> None:
        self._get = lambda start, stop: getter.get(prototype, RangeByteRequest(start, stop))
        self._loop = asyncio.get_running_loop()
        self._head = head
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        stop = min(self._position + len(buffer), self._size)
        data = self._head[self._position : stop]
        if (start := self._position + len(data)) < stop:
            rest = asyncio.run_coroutine_threadsafe(self._get(start, stop), self._loop).result()
            data += b"" if rest is None else rest.to_bytes()
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
