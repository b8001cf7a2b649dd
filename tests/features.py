"""Notes which features of the format the reference decoder meets, as (version, feature, value)."""

from spec.reference import container, exact, general, laws, nodes, pyramid, syntax, values

_NUMBERS = [order + code for order in "<>" for code in "u2 u4 u8 i2 i4 i8 f2 f4 f8".split()]  # noqa: SIM905
_BOTH = (False, True)
_COMMON = {
    **dict.fromkeys(["model", "tail", "history axis", "forgetting"], range(4)),
    **dict.fromkeys(["divided", "trunk", "described", "flags", "escape", "huge", "complement"], _BOTH),
    **dict.fromkeys(["far end", "spare copy", "wide bins"], (True,)),
    "grouping": range(5),
    "slot": range(syntax.FIRST_HISTORY),
    "lanes": [1, 2, 4, 8, 16, 32],
}
_BY_VERSION = {
    1: {"dtype": ["|b1", "|u1", "|i1", *_NUMBERS], "axes": range(6), "lane size": [2, 4], "empty": _BOTH},
    2: {
        **dict.fromkeys(["narrow", "wide, exposed", "narrow, exposed", "listed runs", "palette"], _BOTH),
        **dict.fromkeys(["small bins", "full nodes", "full groups", "listed predictor", "shared"], (True,)),
        **dict.fromkeys(["form", "verbatim octave"], range(4)),
        "verbatim planes": _BOTH,
        "listed grouping": range(5),
        "exact": [1, 2],
        "grouped": [True],
    },
}
WANTED = {
    (version, feature, value)
    for version, own in _BY_VERSION.items()
    for feature, every in (_COMMON | own).items()
    for value in every
}
OF_LARGE_FILES = {(1, "lane size", 4), (1, "grouping", 1), *((1, "lanes", n) for n in (4, 8, 16, 32))}


def _of_header(header, _):
    yield from [("model", header.model), ("dtype", header.dtype.str), ("axes", len(header.array_shape))]
    yield from [("empty", 0 in header.shape), ("divided", header.divisor > 1)]
    yield from [("trunk", header.trunk_layers > 0), ("described", header.described)]


def _of_level(_, level, header, __):
    yield from [("grouping", header.grouping), ("tail", header.tail), ("flags", header.flag_rate > 0)]
    yield from [("narrow", level.narrow), (f"{'narrow' if level.narrow else 'wide'}, exposed", level.exposed)]
    if header.full and 0 in level.whole:
        yield "full groups" if header.grouping else "full nodes", True
    if level.listed is not None:
        yield from [("listed grouping", header.grouping), ("listed predictor", header.tail > 0)]
    for slot in header.coefficients:
        e = (slot - syntax.FIRST_HISTORY) // 2
        yield from [("slot", slot)] if e < 0 else [("history axis", e // 4), ("forgetting", e % 4)]


def _of_split(law, symbol, _):
    yield from [("escape", symbol == laws.ESCAPE), ("wide bins", law.width > 24), ("huge", law.n > 2**53)]
    yield "far end", law.u_shaped and bool(symbol % 2)
    yield "small bins", law.n < laws.LARGE and law.origin < 0


def _of_verbatim(piece, _):
    return [
        ("verbatim planes", piece[0] >= 128),
        ("verbatim octave", piece[0] >> 5 & 3),
        ("palette", piece[1] > 0),
    ]


def watch(monkeypatch):
    """A set that grows as the reference decoder works."""
    seen, file = set(), {}

    def after(owner, name, describe):
        original = getattr(owner, name)

        def watched(*arguments):
            result = original(*arguments)
            pairs = list(describe(*arguments))
            seen.update((file["header"].version, *pair) for pair in pairs)
            return result

        monkeypatch.setattr(owner, name, watched)

    def of_header(header, fields):
        file.update(header=header, pieces=set())
        return _of_header(header, fields)

    def of_tile(header, shape, total, pieces, runs):
        yield "shared", any(id(piece) in file["pieces"] for piece in pieces if len(piece) > 1)
        file["pieces"].update(map(id, pieces))

    def of_paper_piece(piece, _):
        is_exact, model = len(piece) > 1 and piece[0] == 0, file["header"].model
        return [("exact", model * is_exact), ("grouped", model == container.TREE and piece[is_exact] >= 128)]

    after(container.Header, "__init__", of_header)
    after(container.File, "tail", lambda _: [("spare copy", True)])
    after(container, "decode_tile", of_tile)
    after(
        syntax.Piece,
        "__init__",
        lambda piece, *_: [("lanes", len(piece.lanes)), ("lane size", piece.size_bytes)],
    )
    after(pyramid, "read_level", _of_level)
    after(pyramid, "verbatim", _of_verbatim)
    after(laws.Law, "split", _of_split)
    after(nodes.Level, "left_child", lambda level, i, _: [("complement", bool(level.complement(i)))])
    after(values, "listed_checksum", lambda _, __, runs: [("listed runs", bool(runs))])
    after(general, "decode", lambda piece, *_: [("form", piece[0])])
    after(exact, "opened", of_paper_piece)
    return seen
