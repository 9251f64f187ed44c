"""Convolution, and the few filters that scenes need."""

from collections.abc import Callable

import numpy as np

from bsscli.arrays import Array
from bsscli.kernels.threads import each


def convolve(signal: Array, filters: Array) -> Array:
    """(sample,) through (channel, tap), cut to the signal's length: (channel, sample), by overlap-add."""
    filters = filters[:, : len(signal)]
    taps = filters.shape[1]
    if taps == 1:
        scaled: Array = filters * signal
        return scaled
    size = 1 << (min(max(4 * taps, 1 << 14), len(signal) + taps) - 1).bit_length()
    step, out = size - taps + 1, np.zeros((len(filters), len(signal)), signal.dtype)
    blocks = {at: np.fft.rfft(signal[at : at + step], size) for at in range(0, len(signal), step)}

    def channel(n: int) -> None:
        response = np.fft.rfft(filters[n], size)
        for at, block in blocks.items():
            out[n, at : at + size] += np.fft.irfft(block * response, size)[: len(signal) - at]

    each(channel, range(len(filters)))
    return out


def spectrum(x: Array, size: int) -> Array:
    """The real FFT in single precision; numpy takes the slower double one unless it has a factor to apply."""
    return np.fft.rfft(x.astype(np.float32, copy=False), size, norm="forward") * np.float32(size)


def fft_size(least: int) -> int:
    """The next power of two, or three quarters of it."""
    size = 1 << max(least - 1, 7).bit_length()
    return 3 * size // 4 if 3 * size // 4 >= least else size


def block_size(taps: int, length: int) -> int:
    """The FFT's size for a long signal through filters of so many taps."""
    return fft_size(min(max(5 * taps // 2, 1 << 13), length + taps))


def overlap_add(block: Callable[[int, int], Array | None], out: Array, taps: int) -> Array:
    """Add to `out` (channel, sample) the signal whose spectra `block(start, stop)` gives; None stands for silence."""
    length = out.shape[1]
    size = block_size(taps, length)
    for at in range(0, length, size - taps + 1):
        if (spectra := block(at, min(at + size - taps + 1, length))) is not None:
            out[:, at : at + size] += np.fft.irfft(spectra, size)[:, : length - at]
    return out


def mixed(feeds: Array, filters: Array) -> Array:
    """Spectra (feed, bin) through (feed, channel, bin), summed to (channel, bin)."""
    total: Array = feeds[0] * filters[0]
    for feed, response in zip(feeds[1:], filters[1:], strict=True):
        total += feed * response
    return total


def filtered(x: Array, response: Callable[[Array], Array], rate: int) -> Array:
    """A short signal (..., sample) through a `response` to frequencies in Hz, which rings for under 50 ms."""
    size = fft_size(x.shape[-1] + rate // 20)
    gains = response(np.fft.rfftfreq(size, 1 / rate)).astype(np.complex64)
    return np.fft.irfft(spectrum(x, size) * gains, size)[..., : x.shape[-1]]


def above(corner: float, hertz: Array, rate: int) -> Array:
    """The response of a causal first-order high-pass, by the bilinear transform."""
    s = 1j * np.tan(np.pi * hertz / rate) * rate / (np.pi * corner)
    response: Array = s / (s + 1)
    return response
