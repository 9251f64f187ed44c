"""Volume minimisation by alternating optimisation: Algorithm 2 of Fu, Ma, Huang and Sidiropoulos 2015.

Minimises ‖Z - B Θ‖² (eq. 21) over orthonormal B and columns of Θ on the probability simplex. All of it happens
in the coordinates of ProSPA's subspace, where B is K x K.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bsscli.arrays import Array
from bsscli.bss import domains
from bsscli.bss.iteration import converge
from bsscli.bss.model import Model, Problem
from bsscli.dsp.covariance import mixing_from, whitened_covariances
from bsscli.kernels.eigen import nearest_unitary
from bsscli.methods.prospa import projected
from bsscli.methods.spa import successive_projection
from bsscli.options import iterations_option, tolerance_option


@dataclass(frozen=True)
class Options(domains.CovarianceOptions):
    iterations: int = iterations_option(100)
    tolerance: float = tolerance_option(1e-2)


def on_simplex(points: Array) -> Array:
    """The nearest columns that are non-negative and sum to 1 (eq. 23c), for points (..., K, frame)."""
    rows = list(np.moveaxis(points, -2, 0))
    total, shift = np.zeros_like(rows[0]), np.full_like(rows[0], -np.inf)
    for count in range(1, len(rows) + 1):  # a selection sort of whole rows is quicker than sorting each column
        largest = rows.pop()
        for i, row in enumerate(rows):
            largest, rows[i] = np.maximum(largest, row), np.minimum(largest, row)
        total += largest
        shift = np.maximum(shift, (total - 1) / count)
    nearest: Array = np.maximum(points - shift[..., None, :], 0)
    return nearest


def _alternate(b: Array, before: Array, z: Array) -> tuple[Array, Array, Array]:
    rotated = b.mT @ z
    theta = on_simplex(rotated)  # eq. 24
    rotated -= theta
    cost = np.einsum("pkm,pkm->p", rotated, rotated)
    return nearest_unitary(z @ theta.mT), cost, np.abs(cost - before)  # eq. 22


def volmin_ao(
    covariances: Array, sources: int, iterations: int = Options.iterations, tolerance: float = Options.tolerance
) -> Array:
    """The mixing matrix (..., N, K) from noise-free local covariances (..., frame, N, N), for K <= N."""
    white, back = whitened_covariances(covariances, sources)
    z, subspace = projected(white)
    start = nearest_unitary(successive_projection(z, sources))
    b = converge(_alternate, [start, np.full(z.shape[:-2], np.inf)], [z], iterations, tolerance)
    return mixing_from(subspace @ b, back)


def separate(problem: Problem, options: Options) -> Model:
    estimate = partial(volmin_ao, iterations=options.iterations, tolerance=options.tolerance)
    return domains.from_covariances(problem, options, estimate)
