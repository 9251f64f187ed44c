"""Sources from a known mixing matrix, for any number of them: the Wiener filter of the local Gaussian model.

At each time-frequency point x = A s + n, where s[k] has a variance v[k] of its own and n is white.
The variances are fitted by maximum likelihood over each point's neighbourhood.
"""

import numpy as np

from bsscli.arrays import Array, aligned, power
from bsscli.kernels.algebra import cholesky, forward
from bsscli.kernels.compiled import kernel
from bsscli.kernels.lanes import WIDTH, Task, assigned, bins, conj, flat, zeros


class LocalGaussian:
    """A mixture's padded spectra (channel, frame, bin), with its mixing matrix and its noise.

    `mixing` is (channel, source) or (bin, channel, source), real or complex. `noise` is a power, or one for each
    bin, or for each frame and bin.
    """

    def __init__(self, spectra: Array, mixing: Array, noise: float | Array) -> None:
        width, (channels, sources) = spectra.shape[-1], mixing.shape[-2:]
        self.spectra = spectra
        self.mixing = _by_bin(mixing.reshape(-1, channels, sources).astype(np.result_type(mixing, np.float64)), width)
        self.noise = _by_bin(np.atleast_2d(noise).T.astype(np.float64), width)
        self.means = aligned((sources, *spectra.shape[1:]), np.complex64)
        self.gains = aligned(self.means.shape, np.float32)

    def fit(self, iterations: int) -> Array:
        """The sources' spectra (source, frame, bin), starting from equal variances."""
        means = self.filter(np.repeat(power(self.spectra).mean(axis=0, keepdims=True), len(self.means), axis=0))
        for _ in range(iterations):
            means = self.filter(self.variances(means, across_frames=0.8, across_bins=0.5))
        return means

    def filter(self, variances: Array) -> Array:
        """The sources' posterior means, given their variances. Both are (source, frame, bin)."""
        _posterior(self.spectra, self.mixing, self.noise, variances, self.means, self.gains)
        return self.means

    def variances(self, means: Array, across_frames: float, across_bins: float) -> Array:
        """MacKay's update: the power of `means` over the last filter's gain, each summed with weighted neighbours."""
        variances = aligned(means.shape, np.float32)
        _pool(means, self.gains, np.float32(across_frames), np.float32(across_bins), variances)
        return variances


def _by_bin(values: Array, width: int) -> Array:
    """(bin or 1, ...) to (..., width), with the last bin repeated as padding."""
    return np.ascontiguousarray(np.moveaxis(values[np.minimum(np.arange(width), len(values) - 1)], 0, -1))


@kernel("n t f, n k f, u f, k t f, k t f, k t f")
def _posterior(
    spectra: Array, mixing: Array, noise: Array, variances: Array, means: Array, gains: Array, task: Task
) -> None:
    """With C = A diag(v) Aᴴ + σ² I: means[k] = v[k] a[k]ᴴ C⁻¹ x, and gains[k] = v[k] a[k]ᴴ C⁻¹ a[k]."""
    n, sources = mixing.shape[:2]
    factor, column, z = (
        zeros(task, (n, n), bins(mixing, 0)),
        zeros(task, (n,), bins(mixing, 0)),
        zeros(task, (n,), np.complex128),
    )
    for t in range(spectra.shape[1]):
        for group in assigned(task):
            x, a, v = bins(spectra, group), bins(mixing, group), bins(variances, group)
            for i in range(n):
                z[i] = x[i, t]
                for j in range(i + 1):
                    total = 0.0
                    for k in range(sources):
                        total += a[i, k] * conj(a[j, k]) * v[k, t]
                    factor[i, j] = total
                factor[i, i] += bins(noise, group)[t * (len(noise) > 1)]
            cholesky(factor, n, 1e-12)
            forward(factor, z, n)
            for k in range(sources):
                for i in range(n):
                    column[i] = a[i, k]
                bins(gains, group)[k, t] = v[k, t] * forward(factor, column, n)
                mean = 0.0
                for i in range(n):
                    mean += conj(column[i]) * z[i]
                bins(means, group)[k, t] = v[k, t] * mean


@kernel("k t b, k t b, k t b", over="k")
def _pool(means: Array, gains: Array, by_frame: float, by_bin: float, out: Array, task: Task) -> None:
    frames, width = out.shape[1:]
    lines = zeros(task, (2, width // WIDTH + 2), np.float32)
    top, bottom = flat(lines[0]), flat(lines[1])
    for k in assigned(task):
        for t in range(frames):
            before, after = max(t - 1, 0), min(t + 1, frames - 1)
            for f in range(width):
                p, q, r = means[k, before, f], means[k, t, f], means[k, after, f]
                sides = p.real * p.real + p.imag * p.imag + r.real * r.real + r.imag * r.imag
                top[f + 1] = q.real * q.real + q.imag * q.imag + by_frame * sides
            for f in range(width):
                bottom[f + 1] = gains[k, t, f] + by_frame * (gains[k, before, f] + gains[k, after, f])
            for f in range(width):
                weight = bottom[f + 1] + by_bin * (bottom[f] + bottom[f + 2]) + np.float32(1e-12)
                out[k, t, f] = (top[f + 1] + by_bin * (top[f] + top[f + 2])) / weight + np.float32(1e-18)
