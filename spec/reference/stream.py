"""laws.md: tables, the streams that constriction reads with them, and raw bits."""

import constriction
import numpy as np

from .fields import Invalid, must

ONE = 2**24


class Table:
    def __init__(self, frequencies: list[int]) -> None:
        self.frequencies = frequencies
        self.model = constriction.stream.model.Categorical(np.array(frequencies) - 1.0, perfect=False)

    @classmethod
    def of_probabilities(cls, probabilities: list[float]) -> "Table":
        frequencies = [1 + int(probability * (ONE - len(probabilities))) for probability in probabilities]
        frequencies[probabilities.index(max(probabilities))] += ONE - sum(frequencies)
        return cls(frequencies)


class Stream:
    def __init__(self, data: bytes) -> None:
        words = np.frombuffer(data + bytes(-len(data) % 4), ">u4").astype(np.uint32)
        self.decoder = constriction.stream.queue.RangeDecoder(words)
        # constriction does not say how many words it has taken in, so the range is followed here too.
        self.range, self.words_past_end = 2**64 - 1, 2 - len(words)

    def read(self, model: object) -> int:
        try:
            return int(self.decoder.decode(model))
        except AssertionError as error:
            raise Invalid("a stream points outside its table") from error

    def narrow(self, frequency: int) -> None:
        self.range = (self.range >> 24) * frequency
        if self.range < 2**32:
            self.range <<= 32
            self.words_past_end += 1

    def symbol(self, table: Table) -> int:
        symbol = self.read(table.model)
        self.narrow(table.frequencies[symbol])
        return symbol

    def flat(self, size: int) -> int:
        symbol = self.read(constriction.stream.model.Uniform(size))
        self.narrow(ONE // size + (ONE % size if symbol == size - 1 else 0))
        return symbol

    def bits(self, width: int) -> int:
        value = 0
        while width:
            part = min(width, 24)
            value, width = value << part | self.flat(2**part), width - part
        return value


class RawBits:
    """A stream of raw bits alone."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def bits(self, width: int) -> int:
        start, self.at = self.at, self.at + width
        must(self.at <= 8 * len(self.data), "raw bits end within their piece")
        return (int.from_bytes(self.data[start // 8 : self.at // 8 + 1], "little") >> start % 8) % 2**width
