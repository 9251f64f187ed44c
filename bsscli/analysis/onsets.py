"""Where sources are, found from their onsets.

At an onset the direct sound arrives before its reflections, so the points that have just grown louder show one
direction: a delay and a level for each channel. A direction is a source if it explains onsets that no other does.
Nothing is assumed about the array.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bsscli import limits
from bsscli.analysis.points import RATE
from bsscli.arrays import TINY, Array, power, unit
from bsscli.dsp.delays import strongest_lags
from bsscli.dsp.regress import mean_power
from bsscli.dsp.stft import Stft, window_size
from bsscli.kernels.algebra import pack_outer, unpacked
from bsscli.kernels.compiled import kernel
from bsscli.kernels.lanes import WIDTH, Task, abs2, across, assigned, bins, conj, log, maximum, registers

WINDOW = 0.024  # seconds; frames are a quarter of this apart
_BINS = 176  # up to 7.3 kHz
_DECAY = 0.75  # what is left of a point's power a frame later, at most, if nothing new arrives
_RISE = 0.25  # bels above that at which a point starts to count; it counts in full one bel higher
_FLOOR = 2.0  # times a bin's quietest tenth: noise
_MOST_ONSETS = 500
_CANDIDATES = 80  # the strongest onsets, each of which proposes its own direction
_SCATTER = 0.2  # of one source's points around its direction, as a share of the scatter of all points in the bin
_SCATTER_BINS = 6  # over which the scatter of all points is smoothed
_BEND_BINS = 16  # a head or a baffle bends delay and level away from constants, over no fewer bins than this
_STIFFNESS = 30.0  # the weight of points that it takes to bend them halfway
_MARGIN = 0.75  # evidence that one onset may give by chance
_LEAST_GAIN, _LEAST_SHARE = 1.5, 0.012  # a source's own evidence: this much, plus this share of all there is


def balance(x: Array) -> Array:
    """Gains (channel, 1) that give the channels one level."""
    levels = np.abs(np.diff(x)).mean(axis=1, keepdims=True)
    gains: Array = 1 / (levels + 1e-3 * levels.max()) if levels.any() else np.ones_like(levels)
    return gains


@dataclass(frozen=True)
class Onsets:
    """The strongest onsets of a clip, strongest first. Each is three frames long."""

    seconds: Array  # (onset,)
    vectors: Array  # (channel, 3 onset, bin), of unit length
    weights: Array  # (onset, 3, bin): how far the point rose, from 0 to 1

    @classmethod
    def of(cls, x: Array) -> "Onsets":
        """From a clip (channel, sample) at RATE."""
        size = window_size(WINDOW, RATE)
        spectra = Stft(size, size // 4).forward(x, bins=slice(_BINS))
        rises = _rises(mean_power(spectra))
        strength = np.convolve(rises.sum(axis=1), np.ones(3), "same")
        peaks = 1 + np.flatnonzero((strength[1:-1] > strength[:-2]) & (strength[1:-1] >= strength[2:]))
        peaks = peaks[np.argsort(-strength[peaks])[:_MOST_ONSETS]]
        frames = peaks[:, None] + np.arange(-1, 2)
        return cls(peaks * (size // 4) / RATE, unit(spectra.take(frames.ravel(), axis=1), axis=0), rises[frames])

    def moments(self, members: Array) -> Array:
        """The weighted sums of z zᴴ over each set (set, onset) of onsets, (set, bin, channel, channel)."""
        return unpacked(np.tensordot(members.astype(np.float32), self._outer, 1))

    @cached_property
    def _outer(self) -> Array:
        """Each onset's own sum, packed."""
        channels = len(self.vectors)
        sums = np.zeros((len(self.weights), channels, channels, _BINS), np.float32)
        _sum_outer(self.vectors, self.weights, sums)
        return sums


