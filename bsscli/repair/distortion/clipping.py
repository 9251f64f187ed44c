"""Finding clipped samples, and restoring them from the other channels and from their own neighbours.

Clipping raises the rank of the local covariances R of the STFT. The clipped samples are free beyond their level,
and descend log det(R + λ I) by accelerated gradient steps while λ falls.
"""

import numpy as np

from bsscli.arrays import TINY, Array, aligned, power
from bsscli.dsp.patches import sine_stft
from bsscli.dsp.stft import Stft
from bsscli.kernels.algebra import backward, cholesky, forward
from bsscli.kernels.compiled import kernel
from bsscli.kernels.lanes import Task, assigned, bins, compose, conj, zeros

_WIDTHS = (0.001, 0.005, 0.02, 0.05)  # of a flat top, over its level: noise after the clipping blurs it
_LEAST_SAMPLES = 12
_PILE = 5  # a flat top holds this many times the samples of an equal width below it; a sinusoid's crest 2.4
_BUMP = 3  # the same for a top under an overshoot, over the samples a little lower
_BLUR = 0.08  # how far below such a top its samples are scattered
_SECONDS = 0.048
_RIDGES = np.geomspace(1, 1e-3, 45)  # λ at each step, over a channel's power
_STEP, _MOMENTUM = 1.4, 0.9


def clip_levels(x: Array) -> Array:
    """The lower and upper level (2, channel) from which samples count as clipped; infinite where none are."""
    return np.array([[sign * _flat_top(sign * row) for row in x] for sign in (-1, 1)], np.float32)


def _flat_top(row: Array) -> float:
    """Where samples begin to pile up: at the peak, or below it if resampling or lossy coding added an overshoot."""
    peak = max(float(row.max()), TINY)
    heights = row[row > peak / 2] / peak
    near = np.count_nonzero(heights > 1 - 2 * _WIDTHS[-1])
    for width in _WIDTHS:
        top, both = (np.count_nonzero(heights > 1 - depth) for depth in (width, 2 * width))
        if top >= _LEAST_SAMPLES and top > _PILE * (both - top) and top > near / 3:
            return peak * (1 - width)
    return peak * _blurred_top(heights) * (1 - _BLUR)


def _blurred_top(heights: Array) -> float:
    """The height, from 1/2 to 1, that holds far more samples than the one 0.08 below it; infinite if none does."""
    counts, edges = np.histogram(heights, 25, (0.5, 1))
    excess = counts[4:-1] - _BUMP * counts[:-5] - 3 * _LEAST_SAMPLES
    return float(edges[excess.argmax() + 4]) if excess.max() > 0 else np.inf


def clipped(x: Array, levels: Array) -> Array:
    """-1 or 1 for each sample that is clipped on that side, else 0."""
    signs: Array = (x >= levels[1, :, None]).astype(np.int8) - (x <= levels[0, :, None])
    return signs


def declipped(x: Array, levels: Array, rate: int, instantaneous: bool) -> Array:
    """x (channel, sample) with its clipped samples restored. Only the stretches around them are transformed."""
    stft = sine_stft(min(_SECONDS, x.shape[1] / rate / 4), rate)
    signs, restored = clipped(x, levels), x.astype(np.float32)
    touched = np.logical_or.reduceat(signs.any(axis=0), np.arange(0, x.shape[1], stft.size))
    if touched.any():
        near = np.repeat(np.convolve(touched, np.ones(5))[2:-2] > 0, stft.size)[: x.shape[1]]
        restored[:, near] = _descend(restored[:, near], signs[:, near], stft, instantaneous)
    return restored


def _descend(x: Array, signs: Array, stft: Stft, instantaneous: bool) -> Array:
    scales = np.sqrt(power(x).mean(axis=1, keepdims=True)) + np.float32(TINY)
    y, free = np.ascontiguousarray(x / scales), np.flatnonzero(signs)
    level, side = y.flat[free], signs.flat[free]
    excess = ahead = np.zeros_like(level)
    for ridge in _RIDGES:
        slope = stft.inverse(_gradient(stft.forward(y, padded=True), ridge, instantaneous), y.shape[1])
        before, excess = excess, np.maximum(ahead - _STEP * side * slope.take(free), 0)
        ahead = excess + _MOMENTUM * (excess - before)
        y.put(free, level + side * ahead)
    y.put(free, level + side * excess)
    restored: Array = np.where(signs, y * scales, x)
    return restored


def _gradient(spectra: Array, ridge: float, instantaneous: bool) -> Array:
    """λ (R + λ I)⁻¹ x at each point. The same memory, moved by one element, gives the kernel the neighbouring bins."""
    flat, out = np.pad(spectra.ravel(), 1), aligned(spectra.shape, np.complex64)
    below, above = flat[:-2].reshape(spectra.shape), flat[2:].reshape(spectra.shape)
    reach = max(1, len(spectra) // 3)  # frames on each side: enough points for a covariance
    _shrink(below, spectra, above, reach, float(not instantaneous), ridge, out)
    return out


@kernel("n t f, n t f, n t f, n t f")
def _shrink(
    below: Array, spectra: Array, above: Array, reach: int, imaginary: float, ridge: float, out: Array,
    task: Task,
) -> None:  # fmt: skip
    """R is the mean over 3 bins and 2 `reach` + 1 frames, whose products are kept in a ring."""
    n, frames, span = spectra.shape[0], spectra.shape[1], 2 * reach + 1
    products, factor, z = (
        zeros(task, (span, n, n), np.complex64),
        zeros(task, (n, n), np.complex64),
        zeros(task, (n,), np.complex64),
    )
    for group in assigned(task):
        p, q, r = bins(below, group), bins(spectra, group), bins(above, group)
        for t in range(-2 * reach, frames):
            newest, slot = min(max(t + reach, 0), frames - 1), (t + 2 * reach) % span
            for i in range(n):
                for j in range(i + 1):
                    total = p[i, newest] * conj(p[j, newest]) + r[i, newest] * conj(r[j, newest])
                    total += q[i, newest] * conj(q[j, newest])
                    products[slot, i, j] = compose(total.real, total.imag * imaginary) / (3.0 * span)
            if t < 0:
                continue
            for i in range(n):
                for j in range(i + 1):
                    total = products[0, i, j]
                    for slot in range(1, span):
                        total += products[slot, i, j]
                    factor[i, j] = total
                factor[i, i] += ridge
                z[i] = q[i, t] * ridge
            cholesky(factor, n, 1e-6)
            forward(factor, z, n)
            backward(factor, z, n)
            for i in range(n):
                bins(out, group)[i, t] = z[i]
