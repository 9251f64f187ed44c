"""Gaussian sources with full-rank spatial covariances (Duong, Vincent, Gribonval 2010), and their Wiener filter.

In each bin x[t] ~ N(0, Σ[t]) with Σ[t] = Σ_k v_k[t] R_k. With u = Σ⁻¹ x, the image of source k is v_k R_k u.
"""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import Array, aligned, power
from bsscli.bss.cacgmm import quadratic, scatter, spatial_covariances
from bsscli.dsp.regress import filtered, mean_power
from bsscli.dsp.smooth import smoothed
from bsscli.kernels.algebra import backward, cholesky, forward, invert
from bsscli.kernels.compiled import kernel
from bsscli.kernels.lanes import Task, assigned, bins, conj, maximum, minimum, zeros


@dataclass(frozen=True)
class FullRank:
    variances: Array  # v, (source, frame, bin)
    spatial: Array  # R, (source, channel, channel, bin)
    solved: Array  # u, (channel, frame, bin)

    @classmethod
    def fit(cls, z: Array, masks: Array, iterations: int, tolerance: float = 0) -> "FullRank":
        """EM on whitened spectra z from masks (source, frame, bin), until R changes by less than `tolerance`."""
        spatial, variances = spatial_covariances(z, masks**2), masks * mean_power(z)
        u = aligned(z.shape, np.complex64)
        for _ in range(iterations):
            model = cls((variances + smoothed(variances, frames=1, bins=3)) / 2 + 1e-6, spatial.copy(), u)
            _refit(z, spatial, model.variances, variances, u)
            if tolerance and power(spatial - model.spatial).sum() < tolerance * power(spatial).sum():
                break
        return model

    def images(self, filters: Array) -> Array:
        """Source k's image through filters[k], from (source or 1, channel, bin) to (source, frame, bin)."""
        through = np.einsum("kijf,kjf->kif", self.spatial, filters)
        return self.variances * filtered(self.solved, [0], through)


@kernel("n t f, k n n f, k t f, k t f, n t f")
def _refit(
    z: Array,
    spatial: Array,
    variances: Array,
    updated: Array,
    solved: Array,
    task: Task,
) -> None:
    n, sources, frames = len(z), len(variances), z.shape[1]
    v, r = zeros(task, (sources, frames), np.float32), zeros(task, (sources, n, n), np.complex64)
    excess, trace = zeros(task, (n, n, frames), np.float32), zeros(task, (frames,), np.float32)
    total, step, u = (
        zeros(task, (n, n), np.complex64),
        zeros(task, (n, n), np.complex64),
        zeros(task, (n,), np.complex64),
    )
    for group in assigned(task):
        for k in range(sources):
            for t in range(frames):
                v[k, t] = bins(variances, group)[k, t]
            for i in range(n):
                for j in range(n):
                    r[k, i, j] = bins(spatial, group)[k, i, j]
        for t in range(frames):  # excess = u uᴴ - Σ⁻¹, the likelihood's gradient with respect to Σ
            for i in range(n):
                u[i] = bins(z, group)[i, t]
                for j in range(i + 1):
                    entry = v[0, t] * r[0, i, j]
                    for k in range(1, sources):
                        entry += v[k, t] * r[k, i, j]
                    total[i, j] = entry
                total[i, i] = total[i, i].real * 1.00001 + 1e-8
            cholesky(total, n, 1e-5)
            forward(total, u, n)
            backward(total, u, n)
            invert(total, n)
            for i in range(n):
                bins(solved, group)[i, t] = u[i]
                for j in range(i + 1):
                    entry = u[i] * conj(u[j]) - total[i, j]
                    excess[j, i, t] = entry.imag
                    excess[i, j, t] = entry.real
        for k in range(sources):
            quadratic(excess, r[k], trace)
            for t in range(frames):  # v ← v + v² tr(R excess) / N
                bins(updated, group)[k, t] = v[k, t] * minimum(maximum(1.0 + v[k, t] * trace[t] * (1.0 / n), 1e-3), 1e2)
            scatter(excess, v[k], step)  # R ← R + R mean(v excess) R
            for i in range(n):
                for j in range(n):
                    entry = 0.0
                    for m in range(n):
                        entry += r[k, i, m] * (step[m, j] if j <= m else conj(step[j, m]))
                    total[i, j] = entry * (1.0 / frames)
            size = 1e-9
            for i in range(n):
                for j in range(i + 1):
                    entry = r[k, i, j]
                    for m in range(n):
                        entry += total[i, m] * r[k, m, j]
                    step[i, j] = entry
                size += maximum(step[i, i].real, 0.0)
            out = bins(spatial, group)[k]
            for i in range(n):  # back to a trace of N, and held away from singular, where rounding would run wild
                for j in range(i):
                    out[i, j] = step[i, j] * (n / size)
                    out[j, i] = conj(out[i, j])
                out[i, i] = maximum(step[i, i].real, 0.0) * (n / size) + 1e-4
