"""What lies above the band that a room's recipe worked on.

Little of a voice's energy is there, and each sound of it also shows in the octave below. So that octave says who
sounds in each frame, and one short Gaussian fit does the rest. Bins that hold only background are left to it.
"""

from dataclasses import replace

import numpy as np

from bsscli.arrays import Array, power, shares
from bsscli.bss.model import Problem
from bsscli.dsp.regress import mean_power
from bsscli.dsp.sampling import at_rate
from bsscli.dsp.stft import Stft
from bsscli.kernels.lanes import WIDTH
from bsscli.recipes.background import Background
from bsscli.recipes.masks import refined
from bsscli.recipes.rooms import guide_of, reduced

_SECONDS = 0.128
_OCTAVE = 4000  # Hz, from which the lower band tells who sounds
_PASSED = 0.45  # of the lower rate: below this, resampling changes nothing
_BUSY = 3  # times its level in the quiet frames, above which a group of bins holds more than background


def widened(images: Array, channels: Array, low: Problem, x: Array, rate: int) -> Array:
    """Images (source, channel, sample) of the clip x, from those of its lower band."""
    guide, length, stft = guide_of(low), x.shape[1], replace(Stft.lasting(_SECONDS, rate, overlap=3), exponent=1)
    wide = at_rate(images, low.rate, rate, length)
    seconds = np.arange(stft.frames(length)) * stft.hop / rate
    first = int(_PASSED * low.rate * stft.size / rate)
    bins = slice(first, first + WIDTH * _busy_groups(stft.forward(x[:1], bins=slice(first, None))[0], guide.sustained))
    if bins.stop == first:
        return wide
    z, back = reduced(stft.forward(x - at_rate(low.x, low.rate, rate, length), bins=bins), len(images))
    active = np.vstack([np.ones((1, len(seconds)), np.float32), guide.at(seconds, guide.hertz[:1])[1][1:] > 0])
    levels = _levels(images, channels, low, seconds) * active + 1e-20
    background = Background.of(mean_power(z), guide.sustained, guide.babble)
    levels[0] *= guide.babble
    masks = np.broadcast_to(shares(levels)[..., None], (len(levels), *z.shape[1:]))
    masks = refined(z, masks, shares(levels), active, background, passes=2)
    fit = background.fit(z, masks, active, iterations=6, tolerance=0, frames=3)
    for heard, channel in zip(wide.swapaxes(0, 1), channels, strict=True):
        heard += stft.inverse(fit.images(back[channel])[1:], length, bins)
    return wide


def _levels(images: Array, channels: Array, low: Problem, seconds: Array) -> Array:
    """Of the octave below at these times, (class, frame): the babble's, if there is any, and then each source's."""
    stft, sums = Stft.lasting(0.032, low.rate, overlap=2), images.sum(axis=1)
    parts = np.vstack([(low.x[channels].sum(axis=0) - sums.sum(axis=0)), sums])
    spectra = stft.forward(parts, bins=slice(_OCTAVE * stft.size // low.rate, None))
    times = np.arange(spectra.shape[1]) * stft.hop / low.rate
    levels = [np.interp(seconds, times, row) for row in np.vecdot(spectra, spectra).real]
    return np.array(levels, np.float32)


def _busy_groups(spectra: Array, sustained: bool) -> int:
    """The groups of bins of (frame, bin) up to the last that ever stands above its own background."""
    p = power(spectra).reshape(len(spectra), -1, WIDTH).sum(axis=2)
    floor = 1e-7 * p.mean() if sustained else np.quantile(p, 0.1, axis=0) + 1e-9
    (busy,) = np.nonzero(np.maximum(p - _BUSY * floor, 0).mean(axis=0) > 0.1 * floor)
    return int(busy.max(initial=-1) + 1)
