"""Which channels hear the same sound, how late, and whether each hears the other."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bsscli.arrays import TINY, Array, power
from bsscli.dsp import delays
from bsscli.dsp.signal import Signal, padded
from bsscli.dsp.stft import spectra_of
from bsscli.repair.envelope import Envelope

PROBE_SECONDS = 0.8
REACH_SECONDS = 0.6  # the latest echo, and the largest step
MUTUAL = 0.3  # `Sides.balance` of microphones in one room is above this; that of a leak is seldom above 0.05
_PROBES = 12, 32  # in a short recording and in a long one; between them, one in
_PROBE_EVERY_SECONDS = 4
_RATE, _FRAME, _FRAMES = (
    8000,
    1536,
    32,
)  # of a stretch in which the sides are weighed: 0.19 s frames span most of an echo
_STRETCHES = 5  # for each of the two channels
_OWN = 0.1  # the share of all points that count as a channel's own


class Survey:
    """Probes spread over a recording. `between(first, second)` gives the sightings of any two channels."""

    def __init__(self, signal: Signal, found: Envelope) -> None:
        span = min(round(PROBE_SECONDS * signal.rate), signal.length)
        count = min(int(np.clip(signal.length / signal.rate / _PROBE_EVERY_SECONDS, *_PROBES)), signal.length // span)
        starts = found.loudest_in_turns(count, span)
        self.between = cache(delays.Probes(signal, starts, span, round(REACH_SECONDS * signal.rate)).between)
        self.channels, self.rate = signal.channels, signal.rate

    def together(self, first: int, second: int) -> bool:
        """Whether two channels share sound at the lags of a room."""
        return bool(np.count_nonzero(np.abs(self.between(first, second).lags) < delays.ACOUSTIC_SECONDS) > 1)


def groups(lags: Array, fewest: int = 2) -> list[Array]:
    """Sets of lags that the talkers of one room could give, the largest first."""
    near = np.abs(lags - lags[:, None]) < delays.ACOUSTIC_SECONDS
    if not len(lags) or (best := near[near.sum(axis=1).argmax()]).sum() < fewest:
        return []
    return [lags[best], *groups(lags[~best], fewest)]


@dataclass(frozen=True)
class Sides:
    """The coherence of two channels at one lag, where each in turn is at its loudest against the other."""

    first: float
    second: float

    @property
    def balance(self) -> float:
        """Near 1 if each channel hears the other's sound. Near 0 for a leak, whose source never hears its target."""
        return min(self.first, self.second) / (max(self.first, self.second) + TINY)


def sides(pair: Signal, found: Envelope, lag: float, drift: float = 0) -> Sides:
    """Around the lag, in seconds, that the second channel has at the start."""
    step = max(1, pair.rate // _RATE)
    span = step * _FRAME * (_FRAMES + 1) // 2
    count = min(_STRETCHES, -(-pair.length // (2 * span)))
    early, late = (found.only([c]).loudest(count, span) for c in range(2))
    starts = np.append(early, np.rint((late - lag * pair.rate) / (1 + drift)).astype(int))
    x = staggered(pair, starts, np.rint(lag * pair.rate + drift * starts).astype(int), span)
    x = delays.peak_normalised(delays.block_means(x.swapaxes(0, 1).reshape(2, -1), step)).reshape(2, len(starts), -1)
    spectra = spectra_of(sliding_window_view(x, _FRAME, axis=2)[:, :, :: _FRAME // 2])[..., _FRAME // 50 :]
    spectra[1] *= np.exp(1j * np.pi * drift * np.outer(np.arange(_FRAMES), np.arange(_FRAME // 50, _FRAME // 2 + 1)))
    powers, phases = power(spectra).astype(float), phases_of(*spectra)

    def coherence(own: Array, other: Array) -> float:
        heard = (own + other).any(axis=2)  # digital silence on both says nothing
        if not heard.any():
            return 0
        ratios = own / (other + TINY)
        ratios *= (own > np.median(own[heard], axis=0)) / (np.quantile(ratios[heard], 0.25, axis=0) + TINY)
        chosen = ratios > np.quantile(ratios[heard], 1 - _OWN)
        return max(_persistence(phases * chosen) / (_persistence(chosen.astype(float)) + TINY), 0)

    return Sides(coherence(*powers), coherence(*powers[::-1]))


def _persistence(phases: Array) -> float:
    """The sum of u conj(v) over all pairs of frames that do not overlap, in (stretch, frame, bin)."""
    neighbours = (phases[:, 1:] * phases[:, :-1].conj()).real.sum()
    return float(power(phases.sum(axis=1)).sum() - power(phases).sum() - 2 * neighbours)


def staggered(pair: Signal, starts: Array, moves: Array, span: int) -> Array:
    """Stretches (stretch, channel, sample), with those of the second channel cut `moves` samples later."""
    ends = zip(starts, starts + moves, strict=True)
    return np.array([(padded(pair, a, a + span)[0], padded(pair, b, b + span)[1]) for a, b in ends])


def phases_of(first: Array, second: Array) -> Array:
    """The cross-spectrum of two spectra, at unit magnitude."""
    cross = second * first.conj()
    return np.asarray(cross * (1 / (np.abs(cross) + np.float32(TINY))))
