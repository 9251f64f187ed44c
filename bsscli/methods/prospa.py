"""Projected SPA: section IV-C of Fu, Ma, Huang and Sidiropoulos 2015.

After whitening, the sources' short-term cross-correlations are orthogonal to their powers and weaker,
so the K principal components of the covariances are free of them.
"""

from bsscli.arrays import Array
from bsscli.bss import domains
from bsscli.bss.model import Model, Problem
from bsscli.dsp.covariance import mixing_from, normalised, principal_subspace, vectorised, whitened_covariances
from bsscli.methods.spa import successive_projection

Options = domains.CovarianceOptions


def projected(white: Array) -> tuple[Array, Array]:
    """The points z̃[m] of eq. 18 as coordinates (..., K, frame) in the principal subspace U, and U (..., K², K)."""
    y = vectorised(white)
    subspace = principal_subspace(y, white.shape[-1])
    return normalised(subspace.mT @ y, white), subspace


def prospa(covariances: Array, sources: int) -> Array:
    """The mixing matrix (..., N, K) from noise-free local covariances (..., frame, N, N), for K <= N."""
    white, back = whitened_covariances(covariances, sources)
    z, subspace = projected(white)
    return mixing_from(subspace @ successive_projection(z, sources), back)


def separate(problem: Problem, options: Options) -> Model:
    return domains.from_covariances(problem, options, prospa)
