"""The trained weights, as numpy archives without pickles. `training/` makes them; docs/learned.md has their cards."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bsscli.arrays import Array

HOME = Path(__file__).parent


@cache
def weights(name: str) -> dict[str, Array]:
    with np.load(HOME / f"{name}.npz", allow_pickle=False) as archive:
        return {key: value.astype(np.float32) for key, value in archive.items()}


def dense(w: Mapping[str, Any], name: str, x: Any) -> Any:
    return x @ w[name] + w[f"{name}_bias"]


def perceptron(w: Mapping[str, Any], x: Any) -> Any:
    """A logit (...) from cues (..., cue), through one hidden layer."""
    return dense(w, "out", dense(w, "hidden", (x - w["mean"]) * w["scale"]).clip(0))[..., 0]


def sigmoid(x: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * x))
