"""Varints and checksums, of which all of a file's framing is made."""

import functools
import zlib

from poissoncodec.errors import CorruptError

CRC_BYTES = 4
# Nine bytes hold 63 bits, so every varint fits a signed 64-bit integer.
VARINT_BYTES = 9
_BYTES = [bytes([byte]) for byte in range(256)]


@functools.lru_cache(1 << 12)
def varint(number: int) -> bytes:
    """Seven bits a byte, lowest first. The high bit says that more follow."""
    return _BYTES[number] if number < 0x80 else _BYTES[number & 0x7F | 0x80] + varint(number >> 7)


def _crc(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(CRC_BYTES, "little")


def sealed(body: bytes) -> bytes:
    """The bytes, then their CRC-32."""
    return body + _crc(body)


def unsealed(data: bytes, what: str) -> bytes:
    body = data[:-CRC_BYTES]
    if _crc(body) != data[-CRC_BYTES:]:
        raise CorruptError(f"{what} fails its checksum")
    return body


def record(body: bytes) -> bytes:
    """The length, the bytes, then their CRC-32."""
    return b"".join([varint(len(body)), body, _crc(body)])


class Cursor:
    """Reads fields one after another from bytes that must hold them."""

    def __init__(self, data: bytes, what: str, at: int = 0) -> None:
        self.data, self.what, self.at = data, what, at

    def malformed(self) -> CorruptError:
        return CorruptError(f"{self.what} is malformed")

    def take(self, size: int) -> bytes:
        self.at += size
        if self.at > len(self.data):
            raise self.malformed()
        return self.data[self.at - size : self.at]

    def unsigned(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def varint(self) -> int:
        number = shift = 0
        for byte in self.data[self.at : self.at + VARINT_BYTES]:
            if byte < 0x80:
                if shift and not byte:  # A number has one spelling.
                    break
                self.at += shift // 7 + 1
                return number | byte << shift
            number |= byte - 0x80 << shift
            shift += 7
        raise self.malformed()

    def rest(self) -> bytes:
        return self.take(len(self.data) - self.at)

    @property
    def done(self) -> bool:
        return self.at == len(self.data)
