"""Separators from the three kinds of estimator. Each takes leading batch axes, and real or complex numbers."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bsscli.arrays import TINY, Array
from bsscli.bss.domains.domain import Domain, SpectralOptions
from bsscli.bss.model import Model, Problem
from bsscli.dsp.covariance import denoised, local_covariances, trace
from bsscli.errors import InputError
from bsscli.options import option

Estimator = Callable[[Array, int], Array]  # the data and the number of sources, to the mixing matrix (..., N, K)

_FRAME_SECONDS = 0.025  # in the time domain: the paper's 400 samples at 16 kHz
_FRAMES = {"stft": 100, "convolutive": 8}
_ABOVE_NOISE = 100  # in the stft domain, covariances count from 20 dB over the noise, or if among the loudest tenth
_QUIET = {"stft": 0.003, "convolutive": 0.03}  # of the mean power
_FEWEST_COVARIANCES = 4  # without overlap: frames shrink until a short clip has this many


@dataclass(frozen=True)
class CovarianceOptions(SpectralOptions):
    frame: int | None = option(None, "samples, or STFT frames, in a local covariance", kind=int, low=2)


def from_covariances(problem: Problem, options: CovarianceOptions, estimate: Estimator) -> Model:
    """`estimate` takes local covariances (..., frame, N, N) from which the noise has been subtracted."""
    domain = Domain(problem, options)
    frame = _frame_length(domain, options.frame)
    domain.notes = replace(domain.notes, frame=frame)

    def solve(covariances: Array) -> tuple[Array, Array]:
        clean, noise = denoised(covariances)
        if problem.domain == "stft":
            clean = _above_noise(clean, noise)
        if problem.domain in _QUIET:
            clean = _levelled(clean, _QUIET[problem.domain])
        return estimate(clean, problem.sources), noise

    if problem.domain == "time":
        return domain.unmixed(*solve(local_covariances(problem.x, frame)))
    if problem.domain == "stft":
        (covariances,) = domain.over_bins(lambda x: (local_covariances(x, frame).real,))
        return domain.unmixed(*solve(covariances.reshape(-1, problem.channels, problem.channels)))
    return domain.unmixed(*domain.over_bins(lambda x: solve(local_covariances(x, frame))))


def _frame_length(domain: Domain, given: int | None) -> int:
    problem = domain.problem
    if problem.domain == "time":
        usual, available = max(round(_FRAME_SECONDS * problem.rate), 2 * problem.channels), problem.length
    else:
        usual, available = _FRAMES[problem.domain], domain.spectra.shape[1]
    if given and given < (least := min(problem.channels, usual)):  # the covariances would far outgrow the recording
        raise InputError(f"with {problem.channels} channels, frame must be {least} or more")
    return min(given or max(min(usual, available // _FEWEST_COVARIANCES), 2), available)


def _above_noise(covariances: Array, noise: Array) -> Array:
    """Most of the time-frequency plane can be mere noise, which normalisation would give the weight of a source."""
    powers = trace(covariances)
    loud: Array = covariances[powers >= min(_ABOVE_NOISE * noise * covariances.shape[-1], np.quantile(powers, 0.9))]
    return loud


def _levelled(covariances: Array, quiet: float) -> Array:
    """The covariances with all but the quiet ones scaled to the same power, which leaves the mixing as it is.

    Whitening assumes uncorrelated sources. They are far from that in the few zones that hold most of the power.
    """
    powers = trace(covariances)[..., None, None]
    covariances *= 1 / (powers + quiet * powers.mean(axis=-3, keepdims=True) + TINY)
    return covariances


def from_samples(problem: Problem, options: SpectralOptions, estimate: Estimator) -> Model:
    """`estimate` takes samples (..., N, sample). In the stft domain, real and imaginary parts are samples alike."""
    domain = Domain(problem, options)
    if domain.per_bin:
        return domain.unmixed(*domain.over_bins(lambda x: (estimate(x, problem.sources),)))
    x = problem.x if problem.domain == "time" else domain.points.view(np.float32).reshape(problem.channels, -1)
    return domain.unmixed(estimate(x, problem.sources))


def from_points(
    problem: Problem, options: SpectralOptions, split: Callable[[Array, int], tuple[Array, Array]]
) -> Model:
    """For a method that recovers the sources itself, in the stft or the convolutive domain.

    `split` takes complex points (..., N, point) and the number of sources. It returns the mixing matrix (..., N, K),
    which is real in the stft domain, and the sources (..., K, point).
    """
    domain = Domain(problem, options)
    if domain.per_bin:
        mixing, sources = domain.over_bins(lambda x: split(x, problem.sources))
        return domain.model(mixing, sources.transpose(1, 2, 0))
    mixing, sources = split(domain.points.reshape(problem.channels, -1), problem.sources)
    return domain.model(mixing, sources.reshape(problem.sources, *domain.points.shape[1:]))
