"""Mono that was saved as several channels, which hiss or a lossy codec then made differ.

The side of a channel is what is left of it without the sound that all share, the mid. A second source, or a room,
gives patches of the spectrogram in which the side follows the mid. Hiss gives none, and a codec only slight ones.
"""

from typing import Literal

import numpy as np

from bsscli.arrays import TINY, Array, power
from bsscli.dsp.signal import Signal
from bsscli.dsp.stft import spectra_of, window_size
from bsscli.repair.links import phases_of

_WIDEST = 0.016  # the sides' share of the power: 18 dB down
_FRAME_SECONDS, _BINS = 0.032, slice(4, 132)  # up to 4 kHz
_PATCH, _PIECE = (4, 8), 40  # frames and bins of a patch; patches on end that are judged together, about 5 s
_FOLLOWS = 0.7  # the agreement of phases in a patch, which chance reaches in one of thousands
_OVER_HISS = 4  # times the power of a band's quiet patches
_SLIGHT, _PLAIN = 0.01, 0.1  # radians off the mid: more than a codec turns equal channels, and unequal ones
_RARE = 0.005  # of a piece's patches


def verdict(signal: Signal, correlation: Array, levels: Array) -> Literal["mono", "nearly", "no"]:
    """From the whole signal, if need be. `correlation` is between its channels, and `levels` is their RMS."""
    strengths, axes = np.linalg.eigh(correlation)
    size = window_size(_FRAME_SECONDS, signal.rate)
    span, slight = _PATCH[0] * size, False
    if (
        strengths[:-1].sum() > _WIDEST * strengths[-1]
        or signal.length < _PIECE // 4 * span
        or size < 2 * _BINS.start + 32
    ):
        return "no"
    rotation = (axes.T / levels).astype(np.float32)
    for start in range(0, signal.length - span + 1, _PIECE * span):
        x = signal.read(start, start + min(_PIECE, (signal.length - start) // span) * span)
        turns = _turns(spectra_of((rotation @ x).reshape(len(x), -1, _PATCH[0], size))[..., _BINS])
        rare = _RARE * _PIECE * turns.shape[1]
        if np.count_nonzero(turns > _PLAIN) > rare:
            return "no"
        slight |= np.count_nonzero(turns > _SLIGHT) > rare
    return "nearly" if slight else "mono"


def _turns(spectra: Array) -> Array:
    """(time, band): how far each patch surely points off the mid, the last of (axis, time, frame, bin)."""
    bins = spectra.shape[-1] // _PATCH[1] * _PATCH[1]
    patches = spectra[..., :bins].reshape(*spectra.shape[:3], -1, _PATCH[1]).swapaxes(2, 3)
    patches = patches.reshape(*patches.shape[:3], -1)
    sides, mid = patches[:-1], patches[-1]
    levels, heard = power(patches).sum(axis=-1), mid.any(axis=(1, 2))
    loud = levels > _OVER_HISS * (np.quantile(levels[:, heard], 0.2, axis=1, keepdims=True) if heard.any() else 0)
    sure = (np.abs(phases_of(mid, sides).mean(axis=-1)) > _FOLLOWS) & loud[:-1] & loud[-1]
    return np.asarray((sure * np.abs(np.vecdot(mid, sides)) / (levels[-1] + TINY)).max(axis=0))
