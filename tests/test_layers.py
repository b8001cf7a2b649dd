"""Imports run one way: each folder uses only those below it."""

import ast

import pytest

from tests.support import ROOT

PACKAGE = ROOT / "poissoncodec"
LAYERS = [
    "errors",
    "base",
    "entropy",
    "models",
    "values",
    "container",
    "tiles",
    "display",
    "api",
    "formats",
    "packs",
    "cli",
]


def imported(source):
    """The first name under `poissoncodec` in each import. The public names count as the top layer."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for parts in (f"{prefix}{alias.name}".split(".") for alias in node.names):
                if parts[0] == "poissoncodec":
                    yield parts[1] if parts[1:] and parts[1] in LAYERS else "cli"


@pytest.mark.parametrize("layer", [name for name in LAYERS if (PACKAGE / name).is_dir()])
def test_a_folder_imports_only_those_below_it(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    files = sorted((PACKAGE / layer).rglob("*.py"))
    assert [(f.name, name) for f in files for name in imported(f.read_text()) if name not in allowed] == []


def test_every_folder_has_a_place():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} <= set(LAYERS)


def test_imports_are_seen_in_every_form():
    source = (
        "import poissoncodec as pc\ndef f():\n from poissoncodec import api\n import poissoncodec.base.jit"
    )
    assert list(imported(source)) == ["cli", "api", "base"]
