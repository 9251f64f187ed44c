"""Demixing under low-rank spectra: the iteration that ILRMA and FastMNMF2 share.

Output m has variance Y_m = Σ_k gains[k, m] λ_k, where λ_k = Σ_b basis[k, b, f] activations[k, b, t]. Each factor θ
takes the step θ ← θ √(Σ ∂Y/∂θ |y|²/Y² / Σ ∂Y/∂θ 1/Y), which never lowers the likelihood. ILRMA keeps gains = I.
"""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import TINY, Array, aligned
from bsscli.bss.demix import identity, update
from bsscli.kernels.compiled import device, kernel
from bsscli.kernels.lanes import WIDTH, Task, Tile, abs2, across, assigned, bins, compose, sqrt, zeros
from bsscli.kernels.taps import MARGIN, load, stacking, store

FLOOR = 1e-5  # of a variance, where whitened spectra have unit power
IDENTITY = np.empty((0, 0), np.float32)  # stands for gains = I


@dataclass(frozen=True)
class LowRank:
    z: Array  # (channel, frame, bin), whitened
    mixing: Array  # (channel, output, bin)
    outputs: Array  # (output, frame, bin)
    basis: Array  # (source, rank, bin)
    activations: Array  # (source, rank, frame)
    gains: Array  # (source, output), or IDENTITY

    @classmethod
    def start(cls, z: Array, sources: int, rank: int, gains: Array, rng: np.random.Generator) -> "LowRank":
        basis = rng.uniform(0.1, 1, (sources, rank, z.shape[2])).astype(np.float32)
        activations = rng.uniform(0.1, 1, (sources, rank, z.shape[1])).astype(np.float32) / rank
        outputs = aligned((len(z) if gains.size else sources, *z.shape[1:]), np.complex64)
        return cls(z, identity(len(z), z.shape[2]), outputs, basis, activations, gains.astype(np.float32))

    def step(self, *, demix: bool, keep: bool) -> None:
        """Update the demixing if asked, then the bases and activations. `keep` refreshes `outputs`."""
        if demix:  # the demixing takes its scale from the variances; holding theirs keeps FLOOR meaningful
            levels = self.activations.mean(axis=2)[:, None] @ self.basis
            self.basis[:] /= levels.mean(axis=0) if self.gains.size else levels
        sums = np.empty((self.z.shape[-1] // WIDTH, 2, *self.activations.shape), np.float32)
        rows = stacking(range(len(self.z)), [0])
        factors = self.basis, self.activations, self.gains
        _step(self.z, rows, self.mixing, *factors, demix, keep, self.outputs, sums)
        _rescale(self.activations, sums)

    def step_gains(self) -> None:
        sums = np.empty((self.z.shape[-1] // WIDTH, 2, *self.gains.shape), np.float32)
        _gain_sums(self.outputs, self.basis, self.activations, self.gains, IDENTITY, sums)
        _rescale(self.gains, sums)
        totals = self.gains.sum(axis=1, keepdims=True)
        self.gains[:] /= totals
        self.activations[:] *= totals[..., None]

    def spectrum(self, source: int) -> Array:
        """λ, (frame, bin)."""
        return self.activations[source].T @ self.basis[source] + np.float32(FLOOR)  # type: ignore[no-any-return]


def _rescale(factor: Array, sums: Array) -> None:
    above, below = sums.sum(axis=0)
    np.maximum(factor * np.sqrt(above / (below + TINY)), 1e-9, out=factor)


@device
def _precisions(basis: Tile, activations: Array, gains: Array, spectra: Tile, out: Tile) -> None:
    """spectra ← λ and out ← 1 / Y."""
    frames = spectra.shape[1]
    for k in range(len(spectra)):
        for half in range(basis.shape[1] // 2 + basis.shape[1] % 2):
            b0 = 2 * half
            b1 = b0 + (b0 + 1 < basis.shape[1])
            w0, w1, h0, h1 = basis[k, b0], basis[k, b1] * (b1 - b0), activations[k, b0], activations[k, b1]
            for t in range(frames):
                spectra[k, t] = (spectra[k, t] if half else FLOOR) + w0 * h0[t] + w1 * h1[t]
        if not len(gains):
            for t in range(frames):
                out[k, t] = 1.0 / spectra[k, t]
    for m in range(gains.shape[1]):
        for t in range(frames):
            total = 0.0
            for k in range(len(gains)):
                total += gains[k, m] * spectra[k, t]
            out[m, t] = 1.0 / total


@device
def _gradient(y: Tile, precisions: Tile, gains: Array, k: int, out: Tile) -> None:
    """The two parts of the likelihood's gradient in λ_k, as real and imaginary parts: Σ_m g |y|²/Y² and Σ_m g/Y."""
    if not len(gains):
        for t in range(len(out)):
            out[t] = compose(abs2(y[k, t]) * precisions[k, t] * precisions[k, t], precisions[k, t])
    for m in range(gains.shape[1]):
        for t in range(len(out)):
            weight = gains[k, m] * precisions[m, t]
            out[t] = (out[t] if m else 0.0) + compose(abs2(y[m, t]) * precisions[m, t] * weight, weight)


@kernel("n t f, n 2, n n f, k b f, k b t, i j, m t f, g 2 k b t")
def _step(
    z: Array,
    rows: Array,
    mixing: Array,
    basis: Array,
    activations: Array,
    gains: Array,
    demix: bool,
    keep: bool,
    outputs: Array,
    sums: Array,
    task: Task,
) -> None:
    n, frames, (sources, rank, _) = len(z), z.shape[1], basis.shape
    tile, y = zeros(task, (n, frames + 2 * MARGIN), np.complex64), zeros(task, (len(outputs), frames), np.complex64)
    precisions = zeros(task, (len(y) + (n > len(y)), frames), np.float32)
    spectra, gradient = zeros(task, (sources, frames), np.float32), zeros(task, (frames,), np.complex64)
    work = zeros(task, (len(precisions) + 1, n, n), np.complex64)
    for t in range(frames):
        precisions[len(precisions) - 1, t] = 1.0  # surplus channels model stationary noise
    for group in assigned(task):
        w = bins(basis, group)
        load(bins(z, group), tile, 0)
        _precisions(w, activations, gains, spectra, precisions)
        if demix:
            update(tile, rows, precisions, 1, 1e-5, bins(mixing, group), work, y)
        else:
            for m in range(len(y)):
                for t in range(frames):
                    y[m, t] = tile[m, MARGIN + t]
        if keep:
            store(y, bins(outputs, group))
        for k in range(sources):
            _gradient(y, precisions, gains, k, gradient)
            for b in range(rank):
                total, h = 1e-20j, activations[k, b]
                for t in range(frames):
                    total += gradient[t] * h[t]
                w[k, b] = w[k, b] * sqrt(total.real / total.imag) + 1e-9
        _precisions(w, activations, gains, spectra, precisions)
        for k in range(sources):
            _gradient(y, precisions, gains, k, gradient)
            for b in range(rank):
                above, below, weight = sums[group, 0, k, b], sums[group, 1, k, b], w[k, b]
                for t in range(frames):
                    above[t], below[t] = across(weight * gradient[t].real), across(weight * gradient[t].imag)


@kernel("m t f, k b f, k b t, k m, 0 0, g 2 k m")
def _gain_sums(
    outputs: Array, basis: Array, activations: Array, gains: Array, none: Array, sums: Array, task: Task
) -> None:
    frames = outputs.shape[1]
    spectra, precisions = zeros(task, (len(basis), frames), np.float32), zeros(task, (len(outputs), frames), np.float32)
    gradient = zeros(task, (frames,), np.complex64)
    for group in assigned(task):
        _precisions(bins(basis, group), activations, gains, spectra, precisions)
        for m in range(len(outputs)):
            _gradient(bins(outputs, group), precisions, none, m, gradient)
            for k in range(len(basis)):
                total = 0.0j
                for t in range(frames):
                    total += spectra[k, t] * gradient[t]
                sums[group, 0, k, m], sums[group, 1, k, m] = across(total.real), across(total.imag)
