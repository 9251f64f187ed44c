"""Stretches in which one channel has nothing while the others go on: a late track, a dead battery, a run of NaN.

To a separator such a stretch is one more source, and a perfectly clean one; it ruins the model of all the rest.
So it is filled (`fill.py`) or, where one channel is all that is left, withheld and shared out among the sources.
"""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import TINY, Array, power, shares
from bsscli.dsp.signal import Signal, View, padded
from bsscli.dsp.stft import Stft
from bsscli.repair.envelope import Envelope

_FEWEST_CELLS = 32
_CLOSE = np.log(6)  # how far a channel may fall below its usual level against the others, and still hear it all
_LONG_SECONDS = 0.5
_BY_CHANCE = 2.2  # standard deviations by which the edges of dropouts may be quieter than other moments
_STRETCHES, _STRETCH_SECONDS, _FRAME_SECONDS = 8, 2, 0.25  # from which the response between two channels is taken
_LOW_HZ, _TOP_HZ, _BAND_HZ = 150, 4000, 400  # where it is looked at, and the width over which it is made flat
_REFLECTIONS_SECONDS = 0.002, 0.05
_CAUSAL = 6  # the energy of a room's response after its peak, over that before; two microphones give up to 4


def find(signal: Signal, found: Envelope) -> Array:
    """(channel, cell): where a channel is flat although it otherwise hears whatever the others hear.

    A gated close microphone, a hard-panned source or a caller is also flat at times, but for lack of its own sound.
    """
    amplitudes = found.amplitudes
    gaps = (amplitudes == 0) & amplitudes.any(axis=0)
    for c in np.flatnonzero(gaps.any(axis=1)).tolist():
        others = np.delete(amplitudes, c, axis=0).max(axis=0)
        both = (amplitudes[c] > 0) & (others > 0)
        if both.sum() < _FEWEST_CELLS:
            gaps[c] = False
            continue
        low, usual = np.quantile(np.log(amplitudes[c, both]) - np.log(others[both]), [0.05, 0.5])
        # A short run counts only where the channel should have been far above its rounding step.
        missed = others / 10 * np.exp(min(usual, 0)) > amplitudes[c, both].min()
        runs = np.cumsum(~gaps[c])
        real = (np.bincount(runs, gaps[c] & missed) > 0) | (
            np.bincount(runs) * found.cell > _LONG_SECONDS * signal.rate
        )
        gaps[c] &= real[runs] & (usual - low < _CLOSE)
        if gaps[c].any() and (_in_pauses(amplitudes[c]) or _feeds_the_others(signal, found, c)):
            gaps[c] = False
    return np.asarray(gaps)


def _in_pauses(amplitudes: Array) -> bool:
    """Whether a channel is quiet around its silences. A fault strikes at any moment, so its edges rank anywhere."""
    edges = np.flatnonzero(np.diff(amplitudes == 0))
    beside = amplitudes.take(np.where(amplitudes[edges] > 0, edges - 1, edges + 2), mode="clip")  # the first whole cell
    live = np.sort(amplitudes[amplitudes > 0])
    ranks = np.searchsorted(live, beside) / len(live)
    return bool(ranks.mean() < 1 / 4 and (1 / 2 - ranks.mean()) * np.sqrt(12 * len(ranks)) > _BY_CHANCE)


def _feeds_the_others(signal: Signal, found: Envelope, channel: int) -> bool:
    """Whether the others hear this channel through a room, as from a loudspeaker: all reflections follow the peak."""
    stft, span = Stft.lasting(_FRAME_SECONDS, signal.rate, 2), _STRETCH_SECONDS * signal.rate
    starts = found.only([channel]).loudest(min(_STRETCHES, -(-signal.length // span)), span)
    spectra = stft.forward(np.hstack([padded(signal, at, at + span) for at in starts]))
    own, others = spectra[channel], np.delete(spectra, channel, axis=0)
    weights = 1 / (power(others) + power(others).mean(axis=1, keepdims=True) + TINY)
    responses = (weights * others * own.conj()).sum(axis=1) / ((weights * power(own)).sum(axis=1) + TINY)
    hertz = stft.hertz(signal.rate)[: stft.bins]
    band = (hertz > _LOW_HZ) * np.cos(np.pi / 2 * np.minimum(hertz / _TOP_HZ, 1))
    near, far = (max(round(seconds * signal.rate), 1) for seconds in _REFLECTIONS_SECONDS)
    after = before = 0.0
    for response in responses:
        level = np.convolve(np.abs(response), np.ones(round(_BAND_HZ * _FRAME_SECONDS)), "same")
        energies = np.fft.irfft(response * band / (level + TINY)) ** 2
        energies = np.roll(energies, -energies.argmax())
        after, before = after + energies[near:far].sum(), before + energies[-far:-near].sum()
    return bool(after > _CAUSAL * before)


def too_patchy(gaps: Array) -> list[int]:
    """The channels that the rest do better without. The more there are, the less one is worth; the first stays."""
    shares, patchy = gaps.mean(axis=1), list[int]()
    for c in np.argsort(-shares, kind="stable").tolist():
        if c and shares[c] * (len(gaps) - len(patchy) - 2) > 0.4 and shares[c] > 2 * shares[0]:
            patchy.append(c)
    return patchy


@dataclass(frozen=True)
class Withholding(View):
    """Fades every channel out around the gaps."""

    gaps: Array  # (channel, cell)
    cell: int

    def read(self, start: int, stop: int) -> Array:
        return np.asarray(self.signal.read(start, stop) * (1 - faded(self.gaps, self.cell, start, stop).max(axis=0)))

    def shared_out(self, powers: Array, at: Array, start: int, stop: int) -> Array:
        """What `read` leaves out, (source, at, sample), by each source's usual `powers` (source, channel).

        At a missing channel, a source has its share of the first that goes on, at its own usual level.
        """
        x, missing = self.signal.read(start, stop), faded(self.gaps, self.cell, start, stop)
        stand_in, parts = missing.argmin(axis=0), shares(powers)
        borrowed = (parts / np.sqrt(powers + TINY))[:, stand_in] * x[stand_in, np.arange(stop - start)]
        own = parts[:, at, None] * (x * (missing.max(axis=0) - missing))[at]
        return np.asarray(own + np.sqrt(powers[:, at, None]) * borrowed[:, None] * missing[at], np.float32)


def faded(gaps: Array, cell: int, start: int, stop: int) -> Array:
    """(channel, sample): 1 in a gap and in the cell on either side, then falling to 0 over one more cell."""
    first, last = start // cell, stop // cell + 2
    near = np.pad(gaps, [(0, 0), (2, 3)])[:, first : last + 3]
    edges = near[:, :-3] | near[:, 1:-2] | near[:, 2:-1] | near[:, 3:]
    missing = np.zeros((len(gaps), stop - start), np.float32)
    for c in np.flatnonzero(edges.any(axis=1)):
        missing[c] = np.interp(np.arange(start, stop) / cell, np.arange(first, last), edges[c])
    return missing
