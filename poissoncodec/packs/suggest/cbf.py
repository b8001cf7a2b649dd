"""The binary sections of a CBF file. No library tells where they lie."""

import re
from collections.abc import Iterator

import numpy as np

from poissoncodec.packs.found import Found
from poissoncodec.packs.manifest import BYTE_OFFSET
from poissoncodec.packs.suggest import COMPRESSED, DAMAGED

BOUNDARY, START = b"--CIF-BINARY-FORMAT-SECTION--", b"\x0c\x1a\x04\xd5"
# The text before a section is nearly always shorter than the first of these.
TEXT_BYTES = (1 << 14, 1 << 22)
# A section is decoded whole. This is 14 times the largest detector.
MAX_CELLS = 1 << 28


def arrays(path: str) -> Iterator[Found | str]:
    with open(path, "rb") as file:
        at = number = 0
        while True:
            for size in TEXT_BYTES:
                file.seek(at)
                text, start, _ = file.read(size).partition(START)
                if start:
                    break
            else:
                return
            header = text.rpartition(BOUNDARY)[2].decode("latin-1").lower()
            fields = dict(re.findall(r"^x-binary-([\w-]+):\s*(.*?)\s*$", header, re.MULTILINE))
            at += len(text) + len(START)
            yield _section(header, fields, at, str(number or ""))
            at, number = at + abs(int(fields["size"])), number + 1


def _section(header: str, fields: dict[str, str], at: int, label: str) -> Found | str:
    typed = re.fullmatch(r'"?(un)?signed (8|16|32)-bit integer"?', fields["element-type"])
    sides = (fields.get(f"size-{axis}-dimension") for axis in ("third", "second", "fastest"))
    shape = tuple(int(side) for side in sides if side) or (int(fields["number-of-elements"]),)
    shape = shape[1:] if len(shape) == 3 and shape[0] == 1 else shape
    if not typed:
        return DAMAGED
    dtype = np.dtype(f"<{'u' if typed[1] else 'i'}{int(typed[2]) // 8}")
    if "x-cbf_byte_offset" in header:
        found = Found(label, shape, dtype, ((at, int(fields["size"])),), BYTE_OFFSET)
        return found if found.cells <= MAX_CELLS else COMPRESSED
    if "conversions" in header and "x-cbf_none" not in header:
        return COMPRESSED
    return Found.at(at, label, shape, dtype.newbyteorder(">") if "big_endian" in header else dtype)
