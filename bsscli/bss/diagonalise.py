"""Joint diagonalisation of Hermitian matrices C[m] (..., m, K, K) by a matrix V that need not be unitary."""

import numpy as np

from bsscli.arrays import TINY, Array, herm, power, unit
from bsscli.bss.iteration import converge
from bsscli.dsp.covariance import congruence, diagonal, unvectorised, vectorised
from bsscli.kernels.eigen import eigh

_LONGEST_STEP = 0.9  # below 1, I + W stays invertible
_RIDGE = 1e-6  # two sources with the same profile would make their system singular


def gauss_step(matrices: Array, weights: Array) -> Array:
    """W, with a zero diagonal, for which (I + W) C[m] (I + W)ᴴ is most nearly diagonal to first order.

    Entry (i, j) of matrix m counts with weights[..., m, i] * weights[..., m, j]. With d the diagonal of C, each
    pair minimises the weighted sum of |C_ij + W_ij d_j + conj(W_ji) d_i|², which is a 2 x 2 system.
    """
    d = diagonal(matrices)
    scaled = weights * d
    own, cross = weights.mT @ (scaled * d), scaled.mT @ scaled  # Σ w_i w_j d_j², Σ w_i w_j d_i d_j
    y = np.einsum("...mij,...mij->...ij", matrices, weights[..., :, None] * scaled[..., None, :])
    own = own * (1 + _RIDGE)
    step: Array = (cross * herm(y) - own.mT * y) / (own * own.mT - cross**2 + TINY)
    step *= 1 - np.eye(d.shape[-1])
    size = np.linalg.norm(step, axis=(-2, -1), keepdims=True)
    step *= _LONGEST_STEP / np.maximum(size, _LONGEST_STEP)
    return step


def off_diagonal(v: Array, matrices: Array) -> Array:
    """The sum of squares off the diagonals of V C[m] Vᴴ, (...): the cost that `diagonaliser` lowers."""
    total: Array = (power(congruence(v, matrices)) * (1 - np.eye(v.shape[-2]))).sum(axis=(-3, -2, -1))
    return total


def condensed(matrices: Array) -> Array:
    """At most K² matrices with the same second moment, which is all that unweighted sums of squares depend on."""
    count, k, _ = matrices.shape[-3:]
    if count <= k * k:
        return matrices
    columns = vectorised(matrices)
    values, vectors = eigh(columns @ columns.mT / count)
    return unvectorised(vectors * np.sqrt(np.abs(values))[..., None, :], matrices)


def diagonaliser(matrices: Array, iterations: int, tolerance: float) -> Array:
    """V (..., K, K) with the least sum of squares off the diagonals of V C[m] Vᴴ: FFDIAG, by Ziehe et al. 2004."""
    *batch, _, k, _ = matrices.shape

    def step(v: Array, c: Array) -> tuple[Array, Array]:
        c = congruence(v, c)
        w = gauss_step(c, np.ones_like(diagonal(c)))
        return unit(v + w @ v, axis=-1), np.linalg.norm(w, axis=(-2, -1))

    start = np.broadcast_to(np.eye(k, dtype=matrices.dtype), (*batch, k, k))
    return converge(step, [start], [condensed(matrices)], iterations, tolerance)