@kernel("n t f, o 3 f, o n n f", over="o", unrolled="n")
def _sum_outer(z: Array, weights: Array, sums: Array, task: Task) -> None:
    x, outer = registers((len(z),), np.complex64), registers((len(z), len(z)), np.float32)
    for onset in assigned(task):
        for group in range(z.shape[2] // WIDTH):
            for step in range(3):
                for i in range(len(z)):
                    x[i] = bins(z, group)[i, 3 * onset + step]
                pack_outer(x, outer)
                for i in range(len(z)):
                    for j in range(len(z)):
                        bins(sums, group)[onset, i, j] += bins(weights, group)[onset, step] * outer[i, j]


def _rises(p: Array) -> Array:
    """How far each point of a spectrogram (frame, bin) stands above the decay of the past and the noise."""
    decay = np.concatenate([np.broadcast_to(p[:8].max(axis=0), (4, p.shape[1])), p[2:-2]])
    for lag in (1, 2, 4, 8, 16):
        decay[lag:] = np.maximum(decay[lag:], decay[:-lag] * _DECAY**lag)
    decay[:, 1:-1] = (decay[:, :-2] + decay[:, 1:-1] + decay[:, 2:]) / 3
    decay += _FLOOR * np.sort(p[::8], axis=0)[len(p) // 80] + 1e-9 * p.mean() + TINY
    rises: Array = np.clip(np.log10(p / decay + TINY) - _RISE, 0, 1)
    rises[:, :2] = rises[-4:] = 0  # the lowest bins tell no direction, and the clip's end is a click
    return rises


def _smoothing(bins: int, width: int) -> Array:
    """The matrix that sums each bin with its neighbours under a triangle."""
    distances = np.abs(np.arange(bins)[:, None] - np.arange(bins))
    return np.maximum(1 - distances / width, 0).astype(np.float32)  # type: ignore[no-any-return]


def steering(moments: Array) -> Array:
    """The directions (direction, bin, channel) that suit moments (direction, bin, channel, channel)."""
    count, bins = moments.shape[:2]
    levels = np.einsum("dfnn->dn", moments).real
    cross = moments[np.arange(count), :, :, levels.argmax(axis=1)]  # with the loudest channel
    lags = 1 << (12 * bins).bit_length()
    delays, heights = strongest_lags(cross.swapaxes(1, 2), lags, either_sign=True)  # a channel may be inverted
    circle = np.exp(-2j * np.pi * np.arange(lags) / lags).astype(np.complex64)
    phases = circle[delays.round().astype(int)[:, None] * np.arange(bins)[:, None] % lags] * np.sign(heights)[:, None]
    sizes = unit(np.sqrt(levels), axis=1)[:, None]
    seen = (moments @ (phases * sizes)[..., None])[..., 0] * phases.conj()
    return unit(_smoothing(bins, _BEND_BINS) @ seen + _STIFFNESS * sizes, axis=2) * phases  # type: ignore[no-any-return]


class _Scorer:
    """Scores directions against the points that rose."""

    def __init__(self, onsets: Onsets) -> None:
        self._onsets, self._errors = onsets, np.sqrt(np.square(onsets.weights).sum(axis=(1, 2))) + 1
        # The mean of 1 - |aᴴz|² over all pairs of points in a bin: what a direction taken at random achieves.
        mass, near = onsets.weights.sum(axis=(0, 1)) + 1e-9, _smoothing(_BINS, _SCATTER_BINS)
        alike = power(onsets.moments(np.ones((1, len(onsets.seconds))))[0]).sum(axis=(1, 2))
        chance = np.maximum(near @ (mass - alike / mass) / (near @ mass), 0)
        self._levels = np.array([chance, _SCATTER * chance + 1e-3], np.float32)

    def __call__(self, moments: Array) -> Array:
        """(direction, onset): a heavy-tailed log-likelihood ratio against chance, in units of its own error."""
        directions = np.ascontiguousarray(steering(moments).swapaxes(1, 2), np.complex64)
        evidence = np.empty((len(moments), len(self._errors)), np.float32)
        _log_ratios(self._onsets.vectors, self._onsets.weights, directions, self._levels, evidence)
        return np.asarray(evidence / self._errors)


@kernel("n t f, o 3 f, d n f, 2 f, d o", over="o", unrolled="n")
def _log_ratios(z: Array, weights: Array, directions: Array, levels: Array, evidence: Array, task: Task) -> None:
    for onset in assigned(task):
        for d in range(len(directions)):
            total = 0.0
            for group in range(z.shape[2] // WIDTH):
                chance, slack = bins(levels, group)[0], bins(levels, group)[1]
                for step in range(3):
                    match = 0.0
                    for i in range(len(z)):
                        match += conj(bins(directions, group)[d, i]) * bins(z, group)[i, 3 * onset + step]
                    ratio = (chance + slack) / (maximum(1.0 - abs2(match), 0.0) + slack)
                    total += bins(weights, group)[onset, step] * log(ratio)
            evidence[d, onset] = across(total)


def _gain(evidence: Array, rivals: Array) -> Array:
    """What directions (..., onset) explain beyond the best of their rivals (direction, onset)."""
    gain: Array = np.maximum(evidence - rivals.max(axis=0, initial=0) - _MARGIN, 0).sum(axis=-1)
    return gain


def locate(onsets: Onsets) -> tuple[Array, Array]:
    """The moments of the sources in a clip, (source, bin, channel, channel), and their evidence (source, onset)."""
    count = len(onsets.seconds)
    moments, evidence = onsets.moments(np.zeros((0, count))), np.zeros((0, count))
    if not count:
        return moments, evidence
    score = _Scorer(onsets)

    def refit(evidence: Array) -> tuple[Array, Array]:
        """Give each onset to the direction that explains it best, and fit the directions to their onsets."""
        for _ in range(2):
            moments = onsets.moments(evidence == np.maximum(evidence.max(axis=0), TINY))
            evidence = score(moments)
        return moments, evidence

    proposed = score(onsets.moments(np.eye(min(count, _CANDIDATES), count)))
    np.fill_diagonal(proposed, 0)  # an onset is no evidence for its own proposal
    while len(evidence) < limits.MAX_SOURCES:
        trial = refit(np.vstack([evidence, proposed[_gain(proposed, evidence).argmax()]]))
        if _gain(trial[1][-1], evidence) < _LEAST_GAIN:
            break
        moments, evidence = trial
    while len(evidence) > 1:
        weakest = np.argmin([_gain(evidence[k], np.delete(evidence, k, axis=0)) for k in range(len(evidence))])
        without = refit(np.delete(evidence, weakest, axis=0))
        if _gain(evidence[weakest], without[1]) > _LEAST_GAIN + _LEAST_SHARE * evidence.max(axis=0, initial=0).sum():
            break
        moments, evidence = without
    return moments, evidence
