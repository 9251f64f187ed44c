"""The complex angular central Gaussian mixture (Ito, Araki and Nakatani 2016): clustering by direction in every bin.

Class c has the density det(B)⁻¹ (zᴴ B⁻¹ z)⁻ᴺ. Hermitian matrices are packed as `kernels.algebra` describes.
"""

from typing import NamedTuple

import numpy as np

from bsscli.arrays import TINY, Array, aligned
from bsscli.kernels.algebra import cholesky, invert, pack_outer, unpack
from bsscli.kernels.compiled import kernel
from bsscli.kernels.lanes import WIDTH, Task, across, assigned, bins, exp, log, maximum, registers, zeros

_RUN = 16  # frames for which a group's matrices stay in the cache


class Expectation(NamedTuple):
    scatters: Array  # Σ w γ z zᴴ / (zᴴ B⁻¹ z), (fold, class, N, N, bin)
    masses: Array  # Σ w γ over the frames, (fold, class, bin)
    counts: Array  # Σ w γ over the bins, (class, frame)
    posteriors: Array  # γ, (class, frame, bin), if they were asked for

    def shapes(self, ridge: float) -> Array:
        """B as a sum over its points, with `ridge` points that come from all directions."""
        n = self.scatters.shape[2]
        scale = self.masses / (np.einsum("hciif->hcf", self.scatters) + np.float32(1e-20))
        shapes: Array = self.scatters * scale[:, :, None, None] + np.eye(n, dtype=np.float32)[..., None] * (ridge / n)
        return shapes


