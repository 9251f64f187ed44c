"""Putting every channel on one clock, and taking a result back to a channel's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil, floor

import numpy as np

from bsscli.arrays import Array
from bsscli.dsp.signal import Picked, Signal, View, Window
from bsscli.kernels.compiled import kernel
from bsscli.kernels.lanes import Task, assigned
from bsscli.repair.views import Joined

_TAPS, _PHASES = 64, 4096

Steps = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Clock:
    """How a recorder's samples lie on the common time axis. Once its steps are mended, t is at lag + (1 + drift) t."""

    lag: int = 0
    drift: float = 0
    steps: Steps = ()  # (sample, count), in order: so many were lost before it or, if negative, are surplus from it on

    def to_common(self, own: Signal) -> Signal:
        """At the same length. What the recorder lost is silent."""
        if self == Clock():
            return own
        mended = _spliced(own, self.steps)
        return _resampled(Window(mended, self.lag, max(mended.length, self.lag + 1)), self.drift, own.length)

    def to_own(self, common: Signal) -> Signal:
        """The way back. Samples that have no place on the common axis are silent."""
        totals = np.cumsum([0, *(count for _, count in self.steps)]).tolist()
        back = tuple((at + total, -count) for (at, count), total in zip(self.steps, totals, strict=False))
        steady = _resampled(common, 1 / (1 + self.drift) - 1, round(common.length * (1 + self.drift)))
        return Window(
            _spliced(Window(steady, -self.lag, common.length + totals[-1] - self.lag), back), 0, common.length
        )


def retimed(signal: Signal, clocks: Sequence[Clock]) -> Signal:
    """Each channel by its clock."""
    rows = {clock: [c for c, own in enumerate(clocks) if own == clock] for clock in clocks if clock != Clock()}
    parts = [(some, clock.to_common(Picked(signal, some))) for clock, some in rows.items()]
    return _Replaced(signal, parts) if parts else signal


@dataclass(frozen=True)
class _Replaced(View):
    parts: list[tuple[list[int], Signal]]  # rows, and what stands in them

    def read(self, start: int, stop: int) -> Array:
        x = self.signal.read(start, stop).copy()
        for rows, part in self.parts:
            x[rows] = part.read(start, stop)
        return x


def _spliced(signal: Signal, steps: Steps) -> Signal:
    parts, done = [], 0
    for at, count in steps:
        parts += [Window(signal, done, max(at, done)), Window(signal, -max(count, 0), 0)]
        done = max(at, done) - min(count, 0)
    return Joined(parts[0], [*parts[1:], Window(signal, done, max(signal.length, done))]) if steps else signal


def _resampled(signal: Signal, drift: float, length: int) -> Signal:
    return _Drifting(signal, drift, length) if drift else Window(signal, 0, length)


@dataclass(frozen=True)
class _Drifting(View):
    """Sample t is taken from (1 + drift) t, by windowed-sinc interpolation."""

    drift: float
    count: int

    @property
    def length(self) -> int:
        return self.count

    def read(self, start: int, stop: int) -> Array:
        first, last = floor((1 + self.drift) * start) - _TAPS, ceil((1 + self.drift) * stop) + _TAPS
        low, high = min(max(first, 0), self.signal.length - 1), max(min(last, self.signal.length), 1)
        source = self.signal.read(low, high)
        x = np.empty((self.channels, stop - start), source.dtype)
        for row, out in zip(source, x, strict=True) if start < stop else ():
            _interpolate(row.astype(float), _sincs(), self.drift, start, low, out)
        return x


@cache
def _sincs() -> Array:
    """(phase, tap), each row summing to 1 so that an offset passes unchanged."""
    t = np.arange(_TAPS) - (_TAPS // 2 - 1) - np.arange(_PHASES)[:, None] / _PHASES
    taps = np.sinc(t) * np.i0(7 * np.sqrt(1 - (2 * t / _TAPS) ** 2))
    return np.asarray(taps / taps.sum(axis=1, keepdims=True))


@kernel("s, phase tap, t", over="t")
def _interpolate(source: Array, sincs: Array, drift: float, start: int, low: int, out: Array, task: Task) -> None:
    """`source` begins at sample `low` and `out` at `start`. Past its ends, `source` holds its last value."""
    for t in assigned(task):
        whole, phase = divmod(round(drift * (start + t) * _PHASES), _PHASES)
        at, taps, total = start + t + whole - low - (_TAPS // 2 - 1), sincs[phase], 0.0
        if 0 <= at <= len(source) - _TAPS:
            near = source[at : at + _TAPS]
            for tap in range(_TAPS):
                total += taps[tap] * near[tap]
        else:
            for tap in range(_TAPS):
                total += taps[tap] * source[min(max(at + tap, 0), len(source) - 1)]
        out[t] = total
