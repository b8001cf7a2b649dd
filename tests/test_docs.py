"""Every example in the README and the docs runs, page by page and in order."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console|sh)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# Set-up commands would install packages and start these tests again, and full benchmarks take minutes.
LEFT_OUT = re.compile(r"^.*(pip install|-m corpus\.bench)(.*\\\n)*.*\n", re.MULTILINE)
# A page's Python blocks share their names, and all of its blocks share a folder.
DRIVER = """
import json, subprocess, sys
names = {"__name__": "__main__"}
for language, code in json.load(sys.stdin):
    if language == "python":
        exec(compile(code, "<example>", "exec"), names)
    else:
        subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)
"""


def examples(text):
    for language, code in BLOCK.findall(text):
        if language == "console":
            code = "".join(re.findall(r"^\$ ((?:.*\\\n)*.*\n)", code, re.MULTILINE))
        if code := code if language == "python" else LEFT_OUT.sub("", code):
            yield language, code


def run(text, folder):
    shutil.copytree(ROOT / "corpus" / "samples", folder / "corpus" / "samples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        [sys.executable, "-c", DRIVER],
        input=json.dumps(list(examples(text))).encode(),
        cwd=folder,
        env=os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)},
        capture_output=True,
        timeout=900,
    )


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p.read_text()))], ids=lambda p: p.name)
def test_examples_run(page, tmp_path):
    done = run(page.read_text(), tmp_path)
    assert done.returncode == 0, done.stderr.decode(errors="replace")


@pytest.mark.parametrize("block", ["python\nassert 0", "sh\nfalse\ntrue", "console\n$ false | cat\noutput"])
def test_a_broken_example_is_noticed(block, tmp_path):
    assert run(f"```{block}\n```\n", tmp_path).returncode != 0


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", page.read_text()))
    assert [link for link in links if not (page.parent / link).exists()] == []


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_name_headings_that_exist(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", BLOCK.sub("", page.read_text()))
    assert [(to, name) for to, name in links if name not in anchors(page.parent / (to or page.name))] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
