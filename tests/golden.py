"""Checks of a decoder against corpus/golden. `python -m tests.golden` runs them all on the package."""

import hashlib
import json

import pytest

import poissoncodec as pc
from tests.support import ROOT

FOLDER = ROOT / "corpus" / "golden"
MANIFEST = json.loads((FOLDER / "manifest.json").read_text())
GOOD = [name for name in MANIFEST if name.startswith("good-")]
ERRORS = {
    "corrupt": pc.CorruptError,
    "truncated": pc.TruncatedError,
    "foreign": pc.PmdlError,
    "unsupported": pc.PmdlError,
    "limit": pc.LimitError,
}


def assert_expected(name, values, metadata):
    entry = MANIFEST[name]
    assert (list(values.shape), values.dtype.str) == (entry["shape"], entry["dtype"]), name
    assert hashlib.sha256(values.tobytes()).hexdigest() == entry["sha256"], name
    assert metadata == entry.get("metadata", {}), name


def check_package(name):
    path = FOLDER / name
    if name in GOOD:
        assert_expected(name, pc.load(path), pc.info(path).metadata)
        return
    refusal = MANIFEST[name]["refusal"]
    with pytest.raises(pc.PmdlError) as caught:
        pc.load(path)
    assert caught.type is ERRORS[refusal], name
    assert ("upgrade" in str(caught.value)) == (refusal == "unsupported"), name


if __name__ == "__main__":
    for name in MANIFEST:
        check_package(name)
        print(name)
