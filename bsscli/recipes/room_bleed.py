"""The recipe for instruments that have a close microphone each.

Demixing would cut notches into an instrument that shares partials with another. So each microphone's own source is held
at unit gain, and only what the other tracks predict is subtracted. The Wiener estimate finds the bleed in
another way and makes other mistakes, so each bin loses only as much as the two agree on.
"""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import Array, power, shares
from bsscli.bss.model import Model, Notes, Problem
from bsscli.dsp.smooth import smoothed
from bsscli.dsp.stft import Stft
from bsscli.options import fft_size_option, hop_option, iterations_option, tolerance_option
from bsscli.recipes import room_wiener
from bsscli.recipes.rooms import clearest, guide_of, leakage, longest_window

_SECONDS = 0.128
_LAGS = range(-1, 3)
_ROUNDS = 3
_LEAST_VARIANCE = 0.03  # of a bin's mean
_OWN_ERROR = 10**-2.6  # of a microphone's power, by which both estimates err alike: less bleed than that is left in
_BY_CHANCE = 0.5  # of a frame's worth that each coefficient explains without any bleed


@dataclass(frozen=True)
class Options:
    iterations: int = iterations_option(6)
    tolerance: float = tolerance_option(0)
    fft_size: int | None = fft_size_option()
    hop: int | None = hop_option()


@dataclass(frozen=True)
class Cleaned:
    wiener: Model
    mics: Array  # (source,)
    tracks: Array  # (source, sample): each microphone less the bleed
    mixing: None = None

    @property
    def notes(self) -> Notes:
        return self.wiener.notes

    def images(self, channels: Array) -> Array:
        images, (sources, at) = self.wiener.images(channels), np.nonzero(self.mics[:, None] == channels)
        images[sources, at] = self.tracks[sources]
        return images


def separate(problem: Problem, options: Options) -> Model:
    mics = guide_of(problem).mics
    if len(set(mics)) < len(mics):  # two sources cannot both keep one microphone whole
        return room_wiener.separate(problem, room_wiener.Options(**vars(options)))
    stft = Stft.chosen(options.fft_size, options.hop, min(_SECONDS, longest_window(problem)), problem.rate)
    x = stft.forward(problem.x[mics], padded=True)
    rough = stft.inverse(x * shares(np.square(smoothed(power(x), frames=1, bins=5)) + 1e-30), problem.length)
    wiener = room_wiener.fitted(problem, room_wiener.Options(**vars(options)), stft, rough, dry=False)
    second = stft.forward(clearest(wiener, problem), padded=True)
    y, p = x.copy(), power(second)
    for k in list(range(len(x))) * _ROUNDS * (len(x) > 1):
        variances = smoothed(p[k : k + 1], frames=1, bins=5)
        variances += _LEAST_VARIANCE * smoothed(variances.mean(axis=1, keepdims=True), frames=1, bins=15) + 1e-12
        y[k] = x[k] - leakage(x[k : k + 1], np.delete(y, k, axis=0), _LAGS, 1 / variances[0], _BY_CHANCE)[0]
        p[k] = np.sqrt(p[k] * power(y[k]))
    bleed = _agreed(x - y, x - second)
    worth = (1 - _OWN_ERROR * power(x).sum(axis=(1, 2)) / (power(bleed).sum(axis=(1, 2)) + 1e-20)).clip(0)
    return Cleaned(wiener, mics, stft.inverse(x - bleed * worth[:, None, None], problem.length))


def _agreed(a: Array, b: Array) -> Array:
    """The least-squares estimate of what a and b, each (source, frame, bin), hold beside errors of their own."""
    mean = (a + b) / 2
    common = (a * b.conj()).real.sum(axis=1, keepdims=True)
    return np.asarray(mean * (common / (power(mean).sum(axis=1, keepdims=True) + 1e-20)).clip(0))
