"""Dereverberation by weighted prediction error (Nakatani et al. 2010)."""

from collections.abc import Sequence

import numpy as np

from bsscli.arrays import TINY, Array
from bsscli.dsp.regress import filtered, fit_filters, mean_power
from bsscli.dsp.stft import Stft


def wpe(x: Array, lags: Sequence[int], rounds: int = 2, floor: Array | float = 0) -> Array:
    """Spectra x (channel, frame, bin) without what the frames `lags` before predict: the late reverberation."""
    y = x
    for _ in range(rounds):
        variance = mean_power(y) + floor
        variance /= variance.mean(axis=0) + TINY
        y = x - filtered(x, lags, fit_filters(x, x, lags, 1 / (variance + 1e-4)))
    return y


def dereverberated(images: Array, rate: int) -> Array:
    """Images (source, channel, sample) without their late reverberation, each predicted from its own channels."""
    stft = Stft.lasting(0.064, rate)
    lags = range(2, 2 + max(3, 48 // max(images.shape[1], 2)))  # the first 32 ms stay
    return np.stack([stft.inverse(wpe(stft.forward(x, padded=True), lags, rounds=3), x.shape[-1]) for x in images])
