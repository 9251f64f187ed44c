"""Standing in for a channel that drops out, by what the channels that go on predict of it."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from bsscli.arrays import TINY, Array
from bsscli.dsp.regress import filtered, fit_filters, mean_power
from bsscli.dsp.signal import Signal, padded
from bsscli.dsp.stft import Stft
from bsscli.repair.dropouts import faded
from bsscli.repair.envelope import Envelope
from bsscli.repair.views import processed

_FRAME_SECONDS, _TAPS = 0.128, range(-1, 3)
_STRETCHES, _STRETCH_SECONDS = 10, 2  # on which the filters are fitted
_FRAMES_FOR_EACH_TAP = 4  # the fewest in which no channel is missing
_FLOOR, _LOADING = 0.01, 1e-3  # no point counts as quieter than this share of its bin's mean; the ridge
_PIECE_SECONDS = 10


def filled(signal: Signal, found: Envelope, gaps: Array) -> tuple[Signal, Array]:
    """The signal with `gaps` (channel, cell) filled, and those of them in which too few channels go on to separate."""
    left = gaps & ((~gaps).sum(axis=0) < 2)
    if (left == gaps).all():
        return signal, gaps
    stft, span = Stft.lasting(_FRAME_SECONDS, signal.rate), _STRETCH_SECONDS * signal.rate
    before = np.pad(np.cumsum(gaps, axis=1), [(0, 0), (1, 0)])  # the cells of gaps, up to each cell

    def missing(start: int, length: int) -> Array:
        """(channel, frame): whether a frame of this stretch touches a gap."""
        centres = start + stft.hop * np.arange(stft.frames(length))
        first, last = ((centres + side) // found.cell for side in (-stft.size // 2, stft.size // 2 + found.cell))
        return np.asarray(before.take(last, axis=1, mode="clip") > before.take(first, axis=1, mode="clip"))

    whole = replace(found, lows=found.lows * ~gaps.any(axis=0), highs=found.highs * ~gaps.any(axis=0))
    starts = whole.loudest(min(_STRETCHES, -(-signal.length // span)), span)
    known = np.hstack([stft.forward(padded(signal, at, at + span), padded=True) for at in starts])
    complete = np.hstack([missing(at, span) for at in starts]).sum(axis=0) == 0
    if complete.sum() < _FRAMES_FOR_EACH_TAP * len(_TAPS) * signal.channels:
        return signal, gaps
    levels = mean_power(known)
    weights = complete[:, None] / (levels / (levels.mean(axis=0) + TINY) + _FLOOR)

    @lru_cache(8)
    def filters(gone: tuple[bool, ...]) -> Array:
        return fit_filters(known[np.array(gone)], known[~np.array(gone)], _TAPS, weights, _LOADING)

    def work(x: Array, start: int) -> Array:
        if not (frames := missing(start, x.shape[1])).any():
            return x
        spectra = stft.forward(x, padded=True)
        guessed = spectra.copy()
        for gone in np.unique(frames, axis=1).T:
            if gone.any() and not gone.all():
                when = (gone == frames.T).all(axis=1)
                guessed[np.ix_(gone, when)] = filtered(spectra[~gone], _TAPS, filters(tuple(gone)))[:, when]
        share = faded(gaps, found.cell, start, start + x.shape[1])
        return np.asarray(x + share * (stft.inverse(guessed, x.shape[1]) - x) * x.any(axis=0))

    return processed(signal, work, _PIECE_SECONDS * signal.rate, 2 * stft.size), left
