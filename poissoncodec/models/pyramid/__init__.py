"""The default model: the paper's scheme with one axis halved at a time, and a wider choice of classes.

Its functions are those of `models.contract.Model`. All but `reach` need numba, so they load on first use.
"""

import importlib
from typing import Any

from poissoncodec.models.pyramid.framing import reach

_HOMES = {
    "choose_order": "encoder",
    "encode": "encoder",
    "encode_whole": "encoder",
    "decode": "decoder",
    "glimpse": "decoder",
    "parse": "regions",
    "audit": "books",
}
__all__ = ["reach", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]
