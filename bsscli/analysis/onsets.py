"""Where sources are, found from their onsets.

At an onset the direct sound arrives before its reflections, so the points that have just grown louder show one
direction: a delay and a level for each channel. A direction is a source if it explains onsets that no other does.
Nothing is assumed about the array.
"""

from dataclasses import dataclass

import numpy as np

from bsscli import limits
from bsscli.arrays import TINY, Array, power, unit
from bsscli.dsp.delays import strongest_lags
from bsscli.dsp.stft import Stft, window_size

RATE = 16_000  # faster recordings are resampled to this
WINDOW = 0.024  # seconds; frames are a quarter of this apart
_TOP = 0.47  # of the rate: the highest frequency that is used
_DECAY = 0.75  # what is left of a point's power a frame later, at most, if nothing new arrives
_RISE = 0.25  # bels above that at which a point starts to count; it counts in full one bel higher
_FLOOR = 2.0  # times a bin's quietest tenth: noise
_MOST_ONSETS = 500
_CANDIDATES = 100  # the strongest onsets, each of which proposes its own direction
_SCATTER = 0.2  # of one source's points around its direction, as a share of the scatter of all points in the bin
_SCATTER_BINS = 6  # over which the scatter of all points is smoothed
_BEND_BINS = 16  # a head or a baffle bends delay and level away from constants, over no fewer bins than this
_STIFFNESS = 30.0  # the weight of points that it takes to bend them halfway
_MARGIN = 0.75  # evidence that one onset may give by chance
_LEAST_GAIN, _LEAST_SHARE = 1.5, 0.012  # a source's own evidence: this much, plus this share of all there is


def narrowed(x: Array, rate: int) -> tuple[Array, int]:
    """The band that directions are found in, and its rate."""
    if rate <= RATE:
        return x, rate
    import soxr

    return soxr.resample(x.T, rate, RATE, "LQ").T, RATE


def balance(x: Array) -> Array:
    """Gains (channel, 1) that give the channels one level."""
    levels = np.abs(np.diff(x)).mean(axis=1, keepdims=True)
    gains: Array = 1 / (levels + 1e-3 * levels.max()) if levels.any() else np.ones_like(levels)
    return gains


