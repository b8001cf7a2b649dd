"""The codecs that we compare with, each on one thread. Their sizes leave out shape and dtype."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import blosc2
import imagecodecs
import numpy as np
import pcodec
import zstandard

# JPEG XL is lossless for integers up to this.
IMAGE_MAX = 65535


class Codec(NamedTuple):
    """`decode` gets what `encode` returned and the dtype, and returns the values in any shape."""

    encode: Callable[[np.ndarray], tuple[bytes, ...]]
    decode: Callable[[tuple[bytes, ...], np.dtype], np.ndarray]
    any_dtype: bool = True


def unsigned(counts: np.ndarray) -> np.ndarray:
    """The form that suits the peers best: negative marks shifted away, in the smallest unsigned dtype."""
    shifted = counts.astype(np.int64) - min(int(counts.min()), 0)
    return np.atleast_1d(shifted.astype(np.min_scalar_type(shifted.max())).squeeze())


def _bitshuffle(codec: blosc2.Codec) -> Codec:
    def encode(values: np.ndarray) -> tuple[bytes, ...]:
        shuffle = {"filters": [blosc2.Filter.BITSHUFFLE], "filters_meta": [0], "typesize": values.itemsize}
        return (blosc2.compress2(values, codec=codec, clevel=5, nthreads=1, **shuffle),)

    return Codec(encode, lambda parts, dtype: np.frombuffer(blosc2.decompress2(parts[0], nthreads=1), dtype))


def _zstd(level: int) -> Codec:
    return Codec(
        lambda values: (zstandard.compress(values.data, level),),
        lambda parts, dtype: np.frombuffer(zstandard.decompress(parts[0]), dtype),
    )


def _to_jpegxl(values: np.ndarray, effort: int) -> tuple[bytes, ...]:
    """One image of all rows. Cells too large for it are clipped there, and sent in order under zstd."""
    width = values.shape[-1]
    if values.ndim == 1:
        width = next(w for w in range(math.isqrt(width), 0, -1) if width % w == 0)
        width = values.size // width
    image, extra = values.reshape(-1, width), ()
    if values.itemsize > 2:
        extra = (zstandard.compress(image[image >= IMAGE_MAX].data),)
        image = image.clip(max=IMAGE_MAX).astype(np.uint16)
    return (imagecodecs.jpegxl_encode(image, lossless=True, effort=effort, numthreads=1), *extra)


def _from_jpegxl(parts: tuple[bytes, ...], dtype: np.dtype) -> np.ndarray:
    image = imagecodecs.jpegxl_decode(parts[0], numthreads=1).astype(dtype, copy=False)
    if len(parts) > 1:
        image[image == IMAGE_MAX] = np.frombuffer(zstandard.decompress(parts[1]), dtype)
    return image


PEERS = {
    "bitshuffle+LZ4": _bitshuffle(blosc2.Codec.LZ4),
    "bitshuffle+zstd": _bitshuffle(blosc2.Codec.ZSTD),
    "zstd 3": _zstd(3),
    "pcodec": Codec(
        lambda values: (
            pcodec.standalone.simple_compress(values.reshape(-1), pcodec.ChunkConfig(enable_8_bit=True)),
        ),
        lambda parts, dtype: pcodec.standalone.simple_decompress(parts[0]),
    ),
    **{
        f"JPEG XL {e}": Codec(partial(_to_jpegxl, effort=e), _from_jpegxl, any_dtype=False) for e in (3, 7, 9)
    },
}
