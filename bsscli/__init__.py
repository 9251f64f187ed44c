"""Blind source separation: a multichannel recording in, one signal per source out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bsscli.errors import BsscliError, InputError, OutputError, UsageError

if TYPE_CHECKING:
    from bsscli.pipeline.api import Result, separate
    from bsscli.scoring.metrics.scores import Scores, evaluate
    from bsscli.simulate.drawing import draw
    from bsscli.simulate.mixing import mix
    from bsscli.simulate.rooms import room

__version__ = "0.1.0"
__all__ = [
    "BsscliError",
    "InputError",
    "OutputError",
    "Result",
    "Scores",
    "UsageError",
    "draw",
    "evaluate",
    "mix",
    "room",
    "separate",
]

# Loaded on first use, so that the command line starts without numpy.
_HOMES = {
    "Result": "pipeline.api",
    "separate": "pipeline.api",
    "Scores": "scoring.metrics.scores",
    "evaluate": "scoring.metrics.scores",
    "draw": "simulate.drawing",
    "mix": "simulate.mixing",
    "room": "simulate.rooms",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'bsscli' has no attribute {name!r}")
        return getattr(import_module(f"bsscli.{_HOMES[name]}"), name)
