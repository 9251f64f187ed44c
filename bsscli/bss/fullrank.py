"""Gaussian sources with full-rank spatial covariances (Duong, Vincent, Gribonval 2010), and their Wiener filter.

In each bin x[t] ~ N(0, Σ[t]) with Σ[t] = Σ_c v_c[t] R_c. With u = Σ⁻¹ x, the image of class c is v_c R_c u, and the
likelihood's gradient in log v_c is a - b, with a = v_c uᴴ R_c u and b = v_c tr(Σ⁻¹ R_c). Class 0 is the background:
its variance is drawn towards a level that holds for the whole clip.
"""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import Array, aligned, power
from bsscli.bss.iteration import iterate
from bsscli.dsp.regress import filtered
from bsscli.dsp.smooth import smoothed
from bsscli.kernels.algebra import backward, cholesky, forward, invert, pack_outer, unpack, unpacked
from bsscli.kernels.compiled import device, kernel
from bsscli.kernels.lanes import Task, Tile, assigned, bins, conj, maximum, registers, sqrt, zeros

_STRIDE = 2.0  # times the step of EM
_BINS = 5  # over which variances are smoothed
_RUN = 4  # frames for which a group's matrices stay in the cache


@dataclass(frozen=True)
class FullRank:
    variances: Array  # v, (class, frame, bin)
    spatial: Array  # R, packed, (class, N, N, bin)
    solved: Array  # u, (N, frame, bin)

    @classmethod
    def fit(
        cls,
        z: Array,
        variances: Array,
        spatial: Array,
        active: Array,
        floor: Array,
        *,
        steadiness: float,
        frames: int,
        iterations: int,
        tolerance: float = 0,
    ) -> "FullRank":
        """From a start, whose arrays it changes. `active` (class, frame) rules classes out.

        `floor` (bin,) is the background's level, which counts for as much as `steadiness` dimensions of each point.
        Variances are smoothed over so many `frames`.
        """
        u, used, updated, levels = aligned(z.shape, np.complex64), variances.copy(), spatial.copy(), floor[None].copy()

        def step(i: int) -> float:
            nonlocal used
            spatial[:], used = updated, smoothed(variances, frames=frames, bins=_BINS, active=active) if i else used
            _step(z, spatial, active, steadiness, _STRIDE, variances, used, updated, levels, u)
            return float(power(updated - spatial).sum() / power(spatial).sum()) if tolerance else np.inf

        iterate(step, iterations + 1, tolerance)
        return cls(used, spatial, u)

    def images(self, filters: Array) -> Array:
        """Every class's image through filters (N, bin), which are applied conjugated: (class, frame, bin)."""
        images = filtered(self.solved, [0], np.einsum("cfij,jf->cif", unpacked(self.spatial), filters))
        images *= self.variances
        return images


