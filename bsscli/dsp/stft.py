"""The short-time Fourier transform, in float32 and on all threads. Spectra are (..., frame, bin)."""

from dataclasses import dataclass
from functools import lru_cache
from math import log2

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bsscli import limits
from bsscli.arrays import Array, aligned
from bsscli.errors import UsageError
from bsscli.kernels.lanes import padded_size
from bsscli.kernels.threads import each

_PIECE = 1 << 17  # samples of frames that are transformed at once; they stay in the cache


def window_size(seconds: float, rate: int) -> int:
    """The number of samples nearest to `seconds` that is a power of two or one and a half times one."""
    octave = 2 ** int(log2(max(seconds * rate, limits.MIN_FFT_SIZE)))
    nearest = min((octave, octave * 3 // 2, octave * 2), key=lambda size: abs(log2(size / (seconds * rate))))
    return int(min(nearest, limits.MAX_FFT_SIZE))


@lru_cache(32)
def _window(size: int, exponent: float) -> Array:
    shape = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** exponent
    window: Array = (shape / np.sqrt(np.mean(shape**2))).astype(np.float32)
    return window


def spectra_of(frames: Array, exponent: float = 2) -> Array:
    """Frames (..., sample) from anywhere in a signal to (..., bin), under the window of an `Stft` of their size."""
    return np.fft.rfft(frames * _window(frames.shape[-1], exponent), norm="ortho")


@dataclass(frozen=True)
class Stft:
    """Frame t is centred on sample t * hop. White noise keeps its variance, and `inverse` undoes `forward` exactly."""

    size: int
    hop: int
    exponent: float = 2  # the window is this power of a sine: 2 is Hann's

    def __post_init__(self) -> None:
        if not self.size / limits.MAX_OVERLAP <= self.hop <= self.size / 2:
            least = -(-self.size // limits.MAX_OVERLAP)
            raise UsageError(f"hop must be from {least} to {self.size // 2} for a window of {self.size} samples")

    @classmethod
    def chosen(cls, size: int | None, hop: int | None, seconds: float, rate: int, overlap: int = 4) -> "Stft":
        """The user's size and hop where given; else a window of about `seconds`, `overlap` of which cover a sample."""
        size = size or min(max(window_size(seconds, rate), 2 * (hop or 0)), limits.MAX_OVERLAP * (hop or 1 << 30))
        return cls(size, hop or size // overlap)

    @classmethod
    def lasting(cls, seconds: float, rate: int, overlap: int = 4) -> "Stft":
        return cls.chosen(None, None, seconds, rate, overlap)

    def hertz(self, rate: int) -> Array:
        """The frequency of each bin of padded spectra."""
        return np.arange(padded_size(self.bins)) * rate / self.size

    @property
    def bins(self) -> int:
        return self.size // 2 + 1

    def frames(self, length: int) -> int:
        return -(-length // self.hop) + 1

    @property
    def window(self) -> Array:
        return _window(self.size, self.exponent)

    def forward(self, x: Array, *, padded: bool = False, bins: slice | None = None) -> Array:
        """(..., sample) to (..., frame, bin), complex64. `padded` appends the zero bins that kernels need.

        `bins` keeps only these, which are also padded.
        """
        rows, frames = x.reshape(-1, x.shape[-1]), self.frames(x.shape[-1])
        extended = np.zeros((len(rows), (frames - 1) * self.hop + self.size), np.float32)
        extended[:, self.size // 2 : self.size // 2 + x.shape[-1]] = rows
        pieces = sliding_window_view(extended, self.size, axis=1)[:, :: self.hop]
        count = len(range(self.bins)[bins or slice(None)])
        spectra = aligned((len(rows), frames, padded_size(count) if padded or bins else count), np.complex64)
        spectra[..., count:] = 0
        step = max(1, _PIECE // self.size)

        def transform(at: tuple[int, slice]) -> None:
            if bins:
                spectra[at][:, :count] = spectra_of(pieces[at], self.exponent)[:, bins]
            else:
                np.fft.rfft(pieces[at] * self.window, norm="ortho", out=spectra[at][:, :count])

        each(transform, [(row, slice(t, t + step)) for row in range(len(rows)) for t in range(0, frames, step)])
        return spectra.reshape(*x.shape[:-1], *spectra.shape[1:])

    def inverse(self, spectra: Array, length: int, bins: slice | None = None) -> Array:
        """(..., frame, bin) to (..., length), float32: the least-squares overlap-add. Padding bins are ignored.

        The spectra begin where `bins` does, and bins that they lack are zero.
        """
        rows = spectra.reshape(-1, *spectra.shape[-2:])
        frames, step = rows.shape[1], max(1, _PIECE // self.size)
        kept = slice(self.size // 2, self.size // 2 + length)
        cover = self._blank(frames)
        self._overlap_add(np.broadcast_to(self.window**2, (frames, self.size)), cover)
        x = np.empty((len(rows), length), np.float32)

        def transform(row: int) -> None:
            total = self._blank(frames)
            for t in range(0, frames, step):
                part = (
                    np.pad(rows[row, t : t + step], [(0, 0), (bins.start, 0)])
                    if bins and bins.start
                    else rows[row, t : t + step]
                )
                pieces = np.fft.irfft(part[:, : self.bins], self.size, norm="ortho")
                pieces *= self.window
                self._overlap_add(pieces, total[t:])
            np.divide(total.ravel()[kept], cover.ravel()[kept], out=x[row])

        each(transform, range(len(rows)))
        return x.reshape(*spectra.shape[:-2], length)

    def _blank(self, frames: int) -> Array:
        return np.zeros((frames + self.size // self.hop, self.hop), np.float32)

    def _overlap_add(self, pieces: Array, total: Array) -> None:
        """Add frames (frame, size) to a signal that is held as rows of one hop."""
        for shift, start in enumerate(range(0, self.size, self.hop)):
            part = pieces[:, start : start + self.hop]
            total[shift : shift + len(part), : part.shape[1]] += part
