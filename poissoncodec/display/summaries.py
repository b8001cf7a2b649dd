"""A file's description and its books as rows of text, for a terminal or a notebook."""

import json
from collections.abc import Iterator
from typing import Any

from poissoncodec.display import words

LEVEL_COLUMNS = ("level", "bytes needed", "share", "block")
# Enough for a FITS header. A stack of frames may hold thousands of headers.
METADATA_LINES = 200


def facts(info: Any) -> dict[str, object]:
    """Of an `Info`. None stands for what does not apply."""
    return {
        "array": f"{words.dimensions(info.shape)} {info.dtype}",
        "size": words.density(info.file_bytes, info.shape),
        "format": info.version,
        "model": info.model if info.is_counts else f"{info.model} (the values are not counts)",
        "total": None if info.total is None else f"{info.total:,}",
        "divisor": info.divisor if info.divisor > 1 else None,
        "marks": words.marks(info.marks),
        "tiles": f"{info.tiles:,} of {words.dimensions(info.tile)}",
    }


def levels(info: Any) -> Iterator[tuple[str, str, str, str]]:
    for level, block, needed in info.levels:
        blocks = "regions" if block is None else words.dimensions(block)
        yield str(level), f"{needed:,}", f"{needed / info.file_bytes:.2%}", blocks


def books(report: Any) -> list[tuple[str, ...]]:
    """A `Report` under its column names. Each column adds up, and the measured one to the file's size."""
    file_bits = report.measured_bits + report.container_bits
    rows: list[tuple[str, float | None, float | None]] = [
        *((name, *bits) for name, bits in report.lines.items() if name != "container"),
        ("probability floor", -report.floor_bits, None),
        ("all coded bits", report.theory_bits - report.floor_bits, report.measured_bits),
        ("container", None, report.container_bits),
        (f"file, {file_bits // 8:,} bytes", None, file_bits),
    ]
    cells = [(name, *("" if n is None else f"{n:z,.1f}" for n in bits)) for name, *bits in rows]
    return [(f"bits, model {report.model}", "theory", "measured"), *cells]


def margin(report: Any) -> str:
    gap = report.measured_bits - (report.theory_bits - report.floor_bits)
    said = f"{gap:+,.0f} bits from theory, {report.allowance_bits:,.0f} allowed"
    if report.floor_bits >= 1:
        floor = f"{report.floor_bits:,.0f} bits ({report.floor_bits / report.theory_bits:.2%})"
        said += f", after {floor} of probability floor were taken off the theory"
    return said


def metadata(stored: dict[str, Any], where_else: str) -> list[str]:
    lines = list(_outline("metadata", stored, 0))
    if len(lines) > METADATA_LINES:
        lines[METADATA_LINES:] = [f"... and {len(lines) - METADATA_LINES:,} more lines, which {where_else}"]
    return lines


def _outline(key: object, value: Any, depth: int) -> Iterator[str]:
    """Nested JSON as indented lines, with a header's text line by line."""
    indent = "  " * depth
    if isinstance(value, str) and "\n" in value:
        value = value.splitlines()
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        yield from [f"{indent}{key}:", *(f"{indent}  {line}".rstrip() for line in value)]
    elif isinstance(value, dict) or (isinstance(value, list) and any(isinstance(v, dict) for v in value)):
        yield f"{indent}{key}:"
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _outline(name, inner, depth + 1)
    else:
        yield f"{indent}{key}: {value if isinstance(value, str) else json.dumps(value)}"
