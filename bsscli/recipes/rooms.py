"""The steps that the recipes for rooms share. Spectra are (row, frame, bin), padded."""

import numpy as np

from bsscli.arrays import TINY, Array, power
from bsscli.bss.guide import Guide
from bsscli.bss.model import Model, Problem
from bsscli.bss.spectral import frame_weights
from bsscli.dsp.regress import filtered, fit_filters, mean_power, spatial_covariances
from bsscli.dsp.smooth import smoothed
from bsscli.dsp.stft import Stft
from bsscli.kernels.algebra import unpacked
from bsscli.kernels.eigen import eigh

_MOST_ROWS = 8  # more channels cost far more time than they gain


def longest_window(problem: Problem) -> float:
    """In seconds: a clip must hold enough windows to learn from."""
    return problem.length / problem.rate / 11


def principal(x: Array, sources: int) -> Array:
    """x, or with channels to spare its strongest components in each bin: one for each source and up to two more.

    A short clip cannot fit filters for many channels. A very weak spare component is left at zero: it holds little
    but the window's own error, by which a filter would cancel the very source that it is meant to keep.
    """
    if len(x) <= sources:
        return x
    scale = (np.vecdot(x, x).real.mean(axis=1) + TINY)[:, None] ** -0.5  # a preamplifier's gain has no say
    covariances = unpacked(spatial_covariances(x * scale[..., None], frame_weights(x)[None])[0]) - 1e-4 * np.eye(len(x))
    values, vectors = (a[..., ::-1][..., : sources + 2] for a in np.linalg.eigh(covariances))
    vectors[..., sources:] *= (values[:, sources:] > 0.05 * values[:, sources - 1, None])[:, None]
    return filtered(x, [0], vectors.T * scale)


def reduced(x: Array, sources: int) -> tuple[Array, Array]:
    """The rows to fit, at unit power in every bin, and the way back to the channels, (channel, row, bin)."""
    levels = np.sqrt(np.vecdot(x, x).real.mean(axis=1, dtype=np.float32))
    levels = (levels / (levels.max() + TINY) + np.float32(1e-4))[:, None, None]
    z = x * (1 / levels)
    scale = np.sqrt(mean_power(z).mean(axis=0)) + np.float32(1e-9)
    z *= 1 / scale
    back = np.eye(len(x), dtype=np.complex64)[..., None]
    if len(x) > (rows := max(_MOST_ROWS, sources)):
        basis = eigh(unpacked(spatial_covariances(z, frame_weights(z)[None])[0]))[1][..., :rows].transpose(1, 2, 0)
        z, back = filtered(z, [0], basis.swapaxes(0, 1)), basis.conj().astype(np.complex64)
    return z, back * levels * scale


def guide_of(problem: Problem) -> Guide:
    assert problem.guide, "the recipes for rooms need a guide"
    return problem.guide


def clearest(model: Model, problem: Problem) -> Array:
    """Each source at the channel where it is clearest, (source, sample)."""
    channels, at = np.unique(guide_of(problem).mics, return_inverse=True)
    return np.asarray(model.images(channels)[np.arange(len(at)), at])


def leakage(own: Array, others: Array, lags: range, weights: Array, by_chance: float) -> Array:
    """What the `others` predict of `own` (1, frame, bin), by least squares with `weights` (frame, bin).

    Each coefficient explains `by_chance` of a frame's worth anyway. Where there is little more, it is held back.
    """
    leak = filtered(others, lags, fit_filters(own, others, lags, weights, loading=1e-3))
    taken, held = (np.einsum("tf,tf->f", weights, power(part[0])) for part in (leak, own))
    explained = smoothed((len(weights) * taken / (held + TINY))[None, None], frames=1, bins=11)
    leak *= np.maximum(1 - by_chance * len(lags) * len(others) / (explained + TINY), 0)
    return leak


def near_cuts(problem: Problem, stft: Stft, before: float, after: float) -> Array:
    """1 for the frames (frame, 1) within so many seconds of where a mute cuts loud sound off or on, as no room does."""
    step = min(round(0.01 * problem.rate), problem.length)
    pieces = problem.x[:, : problem.length // step * step].reshape(problem.channels, -1, step)
    levels = np.einsum("nps,nps->p", pieces, pieces)
    loud = np.convolve(levels > 0.1 * levels.mean(), np.ones(5), "same") > 0
    cuts = np.flatnonzero((levels == 0) & loud) * step
    since = (np.arange(stft.frames(problem.length))[:, None] * stft.hop - cuts) / problem.rate
    near = ((-before < since) & (since < after)).any(axis=1, keepdims=True)
    return np.asarray(near & (near.mean() < 0.5), np.float32)  # a clip that is chopped all over has nothing better
