"""HTML for notebooks. Every piece of text goes through `escape`, since much of it comes from a file."""

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from typing import Any

from poissoncodec.errors import PmdlError

# Showing a value should be quick, so a larger field is drawn only by `plot`.
MOST_DRAWN_CELLS = 1 << 24
LEFT = 'style="text-align: left"'


def card(title: str, facts: Mapping[str, object], *parts: str) -> str:
    """A title over named facts, without those that are None, and then `parts`, which are HTML."""
    rows = "".join(
        f"<tr><th {LEFT}>{escape(name)}</th><td {LEFT}>{escape(str(value))}</td></tr>"
        for name, value in facts.items()
        if value is not None
    )
    return f"<div><strong>{escape(title)}</strong><table>{rows}</table>{''.join(parts)}</div>"


def table(names: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row(cells, "td") for cells in rows)
    return f"<table><thead>{row(names, 'th')}</thead><tbody>{body}</tbody></table>" if body else ""


def text(lines: Iterable[str]) -> str:
    """Notebooks look for mathematics between dollar signs everywhere but in `pre`."""
    return "<pre>" + escape("\n".join(lines)) + "</pre>"


def folded(summary: str, part: str) -> str:
    return f"<details><summary>{escape(summary)}</summary>{part}</details>" if part else ""


def picture(plot: Callable[[], Any], cells: int) -> str:
    """The figure that `plot` returns, or why there is none."""
    if cells > MOST_DRAWN_CELLS:
        return "<p><code>plot()</code> draws it.</p>"
    try:
        png = plot()._repr_png_()
    except PmdlError as error:
        return text([str(error)])
    return f'<img alt="the intensity" src="data:image/png;base64,{base64.b64encode(png).decode()}"/>'