@kernel("n t f, c n n f, c t, c t f, c t f, c n n f, 1 f, n t f", unrolled="n")
def _step(
    z: Array, spatial: Array, active: Array, steadiness: float, stride: float, own: Array, used: Array, updated: Array,
    levels: Array, solved: Array, task: Task,
) -> None:  # fmt: skip
    """`used` comes with the neighbours' mean of `own`, and leaves with v: the geometric mean of both."""
    n, frames, classes, first = len(z), z.shape[1], len(active), assigned(task).start
    sigma, u = registers((n, n), np.complex64), registers((n,), np.complex64)
    total, outer = registers((n, n), np.float32), registers((n, n), np.float32)
    state = zeros(task, (len(assigned(task)), classes, 2 * n + 2, n), np.float32)  # R, Σ v (u uᴴ - Σ⁻¹), Σ b, Σ v a
    work = zeros(task, (4, n, n), np.complex64)
    for group in assigned(task):
        for index in range(classes * n * n):
            c, i, j = index // (n * n), index // n % n, index % n
            state[group - first, c, i, j] = bins(spatial, group)[c, i, j]
    for run in range((frames + _RUN - 1) // _RUN):
        for group in assigned(task):
            mine, v, next_v = state[group - first], bins(used, group), bins(own, group)
            for t in range(run * _RUN, min(run * _RUN + _RUN, frames)):
                for i in range(n):
                    u[i] = bins(z, group)[i, t]
                    for j in range(n):
                        total[i, j] = 0.0
                for c in range(classes):
                    v[c, t] = variance = sqrt(v[c, t] * next_v[c, t]) * active[c, t]
                    if active[c, t] > 0:
                        for i in range(n):
                            for j in range(n):
                                total[i, j] += variance * mine[c, i, j]
                unpack(total, sigma)
                for i in range(n):
                    sigma[i, i] = total[i, i] * 1.00001 + 1e-9
                cholesky(sigma, n, 1e-5)
                forward(sigma, u, n)
                backward(sigma, u, n)
                invert(sigma, n)
                pack_outer(u, outer)
                for i in range(n):  # entries off the diagonal are doubled, so that a sum of products is a trace
                    bins(solved, group)[i, t] = u[i]
                    for j in range(i):
                        total[i, j], total[j, i] = 2.0 * sigma[i, j].real, 2.0 * sigma[i, j].imag
                        outer[i, j], outer[j, i] = 2.0 * outer[i, j], 2.0 * outer[j, i]
                    total[i, i] = sigma[i, i].real
                for c in range(classes):
                    a = b = 0.0
                    variance = v[c, t] + 1e-12
                    if active[c, t] > 0:
                        for i in range(n):
                            row_a = row_b = 0.0
                            for j in range(n):
                                row_a, row_b = row_a + outer[i, j] * mine[c, i, j], row_b + total[i, j] * mine[c, i, j]
                                mine[c, n + i, j] += variance * (outer[i, j] - total[i, j])
                            a, b = a + row_a, b + row_b
                        a, b = maximum(a * variance, 0.0), maximum(b * variance, 1e-15)
                        mine[c, 2 * n, 0] += b
                        mine[c, 2 * n + 1, 0] += a * variance
                    if c:
                        next_v[c, t] = variance * sqrt(a / (b + 1e-15)) + 1e-10
                    else:
                        next_v[c, t] = (steadiness * bins(levels, group)[0] + variance * a) / (steadiness + b) + 1e-10
    for group in assigned(task):
        mine, level = state[group - first], bins(levels, group)
        level[0] = sqrt(level[0] * mine[0, 2 * n + 1, 0] / mine[0, 2 * n, 0]) + 1e-10
        for c in range(classes):
            _climb(mine[c], stride, work, bins(updated, group)[c])


@device
def _climb(state: Tile, stride: float, work: Tile, out: Tile) -> None:
    """R ← D R Dᴴ with D = I + s R G, for the gradient G. It stays positive for any step s, with a trace of N."""
    n, r, g, d, product = len(out), work[0], work[1], work[2], work[3]
    unpack(state, r)
    for i in range(n):
        for j in range(n):
            out[i, j] = state[n + i, j] * (1.0 if i == j else 0.5)
    unpack(out, g)
    _multiply(r, g, d)
    size = trace = 1e-20
    for i in range(n):
        for j in range(n):
            size += (d[i, j] * d[j, i]).real
    scale = 1.0 / maximum((state[2 * n, 0] + 1.0) * (1.0 / stride), sqrt(maximum(size, 0.0)) * (1.0 / 0.6))
    for i in range(n):
        for j in range(n):
            g[j, i] = conj(d[i, j] * scale + (1.0 if i == j else 0.0))
            d[i, j] = conj(g[j, i])
    _multiply(d, r, product)
    _multiply(product, g, r)
    for i in range(n):
        trace += maximum(r[i, i].real, 0.0)
    for i in range(n):  # held away from singular, where rounding would run wild
        for j in range(i):
            out[i, j], out[j, i] = r[i, j].real * (n / trace), r[i, j].imag * (n / trace)
        out[i, i] = maximum(r[i, i].real, 0.0) * (n / trace) + 1e-4


@device
def _multiply(a: Tile, b: Tile, out: Tile) -> None:
    for i in range(len(a)):
        for j in range(len(a)):
            total = 0.0
            for m in range(len(a)):
                total += a[i, m] * b[m, j]
            out[i, j] = total
