"""PARAFAC by simultaneous diagonalisation (De Lathauwer and Castaing 2008).

The K leading components E[s] of the covariances span the matrices a aᴴ, so vec(a aᴴ) = E f for K unknown f.
A bilinear map Φ has Φ(X, X) = 0 just when X has rank one. Hence the symmetric W with Σ W[s, t] Φ(E[s], E[t]) = 0
are those of the form F Λ Fᵀ with Λ diagonal, and diagonalising them jointly gives F.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bsscli.arrays import Array
from bsscli.bss import domains
from bsscli.bss.diagonalise import diagonaliser
from bsscli.bss.model import Model, Problem
from bsscli.dsp.covariance import mixing_from, principal_subspace, unvectorised, vectorised, whitened_covariances
from bsscli.kernels.eigen import eigh
from bsscli.options import iterations_option, tolerance_option


@dataclass(frozen=True)
class Options(domains.CovarianceOptions):
    iterations: int = iterations_option(100)
    tolerance: float = tolerance_option(1e-4)


def _symmetric_basis(k: int) -> Array:
    """An orthonormal basis of the symmetric K x K matrices, as columns (K², K(K+1)/2)."""
    rows, columns = np.triu_indices(k)
    basis, which = np.zeros((k, k, len(rows))), np.arange(len(rows))
    basis[rows, columns, which] = basis[columns, rows, which] = np.where(rows == columns, 1, np.sqrt(0.5))
    return basis.reshape(k * k, -1)


def _null_space(e: Array) -> Array:
    """The K matrices W (..., K, K, K) nearest to Σ W[s, t] Φ(E[s], E[t]) = 0, for orthonormal E (..., K, N, N).

    Φ(X, Y)[i, j, k, l] = x_ik y_jl + y_ik x_jl - x_il y_jk - y_il x_jk is never formed: the squared norm of that sum
    is 8 (‖W‖² - Σ W[s, t] W[u, v] Tr(E[s] E[u] E[t] E[v])), so the largest eigenvalues of the traces are wanted.
    """
    *batch, k, _, _ = e.shape
    products = (e[..., :, None, :, :] @ e[..., None, :, :, :]).reshape(*batch, k * k, *e.shape[-2:])
    traces = (products.reshape(*batch, k * k, -1) @ products.mT.reshape(*batch, k * k, -1).mT).real  # [su, tv]
    traces = traces.reshape(*batch, k, k, k, k).swapaxes(-3, -2).reshape(*batch, k * k, k * k)  # [st, uv]
    basis = _symmetric_basis(k)
    null: Array = basis @ eigh(basis.T @ traces @ basis)[1][..., :k]
    return null.mT.reshape(*batch, k, k, k)


def parafac_sd(
    covariances: Array, sources: int, iterations: int = Options.iterations, tolerance: float = Options.tolerance
) -> Array:
    """The mixing matrix (..., N, K) from noise-free local covariances (..., frame, N, N)."""
    white, back = whitened_covariances(covariances, sources)
    subspace = principal_subspace(vectorised(white), sources)
    f = np.linalg.inv(diagonaliser(_null_space(unvectorised(subspace, white)), iterations, tolerance))
    vertices = subspace @ f
    traces = vertices[..., :: white.shape[-1] + 1, :].sum(axis=-2, keepdims=True)
    return mixing_from(np.where(traces < 0, -vertices, vertices), back)


def separate(problem: Problem, options: Options) -> Model:
    estimate = partial(parafac_sd, iterations=options.iterations, tolerance=options.tolerance)
    return domains.from_covariances(problem, options, estimate)
