"""The recipe for instantaneous mixtures, with any numbers of channels N and sources K.

1. Scale the channels to equal noise, and keep the K strongest directions if N > K.
2. Start from the directions of single-source patches, and from the smallest simplex around all patches.
3. Fit R = A diag(d) Aᵀ + σ² I to the patches' covariances by maximum likelihood, and keep the likelier start.
4. Reconstruct by Wiener filters, and undo one-sided distortion of a source.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bsscli.analysis.hiss import Noise, noise_floor
from bsscli.analysis.panning import PurePatches
from bsscli.arrays import Array, power, unit
from bsscli.bss.fisher_scoring import Fit
from bsscli.bss.model import Instantaneous, Notes, Problem
from bsscli.dsp.covariance import congruence, local_covariances, trace
from bsscli.dsp.patches import analysis, loud_cells
from bsscli.dsp.sampling import thinned
from bsscli.dsp.stft import Stft
from bsscli.methods.registry import COVARIANCE
from bsscli.methods.volmin_ao import volmin_ao
from bsscli.methods.volmin_sisal import volmin_sisal
from bsscli.options import fft_size_option, hop_option, iterations_option, option, tolerance_option
from bsscli.recipes.box_cox import box_cox_linearised
from bsscli.recipes.reconstruct import reconstruct

_REVERB, _MOST_REVERB = 8, 0.1  # its share of the power, from the misfit of the purest loud patches
_SECONDS = 0.064
_FRAMES_A_SECOND = 40  # in the time domain, without overlap
_CELLS = 10_000
_CELLS_FOR_START = 1000
_CELLS_FOR_TRIAL = 2500
_TRIAL = 6  # iterations from each start
_SUBTRACTED = 0.8  # of the noise, from the covariances that the simplex encloses
_CLEAN = 1e-7  # the inverse is kept if it leaves less noise than this in every source


@dataclass(frozen=True)
class Options:
    fft_size: int | None = fft_size_option()
    hop: int | None = hop_option()
    iterations: int = iterations_option(20)
    tolerance: float = tolerance_option(1e-4)
    unbend: bool = option(True, "undo one-sided distortion where a source shows it")
    reverb: bool = option(False, "allow for reverb from all directions")


def separate(problem: Problem, options: Options) -> Instantaneous:
    rate, sources = problem.rate, problem.sources
    stft = Stft.chosen(options.fft_size, options.hop, min(_SECONDS, problem.length / rate / 6), rate)
    noise = noise_floor(problem.x, rate)
    if problem.channels <= sources:  # no direction is free of sources, so dense sound could pass for noise
        noise = noise.cautious()
    x = problem.x / noise.scales[:, None].astype(np.float32)
    pure = PurePatches(problem.x, rate, noise)
    mixing = unit(pure.mixing(sources) / noise.scales[:, None])
    noise = replace(noise, reverb=min(_REVERB * pure.diffuse, _MOST_REVERB) * options.reverb)
    if sources <= COVARIANCE.most(problem.channels):
        mixing = _fitted(_cells(x, problem, noise), mixing, options)

    basis = np.linalg.svd(mixing, full_matrices=False)[0]
    signals = _sources(basis.T.astype(np.float32) @ x, basis.T @ mixing, noise, stft)
    mixing = mixing * noise.scales[:, None]
    signals *= np.linalg.norm(mixing, axis=0)[:, None].astype(np.float32)
    why = _unbend(signals, rate) if options.unbend else []
    return Instantaneous(unit(mixing), signals, Notes(stft.size, stft.hop, why=tuple(why)))


def _cells(x: Array, problem: Problem, noise: Noise) -> Array:
    """Local covariances (patch, N, N) in which the noise has unit power."""
    if problem.domain == "time":
        frames = local_covariances(x, min(problem.rate // _FRAMES_A_SECOND, problem.length // 8))
        return frames / float(noise.levels.mean())
    spectra = analysis(x, problem.rate, _SECONDS)
    spectra /= np.sqrt(noise.by_bin(spectra.shape[-1])).astype(np.float32)
    return loud_cells(spectra, frames=2, bins=4, noise=1.0, most=spectra[0].size // 16, kept=_CELLS).covariances


def _fitted(cells: Array, start: Array, options: Options) -> Array:
    """The likeliest mixing matrix (N, K)."""
    sources = start.shape[1]
    basis = np.linalg.eigh(cells.mean(axis=0))[1][:, -sources:]
    if sources == 1:
        return basis
    cells, size = congruence(basis.T, cells), basis.shape[1]
    few = thinned(cells, _CELLS_FOR_START)
    simplex = volmin_ao if sources == size else partial(volmin_sisal, iterations=15)
    denoised = few - _SUBTRACTED * np.eye(size) * (trace(few) > size)[:, None, None]
    starts = [basis.T @ start, simplex(denoised, sources)]
    trials = [Fit(thinned(cells, _CELLS_FOR_TRIAL), a).improve(_TRIAL, 0) for a in starts]
    likelier = min(trials, key=lambda fit: fit.cost)
    fitted: Array = basis @ Fit(cells, likelier.mixing).improve(options.iterations, options.tolerance).mixing
    return fitted


def _sources(x: Array, mixing: Array, noise: Noise, stft: Stft) -> Array:
    """Without noise, and with enough channels, nothing improves on the inverse."""
    rows = np.linalg.pinv(mixing)
    signals: Array = rows.astype(np.float32) @ x
    hiss = power(rows).sum(axis=1) * noise.levels.mean()
    if len(mixing) == len(rows) and (hiss < _CLEAN * power(signals).mean(axis=1)).all():
        return signals
    return reconstruct(x, mixing, noise, stft)


def _unbend(signals: Array, rate: int) -> list[str]:
    """Straighten the bent sources in place, and say so."""
    bent = 0
    for signal in signals:
        if (straight := box_cox_linearised(signal, rate)) is not None:
            signal[:], bent = straight, bent + 1
    sentence = f"One-sided distortion from before the mixing was undone in {bent} of the {len(signals)} sources."
    return [sentence] if bent else []
