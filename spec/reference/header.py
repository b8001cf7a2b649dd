"""container.md: the signature, the header, and the order."""

from math import prod

from bitarray import bitarray
from bitarray.util import ba2int

from .fields import Fields, Unsupported, ceil_log2, must
from .values import dtype_of

PYRAMID, TREE, RECURSIVE, GENERAL = range(4)


class Bits:
    """Reads bits from the front, highest first."""

    def __init__(self, data: bytes) -> None:
        self.left = bitarray(endian="big")
        self.left.frombytes(data)

    def take(self, width: int) -> int:
        must(width <= len(self.left), "the header holds all of its bits")
        taken, self.left = self.left[:width], self.left[width:]
        return ba2int(taken)

    def omega(self) -> int:
        n = 1
        while self.take(1):
            n = self.take(n) | 1 << n
        return n


class Header:
    def __init__(self, file: Fields) -> None:
        must(file.take(4) == b"PMDL", "the file begins with PMDL")
        self.version = version = file.unsigned()
        if version > 2:
            raise Unsupported(f"format version {version}")
        must(version, "the version is not 0")

        body = Fields(file.record())
        flags = body.unsigned()
        if flags >> 6 != version - 1:
            raise Unsupported("flags of another version")
        self.model = flags & 3
        self.tiled, divided, marked, self.described = (flags >> bit & 1 for bit in range(2, 6))
        self.dtype = dtype_of(body.unsigned())
        axes = body.unsigned()
        must(axes <= 64, "there are at most 64 axes")
        self.array_shape = tuple(body.varint() for _ in range(axes))
        self.shape = self.array_shape or (1,)
        self.layers = body.unsigned()
        levels = [ceil_log2(n) for n in self.shape]
        tile_levels = list(body.take(axes)) if self.tiled else levels
        self.trunk_layers = body.unsigned() if self.tiled else 0
        self.divisor = body.varint() if divided else 1
        mark_count = body.unsigned() if marked else 0
        self.marks = {body.take(self.dtype.itemsize): body.varint() for _ in range(mark_count)}
        bits = Bits(body.rest())
        self.total = bits.omega() - 1

        must(self.divisor >= 1 and self.total * self.divisor < 2**62, "the divisor and total are in range")
        must(len(self.marks) == mark_count <= 64 and all(self.marks.values()), "marks are distinct and used")
        must(sum(self.marks.values()) <= prod(self.shape), "the marks fit in the array")
        if 0 in self.shape:
            must(not (self.total or self.layers or self.tiled), "an array without cells holds nothing")
        if self.model == GENERAL:
            must((self.layers, self.total, mark_count) == (1, 0, 0), "the general model has one layer alone")
        if self.tiled:
            must(self.layers and bool(self.trunk_layers) == bool(self.total), "tiles have layers and a trunk")
            must(axes and tile_levels != levels, "a tiled array has several tiles")
            must(all(t <= n for t, n in zip(tile_levels, levels, strict=True)), "tiles fit in the array")

        self.unit = [2**n for n in tile_levels]
        self.grid = [-(-n // side) for n, side in zip(self.shape, self.unit, strict=True)]
        must(prod(map(min, self.shape, self.unit)) < 2**32, "a tile has fewer than 2^32 cells")
        every = range(len(self.shape))
        falling = range(max(levels), 0, -1)
        self.top = [a for n in falling for a in every if tile_levels[a] < n <= levels[a]]
        self.inner = [a for n in falling for a in every if tile_levels[a] >= n]
        if self.model == PYRAMID and axes > 1:
            rounds = self.inner
            self.inner = [bits.take(ceil_log2(axes)) for _ in rounds]
            must(sorted(self.inner) == sorted(rounds), "the order names each axis once for each level")
        must(len(bits.left) < 8 and not bits.left.any(), "the header ends with 0 to 7 zero bits")
