"""Weighted least squares over frames, in every bin. Spectra are (row, frame, bin), padded."""

from collections.abc import Sequence

import numpy as np

from bsscli.arrays import Array, aligned
from bsscli.kernels.algebra import backward, cholesky, forward, pack_outer
from bsscli.kernels.compiled import kernel
from bsscli.kernels.lanes import Task, abs2, assigned, bins, conj, registers, sqrt, zeros
from bsscli.kernels.taps import MARGIN, apply, gram, load, stacking


def fit_filters(targets: Array, inputs: Array, lags: Sequence[int], weights: Array, loading: float = 1e-5) -> Array:
    """The filters (target, lag, input, bin) that minimise Σ weights[t] |target[t] - Σ conj(h) input[t - lag]|²."""
    count = len(inputs)
    rows = np.vstack([stacking(range(count), lags), stacking(range(count, count + len(targets)), [0])])
    filters = aligned((len(targets), len(lags) * count, inputs.shape[-1]), np.complex64)
    _fit(targets, inputs, rows, weights, loading, filters)
    return filters.reshape(len(targets), len(lags), count, -1)


def filtered(inputs: Array, lags: Sequence[int], filters: Array) -> Array:
    """`fit_filters`' estimates of its targets, (target, frame, bin)."""
    out = aligned((len(filters), *inputs.shape[1:]), np.complex64)
    flat = np.ascontiguousarray(filters.reshape(len(filters), -1, inputs.shape[-1]), np.complex64)
    _filter(inputs, stacking(range(len(inputs)), lags), flat, out)
    return out


def mean_power(x: Array) -> Array:
    """The mean of |x|² over the rows, (frame, bin)."""
    out = aligned(x.shape[1:], np.float32)
    _mean_power(x, out)
    return out


def whitened(x: Array) -> tuple[Array, Array]:
    """z with uncorrelated rows of unit power in every bin, and the matrices (row, row, bin) with x = L z."""
    z, colour = aligned(x.shape, np.complex64), np.zeros((len(x), len(x), x.shape[-1]), np.complex64)
    _whiten(x, z, colour)
    return z, colour


@kernel("m t f, n t f, r 2, t f, m h f")
def _fit(
    targets: Array, inputs: Array, rows: Array, weights: Array, loading: float, filters: Array, task: Task
) -> None:
    n, frames = filters.shape[1], inputs.shape[1]
    tile = zeros(task, (len(inputs) + len(targets), frames + 2 * MARGIN), np.complex64)
    weight, r, h = (
        zeros(task, (frames,), np.float32),
        zeros(task, (len(rows), len(rows)), np.complex64),
        zeros(task, (n,), np.complex64),
    )
    for group in assigned(task):
        load(bins(inputs, group), tile, 0)
        load(bins(targets, group), tile, len(inputs))
        for t in range(frames):
            weight[t] = bins(weights, group)[t]
        gram(tile, rows, weight, loading, r)
        cholesky(r, n, loading)
        for m in range(len(targets)):
            for i in range(n):
                h[i] = conj(r[n + m, i])
            forward(r, h, n)
            backward(r, h, n)
            for i in range(n):
                bins(filters, group)[m, i] = h[i]


@kernel("n t f, h 2, m h f, m t f")
def _filter(inputs: Array, rows: Array, filters: Array, out: Array, task: Task) -> None:
    frames = inputs.shape[1]
    tile = zeros(task, (len(inputs), frames + 2 * MARGIN), np.complex64)
    h, y = zeros(task, (len(rows),), np.complex64), zeros(task, (frames,), np.complex64)
    for group in assigned(task):
        load(bins(inputs, group), tile, 0)
        for m in range(len(filters)):
            for i in range(len(rows)):
                h[i] = bins(filters, group)[m, i]
            apply(tile, rows, h, y)
            for t in range(frames):
                bins(out, group)[m, t] = y[t]


@kernel("n t f, t f")
def _mean_power(x: Array, out: Array, task: Task) -> None:
    for t in range(x.shape[1]):
        for group in assigned(task):
            total = 0.0
            for i in range(len(x)):
                total += abs2(bins(x, group)[i, t])
            bins(out, group)[t] = total * (1.0 / len(x))


@kernel("n t f, n t f, n n f")
def _whiten(x: Array, z: Array, colour: Array, task: Task) -> None:
    """Modified Gram-Schmidt, which keeps the precision that a covariance matrix would square away."""
    n, frames = len(x), x.shape[1]
    tile = zeros(task, (n, frames), np.complex64)
    for group in assigned(task):
        factor = bins(colour, group)
        for i in range(n):
            before = 0.0
            for t in range(frames):
                tile[i, t] = bins(x, group)[i, t]
                before += abs2(tile[i, t])
            for j in range(i):
                product = 0.0
                for t in range(frames):
                    product += tile[i, t] * conj(tile[j, t])
                factor[i, j] = product = product * (1.0 / frames)
                for t in range(frames):
                    tile[i, t] -= product * tile[j, t]
            energy = 1e-9 * before + 1e-20
            for t in range(frames):
                energy += abs2(tile[i, t])
            factor[i, i] = size = sqrt(energy * (1.0 / frames))
            for t in range(frames):
                bins(z, group)[i, t] = tile[i, t] = tile[i, t] * (1.0 / size)


def spatial_covariances(z: Array, weights: Array) -> Array:
    """Σ weights[c, t] z[t] z[t]ᴴ at a trace of N and a little loaded, packed: (class, N, N, bin)."""
    sums = np.zeros((len(weights), len(z), len(z), z.shape[-1]), np.float32)
    _covariances(z, weights, sums)
    sums *= len(z) / (np.einsum("ciif->cf", sums) + np.float32(1e-20))[:, None, None]
    sums += np.float32(1e-4) * np.eye(len(z), dtype=np.float32)[..., None]
    return sums


@kernel("n t f, c t f, c n n f", unrolled="n")
def _covariances(z: Array, weights: Array, sums: Array, task: Task) -> None:
    n, frames = len(z), z.shape[1]
    x, outer = registers((n,), np.complex64), registers((n, n), np.float32)
    for run in range((frames + 7) // 8):
        for group in assigned(task):
            for t in range(8 * run, min(8 * run + 8, frames)):
                for i in range(n):
                    x[i] = bins(z, group)[i, t]
                pack_outer(x, outer)
                for c in range(len(weights)):
                    weight, total = bins(weights, group)[c, t], bins(sums, group)[c]
                    for i in range(n):
                        for j in range(n):
                            total[i, j] += weight * outer[i, j]
