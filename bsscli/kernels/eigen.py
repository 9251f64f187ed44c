"""Eigenvalues of many small Hermitian matrices. LAPACK takes them one by one; Jacobi's method takes 16 at once."""

from math import prod

import numpy as np

from bsscli.arrays import TINY, Array, herm
from bsscli.kernels.compiled import kernel
from bsscli.kernels.lanes import WIDTH, Task, abs2, across, assigned, bins, conj, sqrt, where, zeros

_MANY = 32  # matrices that repay the kernel
_MANY_FOR_VALUES = 4096  # the same without eigenvectors, so that the frames of one short clip compile nothing
_LARGEST = 32  # rows, above which LAPACK is quicker
_SWEEPS = 30


def eigh(matrices: Array) -> tuple[Array, Array]:
    """Eigenvalues (..., n), largest first, and eigenvectors (..., n, n) as columns."""
    if prod(matrices.shape[:-2]) < _MANY or matrices.shape[-1] > _LARGEST:
        values, vectors = np.linalg.eigh(matrices)
        return values[..., ::-1], vectors[..., ::-1]
    values, vectors = _diagonalised(matrices, matrices.shape[-1])
    order = np.argsort(-values, axis=-1)
    return np.take_along_axis(values, order, axis=-1), np.take_along_axis(vectors, order[..., None, :], axis=-1)


def eigenvalues(matrices: Array) -> Array:
    """(..., n), largest first."""
    if prod(matrices.shape[:-2]) < _MANY_FOR_VALUES:
        return np.linalg.eigvalsh(matrices)[..., ::-1]
    return np.sort(_diagonalised(matrices, 0)[0], axis=-1)[..., ::-1]


def principal_axis(matrices: Array) -> Array:
    """The eigenvector (..., n) of the largest eigenvalue. Always by LAPACK, so that it compiles nothing."""
    return np.linalg.eigh(matrices)[1][..., -1]


def nearest_unitary(matrices: Array) -> Array:
    """U Vᴴ, for the singular value decomposition U Σ Vᴴ."""
    squares, v = eigh(herm(matrices) @ matrices)
    singular = np.sqrt(np.maximum(squares, 1e-14 * squares[..., :1]) + TINY)
    product: Array = matrices @ (v / singular[..., None, :]) @ herm(v)
    return product


def _diagonalised(matrices: Array, rows: int) -> tuple[Array, Array]:
    """Unsorted eigenvalues, and this many rows of the eigenvectors."""
    *batch, n, _ = matrices.shape
    count, dtype = prod(batch), np.result_type(matrices, np.float64)
    whole, rest = divmod(count, WIDTH)
    flat, groups = matrices.reshape(count, n, n), whole + bool(rest)
    lanes = np.zeros((groups, n, n, WIDTH), dtype)
    lanes[:whole] = flat[: count - rest].reshape(whole, WIDTH, n, n).transpose(0, 2, 3, 1)
    lanes[whole:, ..., :rest] = flat[count - rest :].transpose(1, 2, 0)
    values, vectors = np.empty((groups, n, WIDTH)), np.empty((groups, rows, n, WIDTH), dtype)
    _jacobi(lanes, values, vectors)
    values = values.mT.reshape(groups * WIDTH, n)[:count]
    vectors = vectors.transpose(0, 3, 1, 2).reshape(groups * WIDTH, rows, n)[:count]
    return values.reshape(*batch, n), vectors.reshape(*batch, rows, n)


@kernel("b n n f, b n f, b r n f", over="b")
def _jacobi(matrices: Array, values: Array, vectors: Array, task: Task) -> None:
    """Cyclic Jacobi rotations. `a` holds the matrix, and below it the rows of the product of the rotations."""
    n, rows = matrices.shape[1], vectors.shape[1]
    a, off = zeros(task, (n + rows, n), bins(matrices, 0)), zeros(task, (1,), np.float64)
    for group in assigned(task):
        size = 0.0
        for j in range(n):
            for i in range(n):
                a[i, j] = bins(matrices, 0)[group, i, j]
                size += abs2(a[i, j])
            for i in range(rows):
                a[n + i, j] = 1.0 if i == j else 0.0
        for _ in range(_SWEEPS):
            off[0] = 0.0
            for p in range(n):
                for q in range(p + 1, n):
                    pivot, top, bottom = a[p, q], a[p, p].real, a[q, q].real
                    square, gap = abs2(pivot), (bottom - top) * 0.5
                    off[0] += square
                    root = sqrt(gap * gap + square) + 1e-150
                    slope = 1.0 / (gap + where(gap < 0.0, -root, root))  # the rotation's tangent, over the pivot
                    cosine = 1.0 / sqrt(1.0 + square * slope * slope)
                    sine = pivot * (slope * cosine)
                    for i in range(n + rows):
                        left, right = a[i, p], a[i, q]
                        left, right = left * cosine - right * conj(sine), left * sine + right * cosine
                        a[i, p], a[i, q] = left, right
                        if i < n and i != p and i != q:
                            a[p, i], a[q, i] = conj(left), conj(right)
                    a[p, p], a[q, q], a[p, q], a[q, p] = top - slope * square, bottom + slope * square, 0.0, 0.0
            if across(off[0] > size * 1e-14) == 0:  # convergence is quadratic: the sweep just made has squared this
                break
        for j in range(n):
            bins(values, 0)[group, j] = a[j, j].real
            for i in range(rows):
                bins(vectors, 0)[group, i, j] = a[n + i, j]
