"""Samples that are not sound: NaN, infinities, and spikes far above everything else."""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import Array
from bsscli.dsp.signal import Signal, View, pieces
from bsscli.repair.envelope import Envelope, envelope_of, kept_up

_SPIKE, _SPIKE_SAMPLES = 20, 4  # times the sustained peak, for no more than so many samples in a cell
_GARBAGE = 1e7  # times the sustained peak: more than any converter spans, however long it lasts
_FULL_SCALE = 2.0**32
_BRIDGE = 8  # a gap shorter than this many samples is bridged


@dataclass(frozen=True)
class Patched(View):
    """Faulty samples are bridged by a line where they are few, and become the channel's resting value otherwise."""

    centres: Array  # (channel, 1)
    ceiling: float  # the largest sound distance from there

    def faulty(self, x: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return np.asarray(~(np.abs(x / 2 - self.centres / 2) <= self.ceiling / 2))

    def read(self, start: int, stop: int) -> Array:
        first = max(start - 2 * _BRIDGE, 0)
        x = self.signal.read(first, min(stop + 2 * _BRIDGE, self.length))
        if (faulty := self.faulty(x)).any():
            x = x.copy()
            for c in np.flatnonzero(faulty.any(axis=1)):
                _patch(x[c], faulty[c], self.centres[c, 0])
        return x[:, start - first : stop - first]


def _patch(row: Array, bad: Array, centre: float) -> None:
    at = np.flatnonzero(bad)
    for step in range(1, _BRIDGE):  # what lies between close faults is no sound either
        bad[at[:-1][(step < np.diff(at)) & (np.diff(at) <= _BRIDGE)] + step] = True
    at = np.flatnonzero(bad)
    row[at] = centre
    before = np.maximum.accumulate(np.where(np.diff(at, prepend=-2) > 1, at - 1, -1))
    after = np.minimum.accumulate(np.where(np.diff(at, append=len(row) + 1) > 1, at + 1, len(row))[::-1])[::-1]
    short = (after - before <= _BRIDGE) & (before >= 0) & (after < len(row))
    at, before, after = at[short], before[short], after[short]
    share = (at - before) / (after - before)
    row[at] = (1 - share) * row[before] + share * row[after]


def mend(signal: Signal) -> tuple[Signal, Envelope, Array, Array]:
    """The signal without faults, its envelope, and how many samples of each channel were not finite and were spikes."""
    found, none = envelope_of(signal), np.zeros(signal.channels, int)
    finite, level = np.isfinite(found.lows) & np.isfinite(found.highs), _level(found)
    with np.errstate(over="ignore", invalid="ignore"):
        if finite.all() and not (found.highs.max(axis=1) - found.lows.min(axis=1) > _SPIKE * level).any():
            return signal, found, none, none
    centres = np.array([[_median(means[ok])] for means, ok in zip(found.means, finite, strict=True)])
    largest, mended, broken = float(np.finfo(float).max), signal, none
    if not finite.all():
        broken = _count(mended := Patched(signal, centres, largest))
        found = envelope_of(mended)
        level = _level(found)
    reach = np.maximum(found.highs / 2 - centres / 2, centres / 2 - found.lows / 2)
    for times, most in (_SPIKE, _SPIKE_SAMPLES), (_GARBAGE, found.cell):
        if level and (cells := np.count_nonzero(reach > times * level / 2)):
            spikes = _count(patched := Patched(signal, centres, times * level)) - broken
            if spikes.sum() <= most * cells:
                patched = Patched(signal, centres, _SPIKE * level)
                return patched, envelope_of(patched), broken, spikes
    return mended, found, broken, none


def _level(found: Envelope) -> float:
    """The sustained swing of the loudest channel. Bytes that were never samples swing above any full scale."""
    amplitudes = found.amplitudes
    if amplitudes.max() > _FULL_SCALE:
        loud = float(np.quantile(amplitudes.max(axis=0)[amplitudes.any(axis=0)], 0.9, method="lower"))
        return float(kept_up(np.where(amplitudes > max(_GARBAGE * loud, _FULL_SCALE), 0, amplitudes)).max())
    return float(found.sustained.max())


def _median(values: Array) -> float:
    return float(np.sort(values)[len(values) // 2]) if len(values) else 0


def _count(patched: Patched) -> Array:
    return np.sum([patched.faulty(x).sum(axis=1) for x in pieces(patched.signal)], axis=0)  # type: ignore[no-any-return]