@dataclass(frozen=True)
class Onsets:
    """The strongest onsets of a clip, strongest first. Each is three frames long."""

    seconds: Array  # (onset,)
    vectors: Array  # (bin, onset, 3, channel), of unit length
    weights: Array  # (bin, onset, 3): how far the point rose, from 0 to 1

    @classmethod
    def of(cls, x: Array, rate: int) -> "Onsets":
        size = window_size(WINDOW, rate)
        spectra = Stft(size, size // 4).forward(x)[..., : int(_TOP * size)]
        rises = _rises(power(spectra).mean(axis=0))
        strength = np.convolve(rises.sum(axis=1), np.ones(3), "same")
        peaks = 1 + np.flatnonzero((strength[1:-1] > strength[:-2]) & (strength[1:-1] >= strength[2:]))
        peaks = peaks[np.argsort(-strength[peaks])[:_MOST_ONSETS]]
        frames = peaks[:, None] + np.arange(-1, 2)
        vectors = np.ascontiguousarray(unit(spectra[:, frames], axis=0).transpose(3, 1, 2, 0))
        return cls(peaks * (size // 4) / rate, vectors, rises[frames].transpose(2, 0, 1))

    def moment(self, chosen: Array | slice) -> Array:
        """The weighted sum of z zᴴ over the points of the chosen onsets, (bin, channel, channel)."""
        z = self.vectors[:, chosen].reshape(len(self.vectors), -1, self.vectors.shape[-1])
        total: Array = (z * self.weights[:, chosen].reshape(len(z), -1, 1)).swapaxes(1, 2) @ z.conj()
        return total


def _rises(p: Array) -> Array:
    """How far each point of a spectrogram (frame, bin) stands above the decay of the past and the noise."""
    decay = np.concatenate([np.broadcast_to(p[:8].max(axis=0), (4, p.shape[1])), p[2:-2]])
    for lag in (1, 2, 4, 8, 16):
        decay[lag:] = np.maximum(decay[lag:], decay[:-lag] * _DECAY**lag)
    decay[:, 1:-1] = (decay[:, :-2] + decay[:, 1:-1] + decay[:, 2:]) / 3
    decay += _FLOOR * np.quantile(p[::4], 0.1, axis=0) + 1e-9 * p.mean() + TINY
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


class _Judge:
    """Scores directions against the points that rose."""

    def __init__(self, onsets: Onsets) -> None:
        owner, self.bins, frame = np.nonzero(onsets.weights.swapaxes(0, 1))
        self.starts = np.searchsorted(owner, np.arange(len(onsets.seconds)))
        self.points = onsets.vectors[self.bins, owner, frame].T.conj()  # (channel, point)
        error = np.sqrt(np.square(onsets.weights).sum(axis=(0, 2))) + 1
        self.weights = onsets.weights[self.bins, owner, frame] / error[owner]
        # The mean of 1 - |aᴴz|² over all pairs of points in a bin: what a direction taken at random achieves.
        mass, near = onsets.weights.sum(axis=(1, 2)) + 1e-9, _smoothing(len(onsets.weights), _SCATTER_BINS)
        scatter = near @ (mass - power(onsets.moment(slice(None))).sum(axis=(1, 2)) / mass) / (near @ mass)
        self.chance = np.maximum(scatter, 0)[self.bins]
        self.slack = _SCATTER * self.chance + 1e-3

    def __call__(self, moments: Array) -> Array:
        """(direction, onset): a heavy-tailed log-likelihood ratio against chance, in units of its own error."""
        directions = steering(moments)
        match = power(sum(directions[:, self.bins, n] * z for n, z in enumerate(self.points)))  # type: ignore[arg-type]
        ratios = np.log((self.chance + self.slack) / (np.maximum(1 - match, 0) + self.slack))
        return np.add.reduceat(ratios * self.weights, self.starts, axis=1)


def _gain(evidence: Array, rivals: Array) -> Array:
    """What directions (..., onset) explain beyond the best of their rivals (direction, onset)."""
    gain: Array = np.maximum(evidence - rivals.max(axis=0, initial=0) - _MARGIN, 0).sum(axis=-1)
    return gain


def locate(onsets: Onsets, known: Array | None = None) -> tuple[Array, Array]:
    """The moments of the sources in a clip, (source, bin, channel, channel), and their evidence (source, onset).

    `known` are the moments of sources from earlier clips. They come first in the result, with this clip's added.
    """
    bins, count, _, channels = onsets.vectors.shape
    known = np.zeros((0, bins, channels, channels), np.complex64) if known is None else known
    if not count:
        return known, np.zeros((len(known), 0))
    judge = _Judge(onsets)

    def refit(evidence: Array) -> tuple[Array, Array]:
        """Give each onset to the direction that explains it best, and fit the directions to their onsets."""
        moments = known
        for _ in range(2 if len(evidence) else 0):
            winners = evidence == np.maximum(evidence.max(axis=0), TINY)
            moments = np.stack([onsets.moment(mine) for mine in winners])
            moments[: len(known)] += known
            evidence = judge(moments)
        return moments, evidence

    z, w = (a[:, :_CANDIDATES].swapaxes(0, 1) for a in (onsets.vectors, onsets.weights))
    proposed = judge((z * w[..., None]).swapaxes(2, 3) @ z.conj())
    np.fill_diagonal(proposed, 0)  # an onset is no evidence for its own proposal
    moments, evidence = refit(judge(known) if len(known) else proposed[:0])
    while len(evidence) < len(known) + limits.MAX_SOURCES:
        best = proposed[_gain(proposed, evidence).argmax()]
        trial = refit(np.vstack([evidence, best]))
        if _gain(trial[1][-1], evidence) < _LEAST_GAIN:
            break
        moments, evidence = trial
    while len(evidence) > max(len(known), 1):
        gains = [_gain(evidence[k], np.delete(evidence, k, axis=0)) for k in range(len(known), len(evidence))]
        weakest = len(known) + int(np.argmin(gains))
        without = refit(np.delete(evidence, weakest, axis=0))
        if _gain(evidence[weakest], without[1]) > _LEAST_GAIN + _LEAST_SHARE * evidence.max(axis=0, initial=0).sum():
            break
        moments, evidence = without
    return moments, evidence
