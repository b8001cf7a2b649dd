"""The Elias-omega code, in which every model's total is sent."""

from bitarray import bitarray

from poissoncodec.errors import CorruptError


def encode(number: int) -> bitarray:
    """The codeword of a number of at least 1: its digits, after those of their length less one, and so on."""
    digits = "0"
    while number > 1:
        digits = f"{number:b}{digits}"
        number = number.bit_length() - 1
    return bitarray(digits, endian="big")


def decode(bits: bitarray, start: int = 0) -> tuple[int, int]:
    """The number whose codeword begins at `start`, and where that codeword ends."""
    number = 1
    while start < len(bits):
        if not bits[start]:
            return number, start + 1
        number, start = int(bits[start : start + number + 1].to01(), 2), start + number + 1
    raise CorruptError("an Elias-omega codeword has no end")
