"""A piece that holds a tile's cells under Zstandard, for repeats and patterns that no law of noise suits."""

from collections.abc import Iterator

import numpy as np

from poissoncodec.base import zstd
from poissoncodec.base.varint import Cursor, varint
from poissoncodec.errors import CorruptError

_IN_PLANES = 4  # The high three bits of the head are this, plus log2 of a count's bytes.
MOST_COLOURS = 256  # in a palette, whose cells take a byte each


def _forms(cells: np.ndarray) -> Iterator[tuple[bytes, list[bytes]]]:
    """Each way to lay out flat cells: the start of the piece, and the parts of its frame."""
    cells = cells.astype(np.min_scalar_type(int(cells.max())).newbyteorder("<"))
    octave = cells.itemsize.bit_length() - 1
    yield bytes([octave << 5, 0]), [cells.tobytes()]
    if octave:
        yield bytes([octave + _IN_PLANES << 5, 0]), zstd.planes(cells)
    if octave and len(np.unique(cells[:: len(cells) // 4096 | 1])) <= MOST_COLOURS:
        palette = np.unique(cells)
        if len(palette) <= MOST_COLOURS:
            ranks = palette.searchsorted(cells).astype(np.uint8)
            yield bytes([octave << 5]) + varint(len(palette)), [palette.tobytes(), ranks.tobytes()]


def pack(cells: np.ndarray, size: int) -> bytes | None:
    """The shortest piece that is found for flat cells, if it has fewer than `size` bytes."""
    trials = [(start + zstd.compress(parts, zstd.USUAL), start, parts) for start, parts in _forms(cells)]
    piece, start, parts = min(trials, key=lambda trial: len(trial[0]))
    if len(piece) < 1.2 * size:
        piece = min(
            piece, *(start + zstd.compress(parts, level) for level in (zstd.QUICK, zstd.THOROUGH)), key=len
        )
    return piece if len(piece) < size else None


def unpack(piece: bytes, cells: int, total: int) -> np.ndarray:
    (in_planes, octave), fields = divmod(piece[0] >> 5, _IN_PLANES), Cursor(piece, "a verbatim piece", 1)
    colours, dtype = fields.varint(), np.dtype(f"<u{1 << octave}")
    if colours > (0 if in_planes else MOST_COLOURS):
        raise fields.malformed()
    data = zstd.decompress(fields.rest(), (colours << octave) + cells if colours else cells << octave)
    if colours:
        ranks = np.frombuffer(data, np.uint8, offset=colours << octave)
        if ranks.max() >= colours:
            raise fields.malformed()
        counts = np.frombuffer(data, dtype, colours)[ranks]
    else:
        counts = zstd.from_planes(data, dtype.itemsize) if in_planes else np.frombuffer(data, dtype)
    # Floats bound the sum, so that the exact one cannot have wrapped around.
    if (octave == 3 and counts.sum(dtype=float) >= 2.0**63) or int(counts.sum(dtype=np.uint64)) != total:
        raise CorruptError("a tile's cells do not add up to its total")
    return counts.astype(np.int64) if octave == 3 else counts
