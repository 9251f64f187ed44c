"""The successive projection algorithm: Algorithm 1 of Fu, Ma, Huang and Sidiropoulos 2015.

Normalised covariances lie in a simplex whose vertices are the frames in which one source is alone.
"""

import numpy as np

from bsscli.arrays import Array, unit
from bsscli.bss import domains
from bsscli.bss.model import Model, Problem
from bsscli.dsp.covariance import mixing_from, normalised, vectorised, whitened_covariances

Options = domains.CovarianceOptions


def successive_projection(points: Array, count: int) -> Array:
    """The vertices (..., n, count) among points (..., n, frame): each is farthest from the span of those before."""
    distances = np.einsum("...nm,...nm->...m", points, points)
    vertices = np.zeros((*points.shape[:-1], count), points.dtype)
    basis = np.zeros_like(vertices)
    for k in range(count):
        vertex = np.take_along_axis(points, distances.argmax(axis=-1)[..., None, None], axis=-1)  # eqs. 11 and 13
        direction = unit(vertex - basis @ (basis.mT @ vertex))
        distances -= (direction.mT @ points)[..., 0, :] ** 2
        vertices[..., k : k + 1], basis[..., k : k + 1] = vertex, direction
    return vertices


def spa(covariances: Array, sources: int) -> Array:
    """The mixing matrix (..., N, K) from noise-free local covariances (..., frame, N, N)."""
    white, back = whitened_covariances(covariances, sources)
    return mixing_from(successive_projection(normalised(vectorised(white), white), sources), back)


def separate(problem: Problem, options: Options) -> Model:
    return domains.from_covariances(problem, options, spa)