def expect(
    z: Array,
    shapes: Array,
    priors: Array,
    *,
    local: Array | None = None,
    weights: Array | None = None,
    folds: Array | None = None,
    order: int | None = None,
    posteriors: bool = False,
) -> Expectation:
    """The E-step on spectra z (N, frame, bin), and the sums for the M-step.

    Frame t is judged by shapes[folds[t]], and adds to the sums of that fold. A point's prior is `priors` (class, frame)
    times `local` (class, frame or 1, bin); a prior of 0 costs no time. An `order` below N tempers the densities.
    """
    (n, frames, count), classes = z.shape, len(priors)
    precisions, scatters = aligned(shapes.shape, np.float32), aligned(shapes.shape, np.float32)
    _precisions(np.ascontiguousarray(shapes, np.float32), precisions)
    masses, counts = (
        aligned((len(shapes), classes, count), np.float32),
        np.zeros((count // WIDTH, classes, frames), np.float32),
    )
    gamma, none = aligned((classes * posteriors, frames, count), np.float32), np.empty((0, count), np.float32)
    optional = none if weights is None else weights, none[:, None] if local is None else local
    folds = np.zeros(frames, np.int64) if folds is None else folds
    _expect(
        z,
        *optional,
        np.ascontiguousarray(priors, np.float32),
        folds,
        order or n,
        precisions,
        scatters,
        masses,
        counts,
        gamma,
    )
    return Expectation(scatters, masses, counts.sum(axis=0), gamma)


def isotropic(classes: int, z: Array, folds: int = 1) -> Array:
    """Shapes that favour no direction, so that the posteriors are the priors."""
    return np.tile(np.eye(len(z), dtype=np.float32)[..., None], (folds, classes, 1, 1, z.shape[2]))


def random_masks(rng: np.random.Generator, sources: int, frames: int, count: int) -> Array:
    """A start for `cluster`, (source, frame, bin). Runs of bins share it, so that they tend to agree on the order."""
    masks = rng.standard_exponential((sources, frames, 1), np.float32) ** 2
    return np.repeat(masks / masks.sum(axis=0), count, axis=2)


def cluster(z: Array, masks: Array, rounds: int, *, prior: Array | None = None, active: Array | None = None) -> Array:
    """EM from `masks` (class, frame, bin) on spectra z (N, frame, bin), best whitened. Returns the posteriors.

    Without a `prior` of the masks' shape, each bin has weights of its own. `active` (class, frame) rules classes out.
    """
    active = np.ones(masks.shape[:2], np.float32) if active is None else active
    found = expect(z, isotropic(len(masks), z), active, local=masks)
    for left in range(rounds, 0, -1):
        local = found.masses[0, :, None] + np.float32(TINY) if prior is None else prior
        found = expect(z, found.shapes(ridge=0.01), active, local=local, posteriors=left == 1)
    return found.posteriors


@kernel("h c n n f, h c n n f")
def _precisions(shapes: Array, out: Array, task: Task) -> None:
    """B⁻¹ at a determinant of 1, doubled off the diagonal: its product with a packed z zᴴ is the quadratic form."""
    n = shapes.shape[2]
    a = zeros(task, (n, n), np.complex64)
    for group in assigned(task):
        for index in range(len(out) * out.shape[1]):
            h, c = index // out.shape[1], index % out.shape[1]
            unpack(bins(shapes, group)[h, c], a)
            cholesky(a, n, 1e-5)
            scale, packed = 0.0, bins(out, group)[h, c]
            for i in range(n):
                scale += log(a[i, i].real)
            scale = exp(scale * (-2.0 / n))
            invert(a, n)
            for i in range(n):
                for j in range(i):
                    packed[i, j], packed[j, i] = a[i, j].real * scale * 2.0, a[i, j].imag * scale * 2.0
                packed[i, i] = a[i, i].real * scale


@kernel("n t f, w f, l u f, c t, t, h c n n f, h c n n f, h c f, g c t, p t f", unrolled="n")
def _expect(
    z: Array, weights: Array, local: Array, priors: Array, folds: Array, order: int,
    precisions: Array, scatters: Array, masses: Array, counts: Array, posteriors: Array, task: Task,
) -> None:  # fmt: skip
    n, frames, classes, first = len(z), z.shape[1], len(priors), assigned(task).start
    x, outer = registers((n,), np.complex64), registers((n, n), np.float32)
    inverse, odds = zeros(task, (classes,), np.float32), zeros(task, (classes,), np.float32)
    state = zeros(task, (len(assigned(task)), len(precisions), classes, 2 * n + 1, n), np.float32)  # B⁻¹, Σ, mass
    least = np.float32(1e-24 ** (1 / order))  # keeps the densities' ratios from underflowing
    for group in assigned(task):
        for index in range(len(precisions) * classes * n * n):
            h, c, i, j = index // (classes * n * n), index // (n * n) % classes, index // n % n, index % n
            state[group - first, h, c, i, j] = bins(precisions, group)[h, c, i, j]
    for run in range((frames + _RUN - 1) // _RUN):
        for group in assigned(task):
            for t in range(run * _RUN, min(run * _RUN + _RUN, frames)):
                mine, norm, best, total = state[group - first, folds[t]], 1e-20, 1e-20, 1e-36
                for i in range(n):
                    x[i] = bins(z, group)[i, t]
                pack_outer(x, outer)
                for i in range(n):
                    norm += outer[i, i]
                for c in range(classes):
                    if priors[c, t] > 0:
                        form = 0.0
                        for i in range(n):
                            row = 0.0
                            for j in range(n):
                                row += mine[c, i, j] * outer[i, j]
                            form += row
                        inverse[c] = 1.0 / maximum(form, 1e-5 * norm)
                        best = maximum(best, inverse[c])
                best = 1.0 / best
                for c in range(classes):
                    if priors[c, t] > 0:
                        ratio = maximum(inverse[c] * best, least)
                        density = ratio * priors[c, t]
                        if len(local):
                            density *= bins(local, group)[c, t * (local.shape[1] > 1)] + 1e-6
                        for _ in range(order - 1):
                            density *= ratio
                        odds[c] = density
                        total += density
                total = 1.0 / total
                for c in range(classes):
                    share = odds[c] * total * np.float32(priors[c, t] > 0)
                    if len(posteriors):
                        bins(posteriors, group)[c, t] = share
                    if priors[c, t] > 0:
                        share = maximum(share * bins(weights, group)[t] if len(weights) else share, 1e-12)
                        counts[group, c, t] = across(share)
                        mine[c, 2 * n, 0] += share
                        share *= inverse[c]
                        for i in range(n):
                            for j in range(n):
                                mine[c, n + i, j] += share * outer[i, j]
    for group in assigned(task):
        for index in range(len(precisions) * classes * n * n):
            h, c, i, j = index // (classes * n * n), index // (n * n) % classes, index // n % n, index % n
            bins(scatters, group)[h, c, i, j] = state[group - first, h, c, n + i, j]
            bins(masses, group)[h, c] = state[group - first, h, c, 2 * n, 0]
