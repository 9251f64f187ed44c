"""BGWEDGE (Tichavský and Yeredor 2009): joint diagonalisation with the weights that suit block-Gaussian sources.

Entry (i, j) of a frame's source covariance varies by d_i d_j, the product of the two powers in that frame,
so it counts with the inverse of that. An unweighted solution gives the first powers.

The weights ignore level, so the noise that is left where two sources pause counts as much as the sources themselves.
If those two are hardly heard apart, the weighted fit decorrelates that noise and mixes them. The unweighted cost
shows this, and the unweighted solution is then kept.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bsscli.arrays import Array, unit
from bsscli.bss import domains
from bsscli.bss.diagonalise import condensed, diagonaliser, gauss_step, off_diagonal
from bsscli.bss.iteration import converge
from bsscli.bss.model import Model, Problem
from bsscli.dsp.covariance import congruence, diagonal, whitened_covariances
from bsscli.options import iterations_option, tolerance_option

_LEAST_POWER = 1e-6  # of a source's mean: bounds the weight of a frame in which it is silent
_MOST_RISE = 10  # of the unweighted cost: sound fits stay below 2, and those that follow noise pass 100


@dataclass(frozen=True)
class Options(domains.CovarianceOptions):
    iterations: int = iterations_option(20)
    tolerance: float = tolerance_option(1e-4)


def _reweighted_step(v: Array, covariances: Array) -> tuple[Array, Array]:
    c = congruence(v, covariances)
    w = gauss_step(c, 1 / (np.abs(diagonal(c)) + _LEAST_POWER))
    residual_mixing = np.eye(v.shape[-1]) - w
    return unit(np.linalg.solve(residual_mixing, v), axis=-1), np.linalg.norm(w, axis=(-2, -1))


def bgwedge(
    covariances: Array, sources: int, iterations: int = Options.iterations, tolerance: float = Options.tolerance
) -> Array:
    """The mixing matrix (..., N, K) from noise-free local covariances (..., frame, N, N), for K <= N."""
    white, back = whitened_covariances(covariances, sources)
    few = condensed(white)
    start = diagonaliser(few, iterations, tolerance)
    v = converge(_reweighted_step, [start], [white], iterations, tolerance)
    astray = off_diagonal(v, few) > _MOST_RISE * off_diagonal(start, few)
    return unit(back @ np.linalg.inv(np.where(astray[..., None, None], start, v)))


def separate(problem: Problem, options: Options) -> Model:
    estimate = partial(bgwedge, iterations=options.iterations, tolerance=options.tolerance)
    return domains.from_covariances(problem, options, estimate)
