"""The models, each of which codes one tile."""

import functools
import importlib
from typing import cast

from poissoncodec.models.protocol import Model

MODELS = ("pyramid", "tree", "recursive")
# What a file names in place of a model when its values are not counts.
GENERAL = "general"


@functools.cache
def load(name: str) -> Model:
    """A model's module. It is imported on first use, so that other models cost no time."""
    return cast(Model, importlib.import_module(f"{__name__}.{name}"))
