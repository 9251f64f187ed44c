"""Small-matrix algebra for kernels, on real or complex lanes. Hermitian matrices use their lower triangle.

A packed one is real: for j < i, entry (i, j) holds that entry's real part, and (j, i) its imaginary part.
"""

import numpy as np

from bsscli.arrays import Array
from bsscli.kernels.compiled import device
from bsscli.kernels.lanes import Tile, Value, abs2, compose, conj, maximum, sqrt


@device
def cholesky(a: Tile, n: int, floor: float) -> None:
    """Overwrite a[:n, :n] by L, with a = L Lᴴ, but with 1 / L[j, j] on the diagonal.

    No pivot falls below `floor` times its diagonal entry, so rounding cannot make a singular matrix indefinite.
    """
    for i in range(n):
        rest = a[i, i].real
        least = floor * rest + 1e-30
        for j in range(i):
            total = a[i, j]
            for m in range(j):
                total -= a[i, m] * conj(a[j, m])
            total *= a[j, j].real
            a[i, j] = total
            rest -= abs2(total)
        a[i, i] = 1.0 / sqrt(maximum(rest, least))


@device
def forward(factor: Tile, b: Tile, n: int) -> Value:
    """Overwrite b by L⁻¹ b, for `cholesky`'s factor of a. Returns bᴴ a⁻¹ b."""
    quadratic = 0.0
    for i in range(n):
        total = b[i]
        for j in range(i):
            total -= factor[i, j] * b[j]
        total *= factor[i, i].real
        b[i] = total
        quadratic += abs2(total)
    return quadratic


@device
def backward(factor: Tile, b: Tile, n: int) -> None:
    """Overwrite b by L⁻ᴴ b. After `forward`, that solves a z = b."""
    for back in range(n):
        i = n - 1 - back
        total = b[i]
        for j in range(i + 1, n):
            total -= conj(factor[j, i]) * b[j]
        b[i] = total * factor[i, i].real


@device
def invert(factor: Tile, n: int) -> None:
    """Overwrite `cholesky`'s factor of a by the lower triangle of a⁻¹."""
    for j in range(n):  # L⁻¹, column by column
        for i in range(j + 1, n):
            total = factor[i, j] * factor[j, j].real
            for m in range(j + 1, i):
                total += factor[i, m] * factor[m, j]
            factor[i, j] = -total * factor[i, i].real
    for i in range(n):  # L⁻ᴴ L⁻¹
        for j in range(i + 1):
            total = factor[i, j] * factor[i, i].real
            for m in range(i + 1, n):
                total += conj(factor[m, i]) * factor[m, j]
            factor[i, j] = total


@device
def pack_outer(x: Tile, packed: Tile) -> None:
    """x xᴴ, packed."""
    for i in range(len(x)):
        for j in range(i):
            product = x[i] * conj(x[j])
            packed[i, j], packed[j, i] = product.real, product.imag
        packed[i, i] = abs2(x[i])


@device
def unpack(packed: Tile, a: Tile) -> None:
    """The whole complex matrix."""
    for i in range(len(a)):
        for j in range(i):
            a[i, j], a[j, i] = compose(packed[i, j], packed[j, i]), compose(packed[i, j], -packed[j, i])
        a[i, i] = packed[i, i]


def packed(matrices: Array) -> Array:
    """From Hermitian (..., bin, N, N) to the kernels' (..., N, N, bin)."""
    return np.ascontiguousarray(np.moveaxis(np.tril(matrices.real) + np.tril(matrices.imag, -1).mT, -3, -1), np.float32)


def unpacked(matrices: Array) -> Array:
    """The inverse of `packed`."""
    m = np.moveaxis(matrices, -1, -3)
    imaginary = np.tril(m.mT, -1)
    whole: Array = np.tril(m) + np.tril(m, -1).mT + 1j * (imaginary - imaginary.mT)
    return whole
