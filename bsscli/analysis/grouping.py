"""Which clusters are sources, and which are the same one: a small network over all clusters and all their pairs.

`training/grouping.py` fits it to simulated scenes. It sees only `cues`, which are ratios and correlations.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bsscli.arrays import Array
from bsscli.weights import dense, sigmoid, weights


class Odds(NamedTuple):
    real: Array  # (cluster,): that it holds one source, and not a blend or the background
    main: Array  # (cluster,): that no other cluster stands better for that source
    background: Array  # (cluster,)
    close: Array  # (cluster,): that the recording is one of close microphones
    same: Array  # (cluster, cluster)


def logits(w: Mapping[str, Any], own: Any, pairs: Any, most: Callable[[Any, int], Any]) -> tuple[Any, Any]:
    """From cues (..., cluster, cue) and (..., cluster, cluster, cue); `most` takes the maximum over an axis.

    Training runs this very function, on tensors.
    """
    nodes = dense(w, "own", ((own - w["own_mean"]) * w["own_scale"]).clip(-4, 4)).clip(0)
    edges = dense(w, "pairs", ((pairs - w["pairs_mean"]) * w["pairs_scale"]).clip(-4, 4))
    for step in range(2):
        ends = dense(w, f"from{step}", nodes)[..., :, None, :] + dense(w, f"to{step}", nodes)[..., None, :, :]
        edges = edges + dense(w, f"edge{step}", (edges + ends).clip(0))
        link = dense(w, f"link{step}", edges.clip(0)).clip(0)
        edges = edges + dense(w, f"chain{step}", most(link[..., :, :, None, :] * link[..., None, :, :, :], -3))
        nodes = nodes + dense(w, f"node{step}", (nodes + dense(w, f"gather{step}", most(edges.clip(0), -2))).clip(0))
    same = dense(w, "same", edges.clip(0))[..., 0]
    return dense(w, "kind", nodes.clip(0)), same + same.swapaxes(-1, -2)


def odds(own: Array, pairs: Array) -> Odds:
    kinds, same = logits(weights("grouping"), own, pairs, np.max)
    return Odds._make([*sigmoid(kinds).T, sigmoid(same)])
