"""Clustering of directions in every bin: the complex angular central Gaussian mixture (Ito, Araki, Nakatani 2016)."""

import numpy as np

from bsscli.arrays import Array, aligned
from bsscli.kernels.algebra import cholesky, invert
from bsscli.kernels.compiled import device, kernel
from bsscli.kernels.lanes import Task, Tile, assigned, bins, compose, conj, exp, log, maximum, zeros


def random_masks(rng: np.random.Generator, sources: int, frames: int, count: int) -> Array:
    """A start for `cluster`, (source, frame, bin). Runs of bins share it, so that they tend to agree on the order."""
    masks = rng.standard_exponential((sources, frames, 1), np.float32) ** 2
    return np.repeat(masks / masks.sum(axis=0), count, axis=2)


def cluster(z: Array, masks: Array, rounds: int, prior: Array | None = None) -> Array:
    """EM from `masks` (source, frame, bin) on spectra z (channel, frame, bin), best whitened. Returns the posteriors.

    Without a `prior` of the masks' shape, each bin has weights of its own that are constant over time.
    """
    out = aligned(masks.shape, np.float32)
    out[:] = masks
    _cluster(z, out, out if prior is None else prior, prior is not None, rounds)
    return out


def spatial_covariances(z: Array, weights: Array) -> Array:
    """Σ weights[k, t] z[t] z[t]ᴴ at a trace of N, (source, channel, channel, bin)."""
    spatial = aligned((len(weights), len(z), len(z), z.shape[-1]), np.complex64)
    _covariances(z, weights, spatial)
    return spatial


@device
def pack_outer(x: Tile, outer: Tile) -> None:
    """x[t] x[t]ᴴ as N² real rows: (i, j) holds the real part of that entry for j <= i, and (j, i) the imaginary one."""
    for i in range(len(x)):
        for j in range(i + 1):
            for t in range(x.shape[1]):
                product = x[i, t] * conj(x[j, t])
                outer[j, i, t] = product.imag
                outer[i, j, t] = product.real


@device
def scatter(outer: Tile, weight: Tile, out: Tile) -> None:
    """The lower triangle of Σ weight[t] x[t] x[t]ᴴ."""
    for i in range(len(outer)):
        for j in range(i + 1):
            even = odd = 0.0
            for half in range(len(weight) // 2):  # two sums, as each addition waits for the one before
                t = 2 * half
                even += weight[t] * compose(outer[i, j, t], outer[j, i, t])
                odd += weight[t + 1] * compose(outer[i, j, t + 1], outer[j, i, t + 1])
            if len(weight) % 2:
                t = len(weight) - 1
                even += weight[t] * compose(outer[i, j, t], outer[j, i, t])
            out[i, j] = even + odd
        out[i, i] = out[i, i].real


@device
def quadratic(outer: Tile, matrix: Tile, out: Tile) -> None:
    """out[t] = x[t]ᴴ matrix x[t], from the Hermitian matrix's lower triangle."""
    for i in range(len(outer)):
        entry = matrix[i, i].real
        for t in range(len(out)):
            out[t] = out[t] + entry * outer[i, i, t] if i else entry * outer[i, i, t]
        for j in range(i):
            twice = 2.0 * matrix[i, j]
            for t in range(len(out)):
                out[t] += twice.real * outer[i, j, t] + twice.imag * outer[j, i, t]


@kernel("n t f, k t f, k t f")
def _cluster(z: Array, masks: Array, priors: Array, given: bool, rounds: int, task: Task) -> None:
    n, sources, frames = len(z), len(masks), z.shape[1]
    outer, norm = zeros(task, (n, n, frames), np.float32), zeros(task, (frames,), np.float32)
    gamma, form = zeros(task, (sources, frames), np.float32), zeros(task, (sources, frames), np.float32)
    prior, weight = zeros(task, (sources, frames), np.float32), zeros(task, (frames,), np.float32)
    shape = zeros(task, (n, n), np.complex64)
    for group in assigned(task):
        pack_outer(bins(z, group), outer)
        for t in range(frames):
            total = 1e-12
            for i in range(n):
                total += outer[i, i, t]
            norm[t] = total
            for k in range(sources):
                gamma[k, t], form[k, t] = bins(masks, group)[k, t], total
                prior[k, t] = log(bins(priors, group)[k, t] + 1e-6)
        for _ in range(rounds):
            for k in range(sources):
                mass = trace = 1e-6
                for t in range(frames):
                    weight[t] = gamma[k, t] / form[k, t]
                    mass += gamma[k, t]
                    trace += weight[t] * norm[t]
                scatter(outer, weight, shape)  # B = Σ γ z zᴴ / (zᴴ B⁻¹ z); its scale does not matter
                for i in range(n):
                    shape[i, i] += 1e-5 * trace / n
                cholesky(shape, n, 1e-6)
                offset = 0.0
                for i in range(n):
                    offset += 2.0 * log(shape[i, i].real)
                invert(shape, n)
                quadratic(outer, shape, form[k])
                share = log(mass)
                for t in range(frames):  # γ ∝ prior / (det B (zᴴ B⁻¹ z)^N)
                    ratio = maximum(form[k, t] * trace, norm[t])
                    form[k, t] = ratio
                    gamma[k, t] = (prior[k, t] if given else share) + offset - n * log(ratio / trace)
            for t in range(frames):
                top, total = gamma[0, t], 0.0
                for k in range(1, sources):
                    top = maximum(top, gamma[k, t])
                for k in range(sources):
                    gamma[k, t] = exp(maximum(gamma[k, t] - top, -30.0))
                    total += gamma[k, t]
                for k in range(sources):
                    gamma[k, t] /= total
        for k in range(sources):
            for t in range(frames):
                bins(masks, group)[k, t] = gamma[k, t]


@kernel("n t f, k t f, k n n f")
def _covariances(z: Array, weights: Array, spatial: Array, task: Task) -> None:
    n, frames = len(z), z.shape[1]
    outer, weight, r = (
        zeros(task, (n, n, frames), np.float32),
        zeros(task, (frames,), np.float32),
        zeros(task, (n, n), np.complex64),
    )
    for group in assigned(task):
        pack_outer(bins(z, group), outer)
        for k in range(len(weights)):
            for t in range(frames):
                weight[t] = bins(weights, group)[k, t]
            scatter(outer, weight, r)
            trace, out = 1e-20, bins(spatial, group)[k]
            for i in range(n):
                trace += r[i, i].real
            for i in range(n):
                for j in range(i):
                    out[i, j] = r[i, j] * (n / trace)
                    out[j, i] = conj(out[i, j])
                out[i, i] = r[i, i] * (n / trace) + 1e-4
