"""README.md: the conventions, and the two ways to refuse a file."""

import zlib

import numpy as np
import zstandard


class Invalid(ValueError):
    """The file breaks a rule of the spec."""


class Unsupported(ValueError):
    """The file may be valid, but is of a later format or too large for this decoder."""


def must(holds: object, rule: str) -> None:
    if not holds:
        raise Invalid(f"broken rule: {rule}")


def ceil_log2(n: int) -> int:
    return max(n - 1, 0).bit_length()


class Fields:
    """Reads bytes from the front."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, size: int) -> bytes:
        must(size <= len(self.data) - self.at, "a field ends within the bytes that hold it")
        self.at += size
        return self.data[self.at - size : self.at]

    def rest(self) -> bytes:
        return self.take(len(self.data) - self.at)

    def unsigned(self, size: int = 1) -> int:
        return int.from_bytes(self.take(size), "little")

    def varint(self) -> int:
        value = 0
        for place in range(9):
            byte = self.unsigned()
            value |= (byte & 127) << 7 * place
            if byte < 128:
                must(byte or not place, "a varint does not end in a needless 0")
                return value
        raise Invalid("a varint has more than 9 bytes")

    def checked(self, size: int) -> bytes:
        body = self.take(size)
        must(self.unsigned(4) == zlib.crc32(body), "a crc matches its bytes")
        return body

    def record(self) -> bytes:
        return self.checked(self.varint())


def frame(data: bytes, sizes: range) -> bytes:
    """The content of exactly one Zstandard frame, whose stated size is one of `sizes`."""
    try:
        must(zstandard.frame_content_size(data) in sizes, "a Zstandard frame states the right size")
        return zstandard.ZstdDecompressor().decompress(data, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise Invalid(f"a Zstandard frame is damaged: {error}") from error


def from_planes(data: bytes, size: int) -> np.ndarray:
    return np.frombuffer(data, np.uint8).reshape(size, -1).T.copy().view(f"<u{size}").ravel()
