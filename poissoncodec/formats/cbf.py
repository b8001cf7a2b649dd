"""CBF detector frames, through fabio."""

import base64
import hashlib
from contextlib import ExitStack
from pathlib import Path

from fabio.cbfimage import CbfImage

from poissoncodec.errors import PmdlError
from poissoncodec.formats import headers
from poissoncodec.formats.choice import Entry
from poissoncodec.formats.kinds import shown


def entries(path: Path, stack: ExitStack) -> list[Entry]:
    if CbfImage.STARTER not in path.read_bytes().partition(CbfImage.BINARAY_SECTION)[2]:
        raise ValueError("it ends before its image starts")  # fabio would wait for the rest for ever.
    # fabio only logs a wrong checksum and goes on, so it is compared here.
    packed = stack.enter_context(CbfImage())
    stream = packed.read(str(path), check_MD5=False, only_raw=True)
    digest = base64.b64encode(hashlib.md5(stream, usedforsecurity=False).digest()).decode()
    if (
        len(stream) != int(packed.header["X-Binary-Size"])
        or packed.header.get("Content-MD5", digest) != digest
    ):
        raise PmdlError(f"{shown(path.name)} is cut short or damaged: its size or checksum is wrong")
    image = stack.enter_context(CbfImage()).read(str(path), check_MD5=False)
    return [Entry("", image.data, lambda: {"cbf": headers.plain(dict(image.header))})]
