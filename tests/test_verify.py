"""Verifying accounts for every bit of a file, and tells a difference from damage."""

import json

import numpy as np
import pytest
from bitarray import bitarray

import poissoncodec as pc
from poissoncodec import models
from poissoncodec.entropy import omega
from tests.support import scene


@pytest.mark.parametrize("tile", [None, 16])
def test_the_lines_add_up_to_the_file(model, tile):
    counts = scene((60, 70), marks=True)
    data = pc.encode(counts, model, tile=tile, metadata={"run": 1})
    report = pc.verify(data, against=counts)
    theory, measured = np.sum(list(report.lines.values()), axis=0)
    assert measured == pytest.approx(8 * len(data), abs=1e-6)
    assert theory == pytest.approx(report.theory_bits)
    assert report.measured_bits + report.container_bits == 8 * len(data)
    assert report.lines["total"] == (len(omega.encode(int(counts.clip(0).sum()) + 1)),) * 2
    assert report.balanced
    assert json.loads(json.dumps(report.as_dict()))["streams"] == report.streams > 0
    assert json.loads(json.dumps(pc.info(data).as_dict()))["shape"] == [60, 70]


@pytest.mark.parametrize("error", [0.97, 1.03])
def test_books_that_do_not_balance_are_reported_not_raised(error, monkeypatch):
    pyramid = models.load("pyramid")
    audit = pyramid.audit

    def skewed(pieces, live, tile, total, books):
        counts = audit(pieces, live, tile, total, books)
        books.theory = {line: bits * error for line, bits in books.theory.items()}
        return counts

    monkeypatch.setattr(pyramid, "audit", skewed)
    assert not pc.verify(pc.encode(scene((200, 200)))).balanced


def test_a_different_array_is_named_and_is_not_damage():
    counts = scene((40, 40), dtype=np.float32)
    counts[33, 20] = 0
    data, other = pc.encode(counts, tile=16), counts.copy()
    other[33, 20] = -0.0
    for against, words in [
        (other, r"cell \[33, 20\]"),
        (counts[1:], r"\(39, 40\)"),
        (counts.astype(int), "int64"),
    ]:
        with pytest.raises(pc.PmdlError, match=words) as error:
            pc.verify(data, against=against)
        assert not isinstance(error.value, pc.CorruptError)


def test_omega_codewords():
    assert [omega.encode(number).to01() for number in (1, 2, 4, 16)] == ["0", "100", "101000", "10100100000"]
    for number in (*range(1, 300), 2**32, 2**62):
        word = omega.encode(number)
        assert omega.decode(bitarray("1") + word + bitarray("11"), 1) == (number, 1 + len(word))
        with pytest.raises(pc.CorruptError):
            omega.decode(word[:-1])
