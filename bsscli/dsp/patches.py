"""Covariances of small patches of the time-frequency plane, in most of which few sources are active."""

from typing import NamedTuple

import numpy as np

from bsscli.arrays import TINY, Array, herm
from bsscli.dsp.sampling import evenly, largest
from bsscli.dsp.stft import Stft, window_size

_LEAST_WINDOWS = 8  # in a clip
_LEAST_CELLS = 32


class Cells(NamedTuple):
    covariances: Array  # (patch, channel, channel), real
    bins: Array  # (patch,): its lowest
    rises: Array  # (patch,): its power over that of itself and the patch before it


def sine_stft(seconds: float, rate: int) -> Stft:
    """Half-overlapping sine windows of about `seconds`: the fewest frames that keep a signal's energy."""
    size = window_size(seconds, rate)
    return Stft(size, size // 2, 1)


def analysis(x: Array, rate: int, seconds: float) -> Array:
    """Half-overlapping spectra without the bin at 0 Hz, for a window of about `seconds`, or less in a short clip."""
    return sine_stft(min(seconds, x.shape[-1] / rate / _LEAST_WINDOWS), rate).forward(x)[..., 1:]


def patches(spectra: Array, frames: int, bins: int) -> Array:
    """(channel, frame, bin) as disjoint patches, (time, band, channel, point). They shrink to fit a short clip."""
    channels, frames, bins = len(spectra), min(frames, spectra.shape[1]), min(bins, spectra.shape[2])
    times, bands = spectra.shape[1] // frames, spectra.shape[2] // bins
    cut = spectra[:, : times * frames, : bands * bins].reshape(channels, times, frames, bands, bins)
    return np.ascontiguousarray(cut.transpose(1, 3, 0, 2, 4)).reshape(times, bands, channels, -1)


def real_covariances(points: Array) -> Array:
    """The real part of `mean_covariance`, which is all that instantaneous mixing shapes, at half the cost."""
    parts = points.view(points.real.dtype).astype(np.float64)
    products: Array = parts @ herm(parts) / points.shape[-1]
    return products


def loud_cells(spectra: Array, frames: int, bins: int, noise: float, most: int, kept: int) -> Cells:
    """The `most` loudest patches that have thrice the noise's power.

    If there are more than `kept`, they are thinned evenly.
    """
    points = patches(spectra, frames, bins)
    parts = points.reshape(*points.shape[:2], -1).view(np.float32)
    powers = np.vecdot(parts, parts) / points[0, 0].size
    count = max(min(int(np.count_nonzero(powers > 3 * noise)), most), _LEAST_CELLS)
    times, bands = np.divmod(evenly(np.sort(largest(powers.ravel(), count)), kept), powers.shape[1])
    own, before = powers[times, bands], powers[np.maximum(times - 1, 0), bands]
    return Cells(real_covariances(points[times, bands]), bands * bins, own / (own + before + TINY))
