"""The kernels' number type and small-matrix algebra, against numpy."""

import numpy as np
import pytest

from bsscli.kernels.algebra import backward, cholesky, forward, invert
from bsscli.kernels.compiled import kernel
from bsscli.kernels.lanes import (
    abs2,
    across,
    assigned,
    bins,
    compose,
    conj,
    exp,
    log,
    maximum,
    minimum,
    sqrt,
    where,
    zeros,
)


@kernel("2 f, 1 f, 4 f, g")
def formulas(numbers, positives, out, sums, task):
    for group in assigned(task):
        z, p, o = bins(numbers, group), bins(positives, group)[0], bins(out, group)
        o[0] = (z[0] + 2) * conj(z[1]) - 1j / z[0] + p
        o[1] = -z[0] / p - z[1].imag * 3
        o[2] = compose(log(p), exp(z[0].real * 10))
        o[3] = where(p > 1, z[0], maximum(sqrt(abs2(z[1])), 1) + minimum(0.5, p))
        sums[group] = across(p)


@kernel("n n f, n f, n n f")
def solve(matrices, vectors, inverses, task):
    n = len(vectors)
    factor = zeros(task, (n, n), bins(matrices, 0))
    for group in assigned(task):
        a, b, out = bins(matrices, group), bins(vectors, group), bins(inverses, group)
        for i in range(n):
            for j in range(n):
                factor[i, j] = a[i, j]
        cholesky(factor, n, 1e-7)
        forward(factor, b, n)
        backward(factor, b, n)
        invert(factor, n)
        for i in range(n):
            for j in range(i + 1):
                out[j, i], out[i, j] = conj(factor[i, j]), factor[i, j]


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_arithmetic_is_numpys(dtype):
    rng = np.random.default_rng(0)
    z = (rng.standard_normal((2, 160)) + 1j * rng.standard_normal((2, 160))).astype(dtype)
    (p,) = positives = np.exp(rng.uniform(-20, 20, (1, 160))).astype(z.real.dtype)
    out, sums = np.empty((4, 160), dtype), np.empty(10)
    formulas(z, positives, out, sums)
    np.testing.assert_allclose(out[0], (z[0] + 2) * z[1].conj() - 1j / z[0] + p, rtol=1e-5)
    np.testing.assert_allclose(out[1], -z[0] / p - z[1].imag * 3, rtol=1e-5)
    np.testing.assert_allclose(out[2].real, np.log(p), atol=1e-5)
    np.testing.assert_allclose(out[2].imag, np.exp(z[0].real * 10), rtol=1e-5)
    np.testing.assert_allclose(out[3], np.where(p > 1, z[0], np.maximum(abs(z[1]), 1) + np.minimum(0.5, p)), rtol=1e-5)
    np.testing.assert_allclose(sums, p.reshape(10, 16).sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize(("dtype", "n"), [(np.complex64, 1), (np.complex64, 5), (np.float64, 4)])
def test_solves_are_numpys(dtype, n):
    rng = np.random.default_rng(n)
    unit = 1j if dtype is np.complex64 else 0
    root = rng.standard_normal((32, n, 4 * n)) + unit * rng.standard_normal((32, n, 4 * n))
    a, b = root @ root.conj().swapaxes(1, 2), root[:, :, 0]
    matrices, vectors = (np.ascontiguousarray(np.moveaxis(m, 0, -1), dtype) for m in (a, b))
    inverses = np.empty_like(matrices)
    solve(matrices, vectors, inverses)
    np.testing.assert_allclose(vectors.T, np.linalg.solve(a, b[..., None])[..., 0], atol=1e-5)
    np.testing.assert_allclose(np.moveaxis(inverses, -1, 0), np.linalg.inv(a), atol=1e-5)


@pytest.mark.parametrize("matrices", [np.ones((3, 3, 16)), np.ones((2, 16)), np.ones((2, 2, 32))[..., ::2]])
def test_a_kernel_refuses_arrays_that_do_not_fit(matrices):
    with pytest.raises(ValueError, match="C-contiguous"):
        solve(matrices, np.ones((2, 16)), np.ones((2, 2, 16)))


def test_a_kernel_refuses_bins_that_are_not_padded():
    with pytest.raises(ValueError, match="padded"):
        solve(np.ones((2, 2, 17)), np.ones((2, 17)), np.ones((2, 2, 17)))
