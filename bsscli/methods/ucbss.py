"""UCBSS, posterior means under a super-Gaussian prior, after Cho and Yoo 2015.

With the prior exp(-|s|ᵖ) and a small p, the posterior of a point's sources gathers where only N of the K are not 0.
It is taken as a mixture with one term for each such subset S, at s = A_S⁻¹ x. With the point's level integrated out,
the term's weight is |det A_S|⁻² (Σ |s|ᵖ)^(-2N/p), and the weights sum to the likelihood of A.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bsscli.arrays import TINY, Array, power, unit
from bsscli.bss import domains, sparse
from bsscli.bss.lines import cluster_lines
from bsscli.bss.model import Model, Problem
from bsscli.dsp.covariance import whitened_samples
from bsscli.dsp.sampling import in_pieces, largest
from bsscli.options import iterations_option, option, tolerance_option

_POINTS = {"stft": 4000, "convolutive": 96}  # the strongest, from which the mixing matrix is estimated
_PIECE = 1 << 17  # numbers of the solutions that are held at once
_STRIDE = 0.5  # of a Metropolis step, times the root of the number of points
_RIDGE = 1e-4  # keeps equal columns, as silence gives, invertible


@dataclass(frozen=True)
class Options(domains.SpectralOptions):
    shape: float = option(0.5, "the prior's exponent p: 1 is Laplace's, and less is sparser", low=0.1, high=1.5)
    iterations: int = iterations_option(16)
    tolerance: float = tolerance_option(1e-6)


def separate(problem: Problem, options: Options) -> Model:
    real = problem.domain == "stft"

    def split(x: Array, sources: int) -> tuple[Array, Array]:
        white, back = whitened_samples(x, sources, real=real)
        strongest = largest(power(white).sum(axis=-2, keepdims=True), _POINTS[problem.domain])
        points = unit(np.take_along_axis(white, strongest, axis=-1))
        lines = sparse.without_phase(points) if real else points
        start = cluster_lines(lines, sources, problem.seed, options.iterations, options.tolerance)
        columns = posterior_mixing(start, points, options, problem.rng())
        return back @ columns, posterior_sources(columns, white, options.shape)

    return domains.from_points(problem, options, split)


def posterior_mixing(mixing: Array, points: Array, options: Options, rng: np.random.Generator) -> Array:
    """Step 1: the mean of the unit columns (..., N, K), from Metropolis steps on one column after another."""

    def log_likelihood(mixing: Array) -> Array:
        summed: Array = _posterior(mixing, points, options.shape)[2].sum(axis=(-2, -1), keepdims=True)
        return summed

    current, total = log_likelihood(mixing), np.zeros_like(mixing)
    for sweep in range(options.iterations):
        for k in range(mixing.shape[-1]):
            steps = rng.standard_normal((2, *mixing.shape[:-1])) * _STRIDE / np.sqrt(points.shape[-1])
            proposal = mixing.copy()
            proposal[..., k] += steps[0] + 1j * steps[1] if np.iscomplexobj(mixing) else steps[0]
            proposal = unit(proposal)
            proposed = log_likelihood(proposal)
            accepted = proposed - current > -rng.exponential(size=current.shape)
            mixing, current = np.where(accepted, proposal, mixing), np.where(accepted, proposed, current)
        total += mixing * (sweep >= options.iterations // 2)  # the first half is burn-in
    return unit(total)


def posterior_sources(mixing: Array, x: Array, shape: float) -> Array:
    """Step 2: the mean of the sources (..., K, point) at the points x (..., N, point)."""
    rows = np.eye(mixing.shape[-1], dtype=x.dtype)[:, _subsets(mixing).ravel()]  # puts each solution in its rows
    step = max(1, _PIECE // (x[..., 0, 0].size * rows.shape[1]))

    def piece(points: Array) -> Array:
        solutions, shares, _ = _posterior(mixing, points, shape)
        mean: Array = rows @ (solutions * shares[..., None, :]).reshape(*x.shape[:-2], rows.shape[1], -1)
        return mean

    return in_pieces(piece, x, step)


def _subsets(mixing: Array) -> Array:
    return np.array(list(combinations(range(mixing.shape[-1]), mixing.shape[-2])))


def _posterior(mixing: Array, x: Array, shape: float) -> tuple[Array, Array, Array]:
    """The solutions (..., subset, N, point), their shares (..., subset, point), and log p(x | A), (..., 1, point)."""
    n = mixing.shape[-2]
    squares = mixing[..., _subsets(mixing)].swapaxes(-3, -2) + _RIDGE * np.eye(n)
    inverses = np.linalg.inv(squares).astype(x.dtype).reshape(*x.shape[:-2], -1, n)
    solutions = (inverses @ x).reshape(*squares.shape[:-1], -1)
    norms = ((power(solutions) + TINY) ** (shape / 2)).sum(axis=-2)
    logs = -2 * np.linalg.slogdet(squares)[1][..., None].astype(np.float32) - 2 * n / shape * np.log(norms)
    top = logs.max(axis=-2, keepdims=True)
    weights = np.exp(logs - top)
    total = weights.sum(axis=-2, keepdims=True)
    return solutions, weights / total, top + np.log(total)
