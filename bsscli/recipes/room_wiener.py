"""The recipe for rooms with turns, noise, movement, or more sources than channels.

1. Take off the late reverberation, which no window holds.
2. Refine the guide's masks in every bin. A source is ruled out outside its turns, which also saves its time.
3. Fit Gaussian sources with full-rank spatial covariances beside the background, and take their Wiener estimates.
4. Give each source its own reverberation back.

Where talkers seldom pause for each other, a second fit with a longer window starts from the first, and the two are
averaged.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bsscli import limits
from bsscli.arrays import Array, power, shares
from bsscli.bss.fullrank import FullRank
from bsscli.bss.guide import DENSE
from bsscli.bss.model import Model, Notes, Problem
from bsscli.bss.spectral import frame_weights
from bsscli.dsp.regress import filtered, fit_filters, mean_power
from bsscli.dsp.smooth import smoothed
from bsscli.dsp.stft import Stft
from bsscli.dsp.wpe import wpe
from bsscli.options import fft_size_option, hop_option, iterations_option, tolerance_option
from bsscli.recipes.background import Background
from bsscli.recipes.masks import refined
from bsscli.recipes.rooms import clearest, guide_of, longest_window, reduced

_SECONDS = 0.128
_LATE, _TAIL = range(2, 5), range(1, 6)  # lags that predict the reverberation: of all, and then of each source
_BASS = 270  # Hz; below, more sources than channels differ so little that long clustering exchanges them
_LOWEST_PITCH = 85  # Hz; below, sound belongs to the music beside a voice
_INFRASOUND = 30  # Hz; below, rumble swings so slowly that it would pass for an echo, and its peaks for sources
_FAINT_RUMBLE, _PEAKS = 10**-3.8, 40  # from this share of the power, its level is raised, up to so many times
_BACKGROUND_TAIL = 0.6  # the background's claim to unexplained reverberation, for its power
_HUM = 3  # and for the power that the tail never falls below: a hum is predicted too, and all of it is in there


class _Effort(NamedTuple):
    overlap: int  # windows over each sample
    exponent: int  # of their sine
    passes: int  # of the clustering
    iterations: int  # of the Gaussian fit
    frames: int  # over which its variances are smoothed


_TURNS, _DENSE, _CROWDED = _Effort(3, 1, 3, 6, 5), _Effort(4, 2, 3, 10, 5), _Effort(4, 2, 6, 12, 3)


@dataclass(frozen=True)
class Options:
    iterations: int | None = iterations_option(None)
    tolerance: float = tolerance_option(0)
    fft_size: int | None = fft_size_option()
    hop: int | None = hop_option()


@dataclass(frozen=True)
class Wiener:
    stft: Stft
    length: int
    fit: FullRank
    back: Array  # (channel, row, bin): from the rows that were fitted to the recording's channels, conjugated
    tail: Array | None  # (row, frame, bin): the reverberation that was taken off
    sustained: bool  # steady tones in it may be a source's
    heard: dict[int, Array] = field(default_factory=dict)  # the images at each channel that was asked for
    mixing: None = None

    @property
    def notes(self) -> Notes:
        return Notes(self.stft.size, self.stft.hop)

    def images(self, channels: Array) -> Array:
        for channel in set(channels.tolist()) - set(self.heard):
            spectra = self.fit.images(self.back[channel])
            if self.tail is not None:
                spectra[1:] += _tails(spectra, filtered(self.tail, [0], self.back[channel, None]), self.sustained)
            self.heard[channel] = self.stft.inverse(spectra[1:], self.length)
        return np.stack([self.heard[channel] for channel in channels], axis=1)


@dataclass(frozen=True)
class Mean:
    models: Sequence[Model]
    mixing: None = None

    @property
    def notes(self) -> Notes:
        return self.models[0].notes

    def images(self, channels: Array) -> Array:
        return np.asarray(np.mean([model.images(channels) for model in self.models], axis=0))


def separate(problem: Problem, options: Options) -> Model:
    first = first_fit(problem, options)
    if _effort(problem) is _TURNS:
        return first
    size = min(first.stft.size * 3 // 2, limits.MAX_FFT_SIZE)
    return Mean([first, fitted(problem, options, Stft(size, -(-size // 4)), clearest(first, problem))])


def first_fit(problem: Problem, options: Options) -> Wiener:
    seconds, effort = min(_SECONDS, longest_window(problem)), _effort(problem)
    stft = Stft.chosen(options.fft_size, options.hop, seconds, problem.rate, effort.overlap)
    return fitted(problem, options, replace(stft, exponent=effort.exponent))


def fitted(problem: Problem, options: Options, stft: Stft, start: Array | None = None, *, dry: bool = True) -> Wiener:
    """`start` (source, sample) are estimates that take the place of the guide's masks."""
    guide, effort, hertz = guide_of(problem), _effort(problem), stft.hertz(problem.rate)
    x = stft.forward(problem.x, padded=True)
    masks, activity = guide.at(np.arange(x.shape[1]) * stft.hop / problem.rate, hertz)
    active = np.vstack([np.ones((1, x.shape[1]), np.float32), activity[1:] > 0])
    (z, back), tail = reduced(x, problem.sources), None
    if dry and problem.sources > 1:
        early = wpe(z, _LATE, floor=Background.of(mean_power(z), guide.sustained).level)
        early[..., hertz < _INFRASOUND] = z[..., hertz < _INFRASOUND]
        z, tail = early, np.subtract(z, early, out=z)
    background = Background.of(mean_power(z), guide.sustained, guide.babble)
    low = hertz < _INFRASOUND
    rumble = np.median(power(x[0][:, low]).sum(axis=1)) / (np.vecdot(x[0], x[0]).real.mean() + 1e-20)
    background.level[low] *= np.clip(rumble / _FAINT_RUMBLE, 1, _PEAKS)
    if start is None:
        held = int((hertz < _BASS).sum()) * (effort is _CROWDED)
        masks = refined(z, masks, activity, active, background, passes=effort.passes, held=held)
    else:
        masks[0] *= guide.babble
        masks[1:] = shares(power(stft.forward(start, padded=True)) + 1e-12) * active[1:, :, None] * (1 - masks[0])
    if guide.voices.any() and not guide.voices.all():
        masks[1:][guide.voices] *= np.clip(hertz / _LOWEST_PITCH, 0.1, 1) ** 8
        masks[1:] = shares(masks[1:] + 1e-9) * (1 - masks[0])
    iterations = options.iterations or effort.iterations
    fit = background.fit(z, masks, active, iterations, options.tolerance, effort.frames)
    return Wiener(stft, problem.length, fit, back, tail, guide.sustained)


def _effort(problem: Problem) -> _Effort:
    if problem.sources == 1 or guide_of(problem).overlap < DENSE:
        return _TURNS
    return _CROWDED if problem.sources > problem.channels else _DENSE


def _tails(early: Array, tail: Array, sustained: bool) -> Array:
    """Each source's part of the tail (1, frame, bin): what its own past predicts, and a like share of what is left."""
    sources = early[1:]
    filters = fit_filters(tail, sources, _TAIL, frame_weights(tail + early.sum(axis=0)), loading=1e-3)
    own = np.concatenate([filtered(sources[k : k + 1], _TAIL, filters[:, :, k : k + 1]) for k in range(len(sources))])
    hum = 0 if sustained else _HUM * np.quantile(power(tail[0, ::4]), 0.1, axis=0)
    powers = smoothed(np.concatenate([_BACKGROUND_TAIL * power(early[:1]) + hum, power(own)]), frames=3, bins=3) + 1e-20
    return np.asarray(own + shares(powers)[1:] * (tail[0] - own.sum(axis=0)))
