"""The steps that both room recipes share. Spectra are (row, frame, bin), padded."""

import numpy as np

from bsscli.arrays import TINY, Array, power, shares
from bsscli.bss.cacgmm import cluster, random_masks, spatial_covariances
from bsscli.bss.model import Problem
from bsscli.bss.permutation import alignment, reordered
from bsscli.bss.spectral import frame_weights
from bsscli.dsp.regress import filtered, whitened
from bsscli.dsp.smooth import smoothed
from bsscli.dsp.stft import Stft

FINE = 0.032  # seconds: the window at which sources overlap least


def longest_window(problem: Problem) -> float:
    """In seconds: a clip must hold enough windows to learn from."""
    return problem.length / problem.rate / 20


def principal(x: Array, sources: int) -> Array:
    """x, or with channels to spare its strongest components in each bin: one for each source and up to two more.

    A short clip cannot fit filters for many channels. A very weak spare component is left at zero: it holds little
    but the window's own error, by which a filter would cancel the very source that it is meant to keep.
    """
    if len(x) <= sources:
        return x
    scale = (np.vecdot(x, x).real.mean(axis=1) + TINY)[:, None] ** -0.5  # a preamplifier's gain has no say
    covariances = (
        spatial_covariances(x * scale[..., None], frame_weights(x)[None])[0] - 1e-4 * np.eye(len(x))[..., None]
    )
    values, vectors = (a[..., ::-1][..., : sources + 2] for a in np.linalg.eigh(covariances.transpose(2, 0, 1)))
    vectors[..., sources:] *= (values[:, sources:] > 0.05 * values[:, sources - 1, None])[:, None]
    return filtered(x, [0], vectors.T * scale)


def clustered(x: Array, heard: Array, stft: Stft, problem: Problem, passes: int, prior: Array | None = None) -> Array:
    """Masks (source, frame, bin) from the directions in x, aligned with the help of the channels as `heard`."""
    z = whitened(x)[0]
    if prior is None:
        masks = cluster(z, random_masks(problem.rng(), problem.sources, *x.shape[1:]), 10)
        masks = reordered(masks, alignment(masks, heard, stft.hertz(problem.rate)))
    else:
        masks = cluster(z, prior, 3, prior)
    for number in range(passes):  # the neighbours' masks pull a bin out of a poor optimum
        prior = 0.7 * smoothed(masks, frames=1, bins=61) + 0.3 * masks.mean(axis=2, keepdims=True)
        masks = cluster(z, smoothed(masks, frames=1, bins=21), 3, prior)
        if number == 1:
            masks = reordered(masks, alignment(masks, heard, stft.hertz(problem.rate)))
    return masks


def overlap(signals: Array, rate: int) -> float:
    """The mean share in dB that each of (source, sample) has of a point. Leakage fills gaps, and so raises it."""
    p = smoothed(power(Stft.lasting(FINE, rate, overlap=2).forward(signals)), frames=3, bins=3) + 1e-12
    weights = np.sqrt(p.mean(axis=(0, 1)))
    return float(10 * np.log10(shares(p) + 1e-5).mean(axis=(0, 1)) @ weights / weights.sum())


def left_over(residual: Array, x: Array) -> float:
    """The residual's share of the power of x, as a mean over the channels."""
    left, whole = (np.vecdot(rows, rows).real for rows in (residual.reshape(len(x), -1), x.reshape(len(x), -1)))
    return float(np.mean(left / (whole + TINY)))


def near_cuts(problem: Problem, stft: Stft, seconds: float) -> Array:
    """1 for the frames (frame, 1) this near to where a mute cuts loud sound off or on, else 0. No room does that."""
    step = round(0.01 * problem.rate)
    pieces = problem.x[:, : problem.length // step * step].reshape(problem.channels, -1, step)
    levels = np.einsum("nps,nps->p", pieces, pieces)
    loud = np.convolve(levels > 0.1 * levels.mean(), np.ones(5), "same") > 0
    cuts = np.flatnonzero((levels == 0) & loud) * step
    distances = np.abs(np.arange(stft.frames(problem.length))[:, None] * stft.hop - cuts)
    near = (distances < seconds * problem.rate).any(axis=1, keepdims=True)
    return np.asarray(near & (near.mean() < 0.5), np.float32)  # a clip that is chopped all over has nothing better
