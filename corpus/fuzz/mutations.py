"""Ways to spoil a seed. All but the last leave the file's checksums right."""

import contextlib
import io
from collections.abc import Callable
from random import Random

import zstandard

from corpus.fuzz.seeds import Seed
from poissoncodec.base.geometry import geometry_of, levels_of
from poissoncodec.base.varint import CRC_BYTES, Cursor, sealed, varint
from poissoncodec.container import tail
from poissoncodec.container.writer import new_draft
from poissoncodec.errors import CorruptError
from poissoncodec.models import ALL, GENERAL, PYRAMID
from poissoncodec.models.pyramid.framing import PIECE_LEVELS, pack_head, unpack_head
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
    draft = new_draft(io.BytesIO(), len(seed.tiles))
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


def _near(number: int, rng: Random) -> int:
    return max(rng.choice((number - 1, number + 1, rng.randrange(32), (1 << rng.randint(1, 63)) - 1)), 0)


def _spoiled_lanes(piece: bytes, first: bool, rng: Random) -> bytes:
    """Give a pyramid's piece another well-formed head, or other raw bits, which hold its levels' headers."""
    head = unpack_head(piece, first, 2)
    end = head.start + sum(head.sizes)
    lanes, raw, sizes = piece[head.start : end], piece[end:], list(head.sizes)
    match rng.randrange(8):
        case 0:
            head = head._replace(levels=_near(head.levels, rng) & PIECE_LEVELS)
        case 1 | 2 if first:
            option, other = rng.sample(["saturation", "listed"], 2)
            head = head._replace(**{option: _near(getattr(head, option), rng), other: 0})
        case 1:
            count = 1 << rng.randrange(6)
            sizes = [len(lanes) // count] * count
        case 3:
            at = rng.randrange(len(sizes))
            sizes[at] = _near(sizes[at], rng)
        case _:
            raw = _spoiled(raw, rng)
    if rng.random() < 0.6:  # With bytes to spare, the streams are followed further.
        spare = rng.randbytes(len(piece) + 64)
        lanes, raw, sizes[-1] = lanes + spare, raw + spare, min(sizes[-1] + len(spare), (1 << 63) - 1)
    return pack_head(head._replace(sizes=sizes), first) + lanes + raw


def _spoiled_form(piece: bytes, rng: Random) -> bytes:
    """Give a verbatim or general piece another form, other numbers after that, or another frame."""
    choice = rng.randrange(4)
    if choice == 0:
        return bytes([rng.randrange(8) << rng.choice((0, 5))]) + piece[1:]
    if choice == 1:
        with contextlib.suppress(CorruptError):
            fields = Cursor(piece, "a piece", 1)
            numbers = [fields.varint() for _ in range(rng.randint(1, 2))]
            numbers[-1] = _near(numbers[-1], rng)
            return piece[:1] + b"".join(map(varint, numbers)) + fields.rest()
    return _spoiled_frame(piece, rng)


def heads(seed: Seed, rng: Random) -> bytes:
    """Spoil a piece of format 2 by its fields."""
    header, trunk, tiles = seed.header, list(seed.trunk), [list(own) for own in seed.tiles]
    own = trunk if trunk and rng.random() < 0.3 else rng.choice(tiles or [[]])
    known = own is trunk or header.model in (PYRAMID, GENERAL)
    if header.geometry.version == 1 or not (known and own):
        return pieces(seed, rng)
    at = rng.randrange(len(own))
    kept = 0 if at or own is trunk else CHECKSUM_BYTES
    piece = own[at][kept:]
    if piece and piece[0] & PIECE_LEVELS and (own is trunk or header.model is PYRAMID):
        own[at] = own[at][:kept] + _spoiled_lanes(piece, at == 0, rng)
    else:
        own[at] = own[at][:kept] + _spoiled_form(piece, rng)
    return assembled(seed._replace(trunk=trunk, tiles=tiles))


def claims(seed: Seed, rng: Random) -> bytes:
    """Give the pieces a well-formed header with another total, model, version, order or shape."""
    header, choice = seed.header, rng.randrange(5)
    if choice == 0:
        total = rng.choice((header.total + 1, header.total // 2, (1 << rng.randint(1, 62)) - 1))
        header = header._replace(total=total)
    elif choice == 1:
        header = header._replace(model=rng.choice(ALL))
    else:
        shape, levels = header.shape, header.geometry.tile_levels
        if choice == 2 and shape and len(seed.tiles) == 1:
            shape = tuple(rng.randint(1, 2 * side) for side in shape)
            levels = levels_of(shape)
        order = [axis for axis, times in enumerate(levels) for _ in range(times)]
        rng.shuffle(order)
        version = header.geometry.version
        if choice == 4:
            order, version = list(header.geometry.inner), 3 - version
        header = header._replace(shape=shape, geometry=geometry_of(shape, levels, tuple(order), version))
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
    (pieces, 40, True),
    (heads, 25, True),
    (claims, 12, False),
    (frames, 10, False),
    (framing, 10, False),
    (damage, 3, True),
]
