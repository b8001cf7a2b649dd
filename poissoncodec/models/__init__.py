"""The models, each of which codes one tile. `protocol.Model` says what may be asked of one."""

import importlib
from typing import Any, cast

from poissoncodec.errors import PmdlError
from poissoncodec.models.protocol import Model


class _Lazy:
    """A model's traits. Its functions are imported on first use, since most need numba."""

    def __init__(self, name: str, homes: dict[str, str], **traits: bool) -> None:
        self.name, self._homes = name, homes
        self.holds_counts, self.has_blocks, self.chooses_order, self.takes_lists = True, True, False, False
        vars(self).update(traits)

    def __getattr__(self, function: str) -> Any:
        if function.startswith("_"):
            raise AttributeError(function)
        home = importlib.import_module(f"{__name__}.{self.name}{self._homes.get(function, '')}")
        return vars(self).setdefault(function, getattr(home, function))


_PYRAMID_HOMES = {
    **dict.fromkeys(["choose_order", "encode", "encode_whole"], ".encode.tile"),
    **dict.fromkeys(["decode", "glimpse"], ".decode"),
    **dict.fromkeys(["reach", "is_listed"], ".framing"),
    "would_list": ".encode.sparse",
    "parse": ".parse",
    "audit": ".audit",
}
PYRAMID = cast(Model, _Lazy("pyramid", _PYRAMID_HOMES, chooses_order=True, takes_lists=True))
TREE = cast(Model, _Lazy("tree", {}))
RECURSIVE = cast(Model, _Lazy("recursive", {}, has_blocks=False))
GENERAL = cast(Model, _Lazy("general", {}, holds_counts=False))
# In the order of their numbers in a header.
ALL = (PYRAMID, TREE, RECURSIVE, GENERAL)
# The names that users may ask for.
MODELS = tuple(model.name for model in ALL if model.holds_counts)
# The recursive model's rules for when to stop cutting. The first is the default, and the second the paper's.
PRIORS = ("stop", "equal")


def load(name: str) -> Model:
    return next(model for model in ALL if model.name == name)


def with_prior(name: str, prior: str) -> tuple[Model | None, dict[str, str]]:
    """The model that a user's options ask for, or None for "auto", and the options for its `encode`."""
    if name not in ("auto", *MODELS):
        raise PmdlError(f"model must be auto, {', '.join(MODELS)}, not {name!r}")
    if prior not in PRIORS:
        raise PmdlError(f"prior must be {' or '.join(PRIORS)}, not {prior!r}")
    if prior == PRIORS[0]:
        return None if name == "auto" else load(name), {}
    if name not in ("auto", RECURSIVE.name):
        raise PmdlError(f"only the recursive model takes a prior, not {name}")
    return RECURSIVE, {"prior": prior}
