"""A recording as one domain sees it, and the way back from a mixing matrix to sources that can be heard."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bsscli.arrays import TINY, Array, aligned, power, unit
from bsscli.bss.mmse import mmse
from bsscli.bss.model import Instantaneous, Model, Notes, Problem
from bsscli.bss.permutation import alignment, reordered
from bsscli.bss.spectral import Filtered
from bsscli.bss.wiener import LocalGaussian
from bsscli.dsp.covariance import mean_covariance
from bsscli.dsp.stft import Stft
from bsscli.kernels.threads import each
from bsscli.options import fft_size_option, hop_option

_ENTRIES_AT_ONCE = 10_000  # of the bins' N x N matrices: enough to hide Python's overhead, and little memory
_FEWEST_BINS, _MOST_BINS = 32, 260  # in one such run
_WIENER_ITERATIONS = 8
_MODEL_ERROR = 1e-4  # of the power: the least that the Wiener filter puts down to noise


@dataclass(frozen=True)
class SpectralOptions:
    fft_size: int | None = fft_size_option()
    hop: int | None = hop_option()


def _window_seconds(problem: Problem) -> float:
    """Long enough for a room, but each bin alone needs many frames, and more for more sources than channels."""
    seconds = problem.length / problem.rate
    if problem.domain != "convolutive":
        return min(0.064, seconds / 8)
    return min(0.256, seconds / 40) / (2 if problem.sources > problem.channels else 1)


class Domain:
    """Estimators read `points` or work `over_bins`; `unmixed` or `model` turns what they found into a result."""

    def __init__(self, problem: Problem, options: SpectralOptions) -> None:
        self.problem, self.per_bin = problem, problem.domain == "convolutive"
        self.stft = Stft.chosen(options.fft_size, options.hop, _window_seconds(problem), problem.rate)
        self.notes = Notes()

    @cached_property
    def spectra(self) -> Array:
        """(channel, frame, padded bin)."""
        self.notes = replace(self.notes, fft_size=self.stft.size, hop=self.stft.hop)
        return self.stft.forward(self.problem.x, padded=True)

    @property
    def points(self) -> Array:
        """The spectra without their padding."""
        return self.spectra[..., : self.stft.bins]

    def over_bins(self, work: Callable[..., tuple[Array, ...]], *by_bin: Array) -> list[Array]:
        """`work(x, *by_bin)` on all threads, for runs of bins of x (bin, channel, frame). Bins lead its results too."""
        x = self.points.transpose(2, 0, 1)
        at_once = int(np.clip(_ENTRIES_AT_ONCE // self.problem.channels**2, _FEWEST_BINS, _MOST_BINS))
        runs = np.array_split(np.arange(len(x)), -(-len(x) // at_once))
        parts = each(lambda run: work(np.ascontiguousarray(x[run]), *(a[run] for a in by_bin)), runs)
        return [np.concatenate(results) for results in zip(*parts, strict=True)]

    def unmixed(self, mixing: Array, noise: Array | None = None) -> Model:
        """The sources for a mixing matrix ([bin,] N, K) and a noise power ([bin]): by MMSE, or by Wiener if K > N."""
        mixing, x = unit(mixing), self.problem.x
        noise = np.zeros(mixing.shape[:-2]) if noise is None else noise
        if self.problem.sources > self.problem.channels:
            level = power(self.points).mean(axis=(0, 1))
            gaussian = LocalGaussian(self.spectra, mixing, noise + _MODEL_ERROR * level + TINY)
            return self.model(mixing, gaussian.fit(_WIENER_ITERATIONS))
        if self.per_bin:
            (sources,) = self.over_bins(_unmix, mixing, noise)
            return self.model(mixing, sources.transpose(1, 2, 0))
        return Instantaneous(mixing, *_unmix(x, mixing, noise), self.notes)

    def model(self, mixing: Array, sources: Array) -> Model:
        """The model in which sources (K, frame, bin) reach the channels through `mixing` ([bin,] N, K)."""
        if not self.per_bin:
            return Instantaneous(mixing, self.stft.inverse(sources, self.problem.length), self.notes)
        sources, columns = self._padded(sources), self._padded(mixing.T)  # (source, frame or channel, bin)
        shares = power(sources)
        shares *= power(columns).sum(axis=1, keepdims=True)
        shares /= shares.sum(axis=0) + TINY
        order = alignment(shares, self.spectra, self.stft.hertz(self.problem.rate))
        filters = np.ascontiguousarray(reordered(columns, order).conj().swapaxes(0, 1))[:, None]
        return Filtered(self.stft, self.problem.length, reordered(sources, order), filters, frame=self.notes.frame)

    def _padded(self, by_bin: Array) -> Array:
        padded = aligned((*by_bin.shape[:-1], self.spectra.shape[-1]), np.complex64)
        padded[..., : self.stft.bins], padded[..., self.stft.bins :] = by_bin[..., : self.stft.bins], 0
        return padded


def _unmix(x: Array, mixing: Array, noise: Array) -> tuple[Array]:
    return (mmse(mixing, mean_covariance(x), noise).astype(x.dtype) @ x,)
