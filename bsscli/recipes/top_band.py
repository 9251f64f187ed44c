"""What lies above the band that a room's recipe worked on.

Little of a voice's energy is there, and each sound of it also shows in the octave below. So that octave says who
sounds in each frame, and one short Gaussian fit does the rest. Bins that hold only background are left to it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bsscli.arrays import Array, power, shares
from bsscli.bss.guide import DENSE
from bsscli.bss.model import Model, Problem
from bsscli.dsp.regress import mean_power
from bsscli.dsp.sampling import at_rate
from bsscli.dsp.stft import Stft
from bsscli.kernels.lanes import WIDTH
from bsscli.recipes.background import Background
from bsscli.recipes.fusion import Fused
from bsscli.recipes.masks import refined
from bsscli.recipes.room_demix import linear_fit
from bsscli.recipes.rooms import guide_of, reduced

_OCTAVE = 4000  # Hz, from which the lower band tells who sounds
_PASSED = 0.45  # of the lower rate: below this, resampling changes nothing
_BUSY = 3  # times its level in the quiet frames, above which a group of bins holds more than background
_UNHEARD = 10**-5.5  # of the clip's power: the highest bins are left out while they hold less
_WORTH_LINEAR = 0.25  # the linear filters' share in the octave below, from which the top gets such filters too
_LINEAR_SHARE = 0.7  # theirs in the top


class _Effort(NamedTuple):
    seconds: float
    overlap: int
    exponent: int
    passes: int
    iterations: int


_TURNS, _DENSE, _LINEAR = _Effort(0.085, 2, 1, 0, 3), _Effort(0.128, 3, 1, 3, 6), _Effort(0.17, 4, 2, 5, 6)


def widened(images: Array, channels: Array, low: Problem, model: Model, x: Array, rate: int) -> Array:
    """Images (source, channel, sample) of the clip x, from those that `model` gives of its lower band."""
    guide, length, wide = guide_of(low), x.shape[1], at_rate(images, low.rate, rate, x.shape[1])
    linear = model.linear_share(_OCTAVE / low.rate) if isinstance(model, Fused) else 0
    effort = _LINEAR if linear > _WORTH_LINEAR else _DENSE if guide.overlap > DENSE else _TURNS
    stft = replace(Stft.lasting(effort.seconds, rate, effort.overlap), exponent=effort.exponent)
    seconds = np.arange(stft.frames(length)) * stft.hop / rate
    first = int(_PASSED * low.rate * stft.size / rate)
    busy = _busy_groups(stft.forward(x[:1], bins=slice(first, None))[0], x[0].var() * stft.bins, guide.sustained)
    if not busy:
        return wide
    bins = slice(first, first + WIDTH * busy)
    top = stft.forward(x - at_rate(low.x, low.rate, rate, length), bins=bins)
    z, back = reduced(top, len(images))
    active = np.vstack([np.ones((1, len(seconds)), np.float32), guide.at(seconds, guide.hertz[:1])[1][1:] > 0])
    levels = _levels(images, channels, low, seconds) * active + 1e-20
    background = Background.of(mean_power(z), guide.sustained, guide.babble)
    levels[0] *= guide.babble
    masks = np.broadcast_to(shares(levels)[..., None], (len(levels), *z.shape[1:]))
    if effort.passes:
        masks = refined(z, masks, shares(levels), active, background, passes=effort.passes)
    fit = background.fit(z, masks, active, effort.iterations, tolerance=0, frames=3)
    filters = linear_fit(top, fit.images(back[guide.mics[0]])[1:], stft, length) if effort is _LINEAR else None
    for heard, channel in zip(wide.swapaxes(0, 1), channels, strict=True):
        spectra = fit.images(back[channel])[1:]
        if filters:
            others = np.concatenate([filters.spectra(k, np.array([channel])) for k in range(len(spectra))])
            spectra += _LINEAR_SHARE * (others - spectra)
        heard += stft.inverse(spectra, length, bins)
    return wide


def _levels(images: Array, channels: Array, low: Problem, seconds: Array) -> Array:
    """Of the octave below at these times, (class, frame): the babble's, if there is any, and then each source's."""
    stft, sums = Stft.lasting(0.032, low.rate, overlap=2), images.sum(axis=1)
    parts = np.vstack([(low.x[channels].sum(axis=0) - sums.sum(axis=0)), sums])
    spectra = stft.forward(parts, bins=slice(_OCTAVE * stft.size // low.rate, None))
    times = np.arange(spectra.shape[1]) * stft.hop / low.rate
    levels = [np.interp(seconds, times, row) for row in np.vecdot(spectra, spectra).real]
    return np.array(levels, np.float32)


def _busy_groups(spectra: Array, total: float, sustained: bool) -> int:
    """The groups of bins of (frame, bin) up to the last that ever stands above its own background."""
    p = power(spectra).reshape(len(spectra), -1, WIDTH).sum(axis=2)
    floor = 1e-7 * p.mean() if sustained else np.quantile(p, 0.1, axis=0) + 1e-9
    excess = np.maximum(p - _BUSY * floor, 0).mean(axis=0)
    (busy,) = np.nonzero((excess > 0.1 * floor) & (np.cumsum(excess[::-1])[::-1] > _UNHEARD * total))
    return int(busy.max(initial=-1) + 1)
