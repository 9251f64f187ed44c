"""Small-matrix algebra for kernels, on real or complex lanes. Hermitian matrices use their lower triangle."""

from bsscli.kernels.compiled import device
from bsscli.kernels.lanes import Tile, Value, abs2, conj, maximum, sqrt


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
