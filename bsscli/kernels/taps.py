"""Filters over channels and neighbouring frames, bin by bin: the pieces that kernels build them from.

A filter sees the stacked vector z[t], whose entry i is row rows[i, 0] of a tile at frame t + rows[i, 1].
The tile has a margin of zero frames at each end, so that no index leaves it.
"""

from collections.abc import Sequence

import numpy as np

from bsscli.arrays import Array
from bsscli.kernels.compiled import device
from bsscli.kernels.lanes import Tile, conj

MARGIN = 64  # frames; the longest lag either way


def stacking(channels: Sequence[int], lags: Sequence[int]) -> Array:
    """The `rows` that stack these channels at t - lag, lag by lag."""
    assert all(abs(lag) <= MARGIN for lag in lags)
    return np.array([(channel, MARGIN - lag) for lag in lags for channel in channels], np.int64).reshape(-1, 2)


@device
def load(x: Tile, tile: Tile, at: int) -> None:
    """Copy x (row, frame) into the tile (row, MARGIN + frame + MARGIN), from row `at` on."""
    for i in range(len(x)):
        for t in range(x.shape[1]):
            tile[at + i, MARGIN + t] = x[i, t]


@device
def store(y: Tile, out: Tile) -> None:
    for i in range(len(y)):
        for t in range(y.shape[1]):
            out[i, t] = y[i, t]


@device
def gram(tile: Tile, rows: Array, weight: Tile, loading: float, out: Tile) -> None:
    """The lower triangle of the mean of weight[t] z[t] z[t]ᴴ, its diagonal raised by the share `loading`."""
    n, frames = len(rows), len(weight)
    scale = 1.0 / frames
    for half_i in range((n + 1) // 2):  # 2 x 2 entries at once, which halves the loads
        i0 = 2 * half_i
        i1 = i0 + (i0 + 1 < n)
        p0, s0, p1, s1 = rows[i0, 0], rows[i0, 1], rows[i1, 0], rows[i1, 1]
        for half_j in range(half_i + 1):
            j0 = 2 * half_j
            j1 = j0 + (j0 + 1 < n)
            q0, u0, q1, u1 = rows[j0, 0], rows[j0, 1], rows[j1, 0], rows[j1, 1]
            c00 = c01 = c10 = c11 = 0.0
            for t in range(frames):
                a0, a1 = weight[t] * tile[p0, s0 + t], weight[t] * tile[p1, s1 + t]
                b0, b1 = conj(tile[q0, u0 + t]), conj(tile[q1, u1 + t])
                c00, c01, c10, c11 = c00 + a0 * b0, c01 + a0 * b1, c10 + a1 * b0, c11 + a1 * b1
            out[i0, j0], out[i0, j1], out[i1, j0], out[i1, j1] = c00 * scale, c01 * scale, c10 * scale, c11 * scale
    for i in range(n):
        out[i, i] = out[i, i].real * (1.0 + loading) + 1e-12


@device
def apply(tile: Tile, rows: Array, h: Tile, out: Tile) -> None:
    """out[t] = hᴴ z[t]."""
    n = len(rows)
    for half in range((n + 1) // 2):
        i0 = 2 * half
        i1 = i0 + (i0 + 1 < n)
        p0, s0, p1, s1 = rows[i0, 0], rows[i0, 1], rows[i1, 0], rows[i1, 1]
        h0, h1 = conj(h[i0]), conj(h[i1]) * (i1 - i0)
        for t in range(len(out)):
            term = h0 * tile[p0, s0 + t] + h1 * tile[p1, s1 + t]
            out[t] = out[t] + term if half else term
