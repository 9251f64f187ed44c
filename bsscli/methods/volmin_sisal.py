"""Volume minimisation that tolerates outliers: section V-C of Fu et al. 2015, by Bioucas-Dias's SISAL (2009).

With Q = B⁻¹, eq. 25 minimises -log|det Q| + λ hinge(Q Z) while the columns of Q Z sum to 1. Each iteration
linearises the determinant and solves the convex rest by an augmented Lagrangian on the split Θ = Q Z.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bsscli.arrays import Array
from bsscli.bss import domains
from bsscli.bss.iteration import converge
from bsscli.bss.model import Model, Problem
from bsscli.dsp.covariance import audible, mixing_from, normalised, vectorised, whitened_covariances, whitening
from bsscli.methods.spa import successive_projection
from bsscli.options import iterations_option, option, tolerance_option

_SPLIT_STEPS = 10  # for each linearisation
_HALVINGS = 6  # of a step that raises the cost
_STIFFNESS = 1000  # the weight of the augmented term, times the frames for each source
_RIDGE = 1e-9


@dataclass(frozen=True)
class Options(domains.CovarianceOptions):
    penalty: float = option(24.0, "λ of eq. 25 times the number of frames; more encloses more outliers", low=1e-3)
    iterations: int = iterations_option(80)
    tolerance: float = tolerance_option(1e-4)


def _cost(q: Array, z: Array, weight: Array) -> Array:
    cost: Array = -np.linalg.slogdet(q)[1] - weight[:, 0, 0] * np.minimum(q @ z, 0).sum(axis=(1, 2))
    return cost


def _descend(
    q: Array, theta: Array, dual: Array, z: Array, weight: Array, stiffness: Array
) -> tuple[Array, Array, Array, Array]:
    """One linearisation. Z Zᵀ is the identity and the last row of Z is constant, which leaves nothing to solve."""
    k = q.shape[-1]
    sums = z.sum(axis=-1)[:, None]  # 1ᵀ Q = 1ᵀ Zᵀ makes 1ᵀ Q Z = 1ᵀ
    pull, reach = np.linalg.inv(q).mT / stiffness, weight / stiffness
    for _ in range(_SPLIT_STEPS):
        trial = pull + (theta + dual) @ z.mT
        trial -= (trial.sum(axis=1, keepdims=True) - sums) / k
        target = trial @ z - dual
        dual = np.clip(-target, 0, reach)  # the hinge's proximal step moves negative entries by this much
        theta = target + dual
    before, change = _cost(q, z, weight), np.abs(trial - q).max(axis=(1, 2)) / np.abs(q).max(axis=(1, 2))
    for _ in range(_HALVINGS):
        worse = ~(_cost(trial, z, weight) <= before)[:, None, None]
        if not worse.any():
            break
        trial = np.where(worse, (q + trial) / 2, trial)
    return np.where(worse, q, trial), theta, dual, change


def volmin_sisal(
    covariances: Array,
    sources: int,
    penalty: float = Options.penalty,
    iterations: int = Options.iterations,
    tolerance: float = Options.tolerance,
) -> Array:
    """The mixing matrix (..., N, K) from noise-free local covariances (..., frame, N, N), for K <= N(N+1)/2."""
    white, back = whitened_covariances(covariances.astype(np.result_type(covariances, np.float64)), sources)
    points, heard = normalised(vectorised(white), white), audible(white)[..., None, :]
    count = np.maximum(heard.sum(axis=-1, keepdims=True), 1)
    centre = points.sum(axis=-1, keepdims=True) / count
    centred = (points - centre) * heard
    forth, axes = whitening(centred @ centred.mT, sources - 1)  # the points' affine hull
    level = 1 / np.sqrt(count)
    z = np.concatenate([forth @ centred, heard * level], axis=-2)
    corners = forth @ (successive_projection(points, sources) - centre)
    start = np.concatenate([corners, np.broadcast_to(level, (*z.shape[:-2], 1, sources))], axis=-2)
    q = np.linalg.inv(start + _RIDGE * np.eye(sources))
    data = [z, penalty / count, _STIFFNESS * sources / count]
    q = converge(_descend, [q, q @ z, np.zeros_like(z)], data, iterations, tolerance)
    return mixing_from(centre + axes @ np.linalg.inv(q)[..., :-1, :], back)


def separate(problem: Problem, options: Options) -> Model:
    estimate = partial(
        volmin_sisal, penalty=options.penalty, iterations=options.iterations, tolerance=options.tolerance
    )
    return domains.from_covariances(problem, options, estimate)
