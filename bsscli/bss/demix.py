"""Iterative projection (Ono 2011): the demixing update of AuxIVA, ILRMA, FastMNMF2 and the room recipe.

The state is the mixing matrix A = W⁻¹ of each bin, so no update inverts W. With past frames in the stacked vector,
the same update also dereverberates each output (Nakatani et al. 2020).
"""

from collections.abc import Callable, Sequence

import numpy as np

from bsscli.arrays import Array, aligned, power, unit
from bsscli.kernels.algebra import backward, cholesky, forward
from bsscli.kernels.compiled import device, kernel
from bsscli.kernels.lanes import Task, Tile, assigned, bins, conj, sqrt, zeros
from bsscli.kernels.taps import MARGIN, apply, gram, load, stacking, store


def identity(channels: int, count: int) -> Array:
    """The start A = I in each of `count` bins, (channel, output, bin)."""
    return np.repeat(np.eye(channels, dtype=np.complex64)[:, :, None], count, axis=2)


def at_channels(colour: Array, mixing: Array) -> Array:
    """`mixing` with the whitening undone: each output's gain at each channel of the recording."""
    return np.einsum("nif,ikf->nkf", colour, mixing)  # type: ignore[no-any-return]


@device
def _project(factor: Tile, a: Tile, k: int, h: Tile) -> None:
    """Update output k, given the Cholesky factor of its weighted covariance V, with the present frame stacked last.

    h ← V⁻¹ a_k / √(a_kᴴ V⁻¹ a_k) is its filter, and A follows by the Sherman-Morrison formula.
    """
    n, channels = len(h), len(a)
    past = n - channels
    for i in range(past):
        h[i] = 0.0
    for i in range(channels):
        h[past + i] = a[i, k]
    scale = 1.0 / sqrt(forward(factor, h, n) + 1e-30)
    backward(factor, h, n)
    for i in range(n):
        h[i] *= scale
    for i in range(channels):
        a[i, k] *= scale
    for j in range(channels):
        if j != k:
            leak = 0.0
            for i in range(channels):
                leak += conj(h[past + i]) * a[i, j]
            for i in range(channels):
                a[i, j] -= leak * a[i, k]


@device
def update(tile: Tile, rows: Array, weights: Tile, sweeps: int, loading: float, a: Tile, work: Tile, y: Tile) -> None:
    """Update every output `sweeps` times, and filter the first len(y). Outputs past the last weights share them.

    `work` is scratch of shape (len(weights) + 1, n, n) for a stacked vector of n entries.
    """
    classes = len(weights)
    for k in range(classes):
        gram(tile, rows, weights[k], loading, work[k])
        cholesky(work[k], len(rows), loading)
    for _ in range(sweeps):
        for k in range(len(a)):
            _project(work[k if k < classes else classes - 1], a, k, work[classes, k])
    for k in range(len(y)):
        apply(tile, rows, work[classes, k], y[k])


def demix(z: Array, mixing: Array, variances: Array, *, lags: Sequence[int], sweeps: int, loading: float) -> Array:
    """Update `mixing` in place for sources of these variances (source, frame, bin), and return the sources.

    z is whitened. Outputs past the sources model stationary noise. Each source is also freed of what the frames
    `lags` before predict.
    """
    y = aligned(variances.shape, np.complex64)
    _demix(z, mixing, variances, stacking(range(len(z)), [*lags, 0]), sweeps, loading, y)
    return y


@kernel("n t f, n n f, k t f, r 2, k t f")
def _demix(
    z: Array, mixing: Array, variances: Array, rows: Array, sweeps: int, loading: float, y: Array, task: Task
) -> None:
    channels, sources, frames, n = len(z), len(variances), z.shape[1], len(rows)
    tile, out = zeros(task, (channels, frames + 2 * MARGIN), np.complex64), zeros(task, (sources, frames), np.complex64)
    weights = zeros(task, (sources + (channels > sources), frames), np.float32)
    work = zeros(task, (len(weights) + 1, n, n), np.complex64)
    for t in range(frames):
        weights[len(weights) - 1, t] = 1.0
    for group in assigned(task):
        load(bins(z, group), tile, 0)
        for k in range(sources):
            for t in range(frames):
                weights[k, t] = 1.0 / bins(variances, group)[k, t]
        update(tile, rows, weights, sweeps, loading, bins(mixing, group), work, out)
        store(out, bins(y, group))


def turning(step: Callable[[int], object], mixing: Array, tolerance: float) -> Callable[[int], float]:
    """A step for `iterate` from one that changes `mixing`. Its change is the mean squared sine of the columns' turn."""

    def measured(i: int) -> float:
        before = unit(mixing, axis=0) if tolerance and i > 1 else None
        step(i)
        if before is None:
            return np.inf
        cosines = power(np.sum(before.conj() * unit(mixing, axis=0), axis=0))
        return float(np.mean(1 - cosines, where=cosines > 0))

    return measured
