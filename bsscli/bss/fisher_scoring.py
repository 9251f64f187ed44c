"""Maximum-likelihood fit of R[m] = A diag(d[m]) Aᵀ + I to real covariances, for any numbers of channels and sources.

Multiplicative updates of the source powers d alternate with Fisher scoring of A. Kernels take 16 patches at a time.
"""

import numpy as np

from bsscli.arrays import Array, unit
from bsscli.bss.iteration import iterate
from bsscli.kernels.algebra import cholesky, invert
from bsscli.kernels.compiled import kernel
from bsscli.kernels.lanes import WIDTH, Task, assigned, bins, log, maximum, zeros

_LONGEST_STEP = 0.1  # of any entry of the unit columns


class Fit:
    """The fit from one start (channel, source), for covariances (patch, channel, channel) with unit noise."""

    def __init__(self, cells: Array, mixing: Array) -> None:
        cells = np.resize(cells, (-(-len(cells) // WIDTH) * WIDTH, *cells.shape[1:]))
        self.mixing = unit(mixing)
        self._cells = np.ascontiguousarray(np.moveaxis(cells, 0, -1))
        rows = np.linalg.pinv(self.mixing, 1e-6)
        self._powers = np.einsum("ki,kim->km", rows, np.tensordot(rows, self._cells, 1)) + 1
        self._score(updates=6)

    def improve(self, iterations: int, tolerance: float) -> "Fit":
        def advance(i: int) -> float:
            size = float(np.abs(step := self._step()).max())
            self.mixing = unit(self.mixing + step * (_LONGEST_STEP / max(size, _LONGEST_STEP)))
            self._score(updates=2)
            return size

        iterate(advance, iterations, tolerance)
        return self

    def _score(self, updates: int) -> None:
        """Update d. Keep P = R⁻¹ of the model, P A, the gradient and `cost`, the negative log-likelihood."""
        cells, shape = self._cells, (*self.mixing.shape, self._cells.shape[-1])
        self._inverse, self._filters = np.empty_like(cells), np.empty(shape)
        pulls, costs = np.empty(shape), np.empty((1, shape[-1]))
        outputs = self._powers, self._inverse, self._filters, pulls, costs
        _update(cells, np.ascontiguousarray(self.mixing), updates, *outputs)
        self._gradient, self.cost = pulls.sum(axis=-1), float(costs.mean())

    def _step(self) -> Array:
        """The gradient over the Fisher information, at right angles to each column."""
        (n, k), count = self.mixing.shape, self._cells.shape[-1]
        weighted = self._filters * self._powers
        overlaps = np.tensordot(self.mixing.T, weighted, 1) * self._powers[:, None]  # d[k] d[l] a[k]ᵀ P a[l]
        direct = (self._inverse.reshape(-1, count) @ overlaps.reshape(-1, count).T).reshape(n, n, k, k)
        crossed = (weighted.reshape(-1, count) @ weighted.reshape(-1, count).T).reshape(n, k, n, k)
        fisher = (direct.transpose(0, 2, 1, 3) + crossed.transpose(0, 3, 2, 1)).reshape(n * k, -1)
        along = np.einsum("ik,jl,kl->ikjl", self.mixing, self.mixing, np.eye(k)).reshape(n * k, -1)
        across = np.eye(n * k) - along
        fisher = across @ fisher @ across
        fisher += count * along + (1e-6 * count + 1e-12 * np.trace(fisher)) * np.eye(n * k)
        return np.linalg.solve(fisher, across @ self._gradient.ravel()).reshape(n, k)


@kernel("n n f, n k, k f, n n f, n k f, n k f, 1 f")
def _update(
    cells: Array, a: Array, updates: int, powers: Array, inverse: Array, filters: Array, pulls: Array, costs: Array,
    task: Task,
) -> None:  # fmt: skip
    n, sources = a.shape
    heard = zeros(task, (n,), np.float64)
    for group in assigned(task):
        r, d, p, w = bins(cells, group), bins(powers, group), bins(inverse, group), bins(filters, group)
        for update in range(updates + 1):
            for i in range(n):
                for j in range(i + 1):
                    total = 1.0 if i == j else 0.0
                    for k in range(sources):
                        total += a[i, k] * a[j, k] * d[k]
                    p[i, j] = total
            cholesky(p, n, 1e-14)
            cost = 0.0
            for i in range(n):
                cost -= 2.0 * log(p[i, i])
            invert(p, n)
            for i in range(n):
                for j in range(i + 1):
                    p[j, i] = p[i, j]
                    cost += p[i, j] * r[i, j] * (1.0 if i == j else 2.0)
            bins(costs, group)[0] = cost
            for k in range(sources):
                seen, expected = 0.0, 0.0
                for i in range(n):  # w = P a
                    total = 0.0
                    for j in range(n):
                        total += p[i, j] * a[j, k]
                    w[i, k] = total
                    expected += total * a[i, k]
                for i in range(n):  # R w
                    total = 0.0
                    for j in range(n):
                        total += r[i, j] * w[j, k]
                    heard[i] = total
                    seen += total * w[i, k]
                if update < updates:
                    d[k] = maximum(d[k] * seen / expected, 1e-3)
                    continue
                for i in range(n):  # d (P R - I) w
                    total = -w[i, k]
                    for j in range(n):
                        total += p[i, j] * heard[j]
                    bins(pulls, group)[i, k] = total * d[k]
