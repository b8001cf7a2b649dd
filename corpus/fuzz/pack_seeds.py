"""A small tree that has every feature of a pack, and packs taken apart so that they can be spoiled."""

import io
import json
import os
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zstandard

from poissoncodec.packs import byte_offset, container


class Apart(NamedTuple):
    """`entries` are those between the manifest and its copy."""

    manifest: Any
    entries: dict[str, bytes]

    @classmethod
    def of(cls, data: bytes) -> "Apart":
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = {name: archive.read(name) for name in archive.namelist() if name != container.COPY}
        return cls(json.loads(zstandard.decompress(entries.pop(container.MANIFEST))), entries)

    def assembled(self, text: bytes | None = None, copy: bool = True) -> bytes:
        """A pack whose checksums are right, whatever the manifest, or `text` in its place, may say."""
        text = json.dumps(self.manifest).encode() if text is None else text
        frame, file = zstandard.ZstdCompressor(write_checksum=True).compress(text), io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(container.MANIFEST), frame)
            for name, data in self.entries.items():
                with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as entry:
                    entry.write(data)
            if copy:
                archive.writestr(zipfile.ZipInfo(container.COPY), frame)
        return file.getvalue()


def cbf(counts: np.ndarray, note: str = "", data: bytes | None = None) -> bytes:
    """A CBF file as a Pilatus writes it, if with a shorter header. `data` replaces its byte offset."""
    data = byte_offset.encode(counts.astype(np.int32).ravel(), 0).tobytes() if data is None else data
    kind = f"{'un' * (counts.dtype.kind == 'u')}signed {8 * counts.itemsize}-bit integer"
    header = (
        f"###CBF: VERSION 1.5\ndata_frame\n# {note}\n_array_data.data\n;\n--CIF-BINARY-FORMAT-SECTION--\n"
        'Content-Type: application/octet-stream;\n     conversions="x-CBF_BYTE_OFFSET"\n'
        f"Content-Transfer-Encoding: BINARY\nX-Binary-Size: {len(data)}\nX-Binary-ID: 1\n"
        f'X-Binary-Element-Type: "{kind}"\nX-Binary-Element-Byte-Order: LITTLE_ENDIAN\n'
        f"X-Binary-Number-of-Elements: {counts.size}\nX-Binary-Size-Fastest-Dimension: {counts.shape[1]}\n"
        f"X-Binary-Size-Second-Dimension: {counts.shape[0]}\nX-Binary-Size-Padding: 0\n\n"
    )
    end = b"\r\n--CIF-BINARY-FORMAT-SECTION----\r\n;\r\n"
    return header.replace("\n", "\r\n").encode() + b"\x0c\x1a\x04\xd5" + data + end


def plant(root: Path) -> None:
    """Make a tree whose pack has each form, a stack, repeated rows, and each kind of member."""
    from astropy.io import fits

    rng = np.random.default_rng(0)
    (root / "frames").mkdir(parents=True)
    (root / "empty folder").mkdir()
    for number in (9, 10):
        counts = rng.poisson(3, (48, 64)).astype(np.int32)
        counts[:, 30], counts[5, 5], counts[7, 7] = -1, 300, 70_000
        (root / "frames" / f"frame_{number}.cbf").write_bytes(cbf(counts, f"frame {number}"))
    np.save(root / "plain.npy", rng.poisson(9, (40, 50)).astype("<i4"))
    spectra = rng.poisson(20, (60, 64)).astype(np.uint16)
    columns = [
        fits.Column("TIME", "J", array=np.arange(60)),
        fits.Column("COUNTS", "64I", bzero=32768, array=spectra),
    ]
    fits.BinTableHDU.from_columns(columns, name="SPECTRUM").writeto(root / "spectra.fits")
    (root / "notes.txt").write_text("Lysozyme, 100 K.\n")
    (root / "empty").touch()
    (root / os.fsdecode(b"caf\xe9 \xe2\x82\xac")).write_text("A name that is not all UTF-8.\n")
    os.link(root / "notes.txt", root / "same notes.txt")
    (root / "latest.cbf").symlink_to("frames/frame_10.cbf")
    for number, path in enumerate([*sorted(root.rglob("*")), root]):
        os.utime(path, ns=(1_700_000_000_000_000_001 + number,) * 2, follow_symlinks=False)
    (root / "notes.txt").chmod(0o640)
