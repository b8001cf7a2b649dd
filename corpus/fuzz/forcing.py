"""Makes the encoder use, on small arrays, the features that it affords only to large or odd ones."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy as np

import poissoncodec as pc
from poissoncodec.base import zstd
from poissoncodec.models import exact
from poissoncodec.models.pyramid import verbatim
from poissoncodec.models.pyramid.encode import tile
from poissoncodec.models.pyramid.predictor import UNITY

Patch = contextlib.AbstractContextManager[Any]


def pieces(lanes: int, first: int = 2) -> Patch:
    """A first piece of `first` levels, and then pieces of four levels in that many lanes."""
    return mock.patch.multiple(
        tile,
        _first_preview=lambda _: first,
        piece_ends=lambda sizes, first, _: [*range(first, len(sizes), 4), len(sizes)],
        lane_counts=lambda sizes, _: [1] + [lanes] * (len(sizes) - 1),
    )


@contextlib.contextmanager
def _after_fit(change: Callable[[Any, np.ndarray], None]) -> Iterator[None]:
    fit = tile._fit

    def refit(pyramid: Any, best: bool) -> None:
        fit(pyramid, best)
        change(pyramid, pyramid.levels[:-1])

    with mock.patch.object(tile, "_fit", refit):
        yield


def modes(**fields: Any) -> Patch:
    """Give these fields to every level. A list of values is repeated over the levels."""

    def change(_: Any, levels: np.ndarray) -> None:
        for name, values in fields.items():
            levels[name] = np.resize(values, len(levels))
        levels["full"] *= levels["listed"] == 0

    return _after_fit(change)


def coefficients(slots: range) -> Patch:
    """Give every level a small coefficient in each of these slots that it has left empty."""

    def change(_: Any, levels: np.ndarray) -> None:
        levels["quantised"][levels["tail"] == 0] = levels["coefficients"] = 0
        levels["tail"] = np.maximum(levels["tail"], 1)
        own = levels["quantised"][:, slots]
        levels["quantised"][:, slots] = np.where(own, own, UNITY - 20)

    return _after_fit(change)


def flags(depth: int) -> Patch:
    """Make every third block of a level homogeneous."""

    def change(pyramid: Any, levels: np.ndarray) -> None:
        levels["flag_rate"][depth], levels["flag_start"][depth], levels["spare_bits"] = 13, 0, 0
        nodes = levels["nodes"][depth]
        pyramid.store(False).flags[:nodes] = np.arange(nodes) % 3 == 0

    return _after_fit(change)


def lists() -> Patch:
    return mock.patch.multiple("poissoncodec.values.sparse", LISTED_CELLS=2, LISTED_SHARE=1)


def verbatim_piece(form: int, preview: bool) -> Patch:
    """End each tile in the plain (0), planes (1) or palette (2) form, alone or after its first piece."""

    def ending(_: Any, counts: Any, coded: list[bytes], *rest: Any) -> list[bytes]:
        cells = counts if isinstance(counts, np.ndarray) else counts.dense()
        start, parts = list(verbatim._forms(cells.reshape(-1)))[form]
        return [*coded[:-1][:preview], start + zstd.compress(parts, zstd.USUAL)]

    return mock.patch.object(tile, "_with_verbatim", ending)


def exact_pieces() -> Patch:
    return mock.patch.object(exact, "SLACK_BITS", -math.inf)


def grouped_pieces() -> Patch:
    """Set the tree's bit for groups of nodes, however few the nodes are."""
    return mock.patch("poissoncodec.models.tree.coding.GROUP_NODES", 0)


def encoded(values: np.ndarray, *patches: Patch, model: str = "pyramid", **options: Any) -> bytes:
    """A file that has a verbatim piece only if a patch asks for one."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(tile, "_with_verbatim", lambda *_: None))
        for patch in patches:
            stack.enter_context(patch)
        return pc.encode(values, model, threads=1, **options)
