"""Masks from the directions of the direct sound.

Where more sources sound at once than there are channels, activity hardly tells them apart, and a cluster's bass is
often another voice's. A direction holds at all frequencies.
"""

import numpy as np

from bsscli.analysis import onsets
from bsscli.analysis.points import BAND, RATE, STFT
from bsscli.arrays import TINY, Array, power, shares
from bsscli.bss.permutation import best_orders
from bsscli.dsp.regress import filtered, mean_power
from bsscli.dsp.smooth import smoothed

_WEIGHT = 0.8  # of the directions, in a geometric mean with the clusters


def steering(moments: Array) -> Array:
    """The directions of onsets in the bins of `Points`, (direction, bin, channel)."""
    nearest = np.rint(np.arange(BAND.start, BAND.stop) * onsets.WINDOW * RATE / STFT.size).astype(int)
    return onsets.steering(moments)[:, nearest]


def sharpened(masks: Array, x: Array) -> Array:
    """Masks (source, frame, bin) of a clip at RATE; as they were, unless its onsets show a direction for each."""
    x = x * onsets.balance(x)
    moments, _ = onsets.locate(onsets.Onsets.of(x))
    if len(moments) != len(masks):
        return masks
    spectra, directions = STFT.forward(x, bins=BAND), steering(moments).swapaxes(1, 2)
    fits = power(filtered(spectra, [0], directions)) / (len(x) * mean_power(spectra) + TINY)
    misfits = smoothed(np.abs(1 - fits), frames=3, bins=1)
    direct = shares((misfits + 0.1 * misfits.mean(axis=(0, 1)) + 1e-6) ** -2)
    order = best_orders(np.einsum("ktf,jtf->kj", masks, direct - direct.mean(axis=0))[None])[0]
    return np.asarray(shares(masks ** (1 - _WEIGHT) * direct[order] ** _WEIGHT + 1e-9) * masks.sum(axis=0))
