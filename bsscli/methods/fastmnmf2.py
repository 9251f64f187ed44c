"""FastMNMF2 (Sekiguchi et al. 2020): low-rank spectra, and spatial covariances that one matrix diagonalises."""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import Array
from bsscli.bss.demix import turning
from bsscli.bss.iteration import iterate
from bsscli.bss.model import Model, Problem
from bsscli.bss.nmf import LowRank
from bsscli.bss.spectral import Spectral, UsualOptions, project_back, usual_stft
from bsscli.dsp.regress import filtered, whitened
from bsscli.options import option


@dataclass(frozen=True)
class Options(UsualOptions):
    rank: int = option(8, "spectral patterns of each source", low=1, high=64)


def separate(problem: Problem, options: Options) -> Model:
    stft = usual_stft(problem, options)
    x = stft.forward(problem.x, padded=True)
    k, m = np.ogrid[: problem.sources, : problem.channels]
    circular = np.where((k - m) % min(problem.sources, problem.channels) == 0, 1, 0.01)  # the paper's start
    fit = LowRank.start(whitened(x)[0], problem.sources, options.rank, circular, problem.rng())
    flat = 0.9 + 0.1 * fit.basis
    fit.step(demix=False, keep=False)

    def step(i: int) -> None:
        # A gradual start: spectra that are nearly flat tie the bins together, so that they agree on the order.
        if early := i < 0.3 * min(options.iterations, 50):
            fit.basis[:] = flat
        fit.step(demix=True, keep=True)
        if not early:
            fit.step_gains()

    iterate(turning(step, fit.mixing, options.tolerance), options.iterations, options.tolerance)
    spectra = np.stack([fit.spectrum(source) for source in range(problem.sources)])
    solved = fit.outputs / np.tensordot(fit.gains.T, spectra, axes=1)
    back = project_back(stft, problem.length, x, fit.outputs).filters[:, 0]  # Q⁻¹, bounded where Q is singular
    return _Wiener(stft, problem.length, spectra, fit.gains, solved, back)


@dataclass(frozen=True)
class _Wiener(Spectral):
    """The image of source k is λ_k Q⁻¹ diag(g_k) (Qx / Y)."""

    variances: Array  # λ, (source, frame, bin)
    gains: Array  # g, (source, output)
    solved: Array  # Qx / Y, (output, frame, bin)
    back: Array  # conj(Q⁻¹), (channel, output, bin)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.gains), len(self.back)

    def spectra(self, source: int, channels: Array) -> Array:
        filters = self.back[channels] * self.gains[source, :, None]
        return self.variances[source] * filtered(self.solved, [0], filters)  # type: ignore[no-any-return]
