"""Ways to spoil a seed. All but the last leave the file's checksums right."""

import io
from collections.abc import Callable
from random import Random

import zstandard

from corpus.fuzz.seeds import Seed
from poissoncodec.base.geometry import geometry_of, levels_of
from poissoncodec.base.varint import CRC_BYTES, sealed
from poissoncodec.container import tail
from poissoncodec.container.writer import Draft
from poissoncodec.models import MODELS
from poissoncodec.values.cells import CHECKSUM_BYTES

EDGES = (0, 1, 0x1F, 0x20, 0x7F, 0x80, 0xFE, 0xFF)


def _overwritten(body: bytes, rng: Random) -> bytes:
    out = bytearray(body)
    for _ in range(rng.choice((1, 1, 2, 4)) if body else 0):
        at = rng.randrange(len(out))
        out[at] = rng.choice((rng.choice(EDGES), out[at] ^ 1 << rng.randrange(8), rng.randrange(256)))
    return bytes(out)


def _spoiled(body: bytes, rng: Random) -> bytes:
    """Bytes overwritten, cut, inserted, removed, or replaced from some place on."""
    at, size = rng.randint(0, len(body)), 1 << rng.randrange(10)
    match rng.randrange(10):
        case 0:
            return body[:at]
        case 1:
            return body[:at] + rng.randbytes(rng.randint(1, 4)) + body[at:]
        case 2:
            return body[:at] + body[at + rng.randint(1, 4) :]
        case 3:
            return body[:at] + bytes([rng.choice(EDGES)]) * size
        case 4 | 5:  # With bytes to spare, a stream of nonsense is followed to its last level.
            return body[:at] + rng.randbytes(len(body) + size)
    return _overwritten(body, rng)


def _spoiled_pieces(pieces: list[bytes], kept: int, rng: Random) -> list[bytes]:
    """Spoil one piece, though not the first `kept` bytes of the first, or else their sequence."""
    pieces = list(pieces) or [b""]
    at = rng.randrange(len(pieces))
    if rng.random() < 0.03:
        pieces[at : at + 1] = rng.choices(pieces, k=rng.randint(len(pieces) == 1, 2))
    else:
        kept = 0 if at else kept
        pieces[at] = pieces[at][:kept] + _spoiled(pieces[at][kept:], rng)
    return pieces


def _spoiled_frame(piece: bytes, rng: Random) -> bytes:
    """Spoil a piece that ends in a Zstandard frame, or what that frame holds."""
    fields, magic, rest = piece.partition(zstandard.FRAME_HEADER)
    if not magic or rng.random() < 0.4:
        return _spoiled(piece, rng)
    return fields + zstandard.compress(_overwritten(zstandard.decompress(magic + rest), rng))


def assembled(seed: Seed) -> bytes:
    draft = Draft(io.BytesIO(), len(seed.tiles))
    for pieces, mask in zip(seed.tiles, seed.masks, strict=True):
        draft.add(pieces, mask)
    draft.finish(
        seed.header._replace(layers=draft.layers, trunk_layers=len(seed.trunk)), seed.trunk, seed.metadata
    )
    return b"".join(draft.chunks())


def pieces(seed: Seed, rng: Random) -> bytes:
    if seed.trunk and rng.random() < 0.5:
        return assembled(seed._replace(trunk=_spoiled_pieces(seed.trunk, 0, rng)))
    tiles = list(seed.tiles)
    if tiles:
        number = rng.randrange(len(tiles))
        tiles[number] = _spoiled_pieces(tiles[number], CHECKSUM_BYTES, rng)
    return assembled(seed._replace(tiles=tiles))


def claims(seed: Seed, rng: Random) -> bytes:
    """Give the pieces a well-formed header with another total, model, order or shape."""
    header, choice = seed.header, rng.randrange(4)
    if choice == 0:
        total = rng.choice((header.total + 1, header.total // 2, (1 << rng.randint(1, 62)) - 1))
        header = header._replace(total=total)
    elif choice == 1:
        header = header._replace(model=rng.choice(MODELS))
    else:
        shape, levels = header.shape, header.geometry.tile_levels
        if choice == 2 and shape and len(seed.tiles) == 1:
            shape = tuple(rng.randint(1, 2 * side) for side in shape)
            levels = levels_of(shape)
        order = [axis for axis, times in enumerate(levels) for _ in range(times)]
        rng.shuffle(order)
        header = header._replace(shape=shape, geometry=geometry_of(shape, levels, tuple(order)))
    return assembled(seed._replace(header=header))


def frames(seed: Seed, rng: Random) -> bytes:
    """Spoil a mask or the metadata."""
    masks = list(seed.masks)
    if seed.header.marks and not (seed.metadata and rng.random() < 0.3):
        number = rng.randrange(len(masks))
        masks[number] = _spoiled_frame(masks[number] or b"", rng)
        return assembled(seed._replace(masks=masks))
    if seed.metadata:
        return assembled(seed._replace(metadata=_spoiled_frame(seed.metadata, rng)))
    return pieces(seed, rng)


def framing(seed: Seed, rng: Random) -> bytes:
    """Overwrite bytes of the header, an index or a piece, with its copy in the tail, or of the tail alone."""
    start, size = rng.choice((seed.sealed[0], rng.choice(seed.sealed)))
    old = seed.data[start : start + size]
    data = seed.data.replace(old, sealed(_overwritten(old[:-CRC_BYTES], rng)))
    if len(seed.tiles) < tail.MIN_TILES:
        return data
    end = len(data) - tail.LENGTH_BYTES
    start = end - int.from_bytes(data[end:], "little")
    copies = data[start : end - CRC_BYTES]
    if rng.random() < 0.5:  # The tail is read only when the front is damaged.
        return bytes(1) + data[1:start] + sealed(_overwritten(copies, rng)) + data[end:]
    return data[:start] + sealed(copies) + data[end:]


def damage(seed: Seed, rng: Random) -> bytes:
    return _spoiled(seed.data, rng)


# Each with its weight, and whether the values must still be the seed's if they decode.
MUTATIONS: list[tuple[Callable[[Seed, Random], bytes], int, bool]] = [
    (pieces, 65, True),
    (claims, 12, False),
    (frames, 10, False),
    (framing, 10, False),
    (damage, 3, True),
]
