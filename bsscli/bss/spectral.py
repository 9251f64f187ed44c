"""Models for the convolutive domain. Spectra are (row, frame, bin), complex64, from `Stft.forward(padded=True)`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bsscli.arrays import TINY, Array
from bsscli.bss.model import Notes, Problem
from bsscli.dsp.regress import filtered, fit_filters, mean_power
from bsscli.dsp.stft import Stft
from bsscli.kernels.threads import each
from bsscli.options import fft_size_option, hop_option, iterations_option, tolerance_option


@dataclass(frozen=True)
class Spectral(ABC):
    """A model that holds its sources as spectra."""

    stft: Stft
    length: int
    frame: int | None = field(default=None, kw_only=True)  # of a local covariance, where the method has one
    mixing: None = field(default=None, init=False)

    @property
    def notes(self) -> Notes:
        return Notes(self.stft.size, self.stft.hop, self.frame)

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of sources and channels."""

    @abstractmethod
    def spectra(self, source: int, channels: Array) -> Array:
        """One source at these channels, (channel, frame, bin)."""

    def powers(self) -> Array:
        sources, channels = self.shape

        def measure(at: tuple[int, ...]) -> float:
            image = self.spectra(at[0], np.array(at[1:]))
            return float(np.vdot(image, image).real)

        return np.reshape(each(measure, list(np.ndindex(sources, channels))), (sources, channels))

    def images(self, channels: Array) -> Array:
        channels = np.broadcast_to(channels, (self.shape[0], len(channels)))
        images = np.empty((*channels.shape, self.length), np.float32)

        def render(at: tuple[int, ...]) -> None:
            images[at] = self.stft.inverse(self.spectra(at[0], channels[at][None])[0], self.length)

        each(render, list(np.ndindex(channels.shape)))
        return images


@dataclass(frozen=True)
class Filtered(Spectral):
    """Each source reaches each channel through a filter over a few frames."""

    sources: Array  # (source, frame, bin)
    filters: Array  # (channel, lag, source, bin), applied conjugated
    lags: Sequence[int] = (0,)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.sources), len(self.filters)

    def spectra(self, source: int, channels: Array) -> Array:
        only = slice(source, source + 1)
        return filtered(self.sources[only], self.lags, self.filters[channels, :, only])

    def residual(self, x: Array) -> Array:
        """What the sources leave of the channels x."""
        explained = filtered(self.sources, self.lags, self.filters)
        return np.subtract(x, explained, out=explained)


@dataclass(frozen=True)
class Masked(Spectral):
    """Each source takes its share of every time-frequency point."""

    x: Array  # (channel, frame, bin)
    masks: Array  # (source, frame, bin), float32

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.masks), len(self.x)

    def spectra(self, source: int, channels: Array) -> Array:
        return self.x[channels] * self.masks[source]  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Demixed(Spectral):
    """Each source reaches each channel through one complex gain in every bin."""

    sources: Array  # (source, frame, bin)
    gains: Array  # (channel, source or more, bin)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.sources), len(self.gains)

    def spectra(self, source: int, channels: Array) -> Array:
        return self.gains[channels, source, None] * self.sources[source]  # type: ignore[no-any-return]


@dataclass(frozen=True)
class UsualOptions:
    """Those of the field's standard methods."""

    iterations: int = iterations_option(50)
    tolerance: float = tolerance_option(1e-6)
    fft_size: int | None = fft_size_option()
    hop: int | None = hop_option()


def usual_stft(problem: Problem, options: UsualOptions) -> Stft:
    """128 ms for a room, unless that leaves a bin too few frames; more sources than channels need more."""
    windows = 160 if problem.sources > problem.channels else 80
    return Stft.chosen(options.fft_size, options.hop, min(0.128, problem.length / problem.rate / windows), problem.rate)


def frame_weights(x: Array) -> Array:
    """Weights (frame, bin) for fitting a filter to x. The loudest points count less, as their errors are larger."""
    level = mean_power(x)
    level /= level.mean(axis=0) + TINY
    return np.reciprocal(level + 0.3, out=level)  # points 5 dB under their bin's mean, or more, count alike


def project_back(
    stft: Stft,
    length: int,
    x: Array,
    sources: Array,
    lags: Sequence[int] = (0,),
    loading: float = 1e-5,
    ignored: Array | float = 0,
) -> Filtered:
    """Undo the unknown scale of `sources` in each bin by fitting them, jointly, to the channels `x`.

    Several lags also give each source its reverberation back. `ignored` (frame, 1) is 1 for frames to leave out.
    """
    return Filtered(
        stft, length, sources, fit_filters(x, sources, lags, frame_weights(x) * (1 - ignored), loading), lags
    )
