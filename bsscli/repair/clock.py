"""Putting every channel on the first one's clock."""

from dataclasses import dataclass
from functools import cache
from math import ceil, floor

import numpy as np

from bsscli.arrays import Array
from bsscli.dsp.signal import Picked, Signal, View
from bsscli.kernels.compiled import kernel
from bsscli.kernels.lanes import Task, assigned
from bsscli.repair import drift
from bsscli.repair.envelope import Envelope

_TAPS, _PHASES = 64, 4096


def clocks(signal: Signal, found: Envelope) -> Array:
    """(channel, 2): the lag at the start and the drift of each channel. The channels of one recorder share them."""
    lines, leaders = np.zeros((signal.channels, 2)), [0]
    if signal.channels == 1 or signal.length < drift.MIN_SECONDS * signal.rate:
        return lines
    for channel in np.flatnonzero(~drift.in_step(signal, found)).tolist():
        pairs = [[leader, channel] for leader in leaders]
        seen = {pair[0]: drift.measure(Picked(signal, pair), found.only(pair)) for pair in pairs}
        if (locked := next((leader for leader, line in seen.items() if line == (0, 0)), None)) is not None:
            lines[channel] = lines[locked]
        elif known := [lines[leader] + line for leader, line in seen.items() if line]:
            lines[channel] = known[0]
            leaders.append(channel)
    return lines


@dataclass(frozen=True)
class Retimed(View):
    """Sample t of a channel is taken from lag + (1 + drift) t, by windowed-sinc interpolation."""

    lines: Array  # (channel, 2), as `clocks` gives them

    def read(self, start: int, stop: int) -> Array:
        x = self.signal.read(start, stop).copy()
        for lag, slope in {(lag, slope) for lag, slope in self.lines if slope and start < stop}:
            first, last = floor(lag + (1 + slope) * start) - _TAPS, ceil(lag + (1 + slope) * stop) + _TAPS
            low, high = min(max(first, 0), self.length - 1), max(min(last, self.length), 1)
            source = self.signal.read(low, high)
            for row in np.flatnonzero((self.lines == (lag, slope)).all(axis=1)):
                _interpolate(source[row].astype(float), _sincs(), lag, slope, start, low, x[row])
        return x


@cache
def _sincs() -> Array:
    """(phase, tap), each row summing to 1 so that an offset passes unchanged."""
    t = np.arange(_TAPS) - (_TAPS // 2 - 1) - np.arange(_PHASES)[:, None] / _PHASES
    taps = np.sinc(t) * np.i0(7 * np.sqrt(1 - (2 * t / _TAPS) ** 2))
    return np.asarray(taps / taps.sum(axis=1, keepdims=True))


@kernel("s, phase tap, t", over="t")
def _interpolate(
    source: Array, sincs: Array, lag: float, slope: float, start: int, low: int, out: Array, task: Task
) -> None:
    """`source` begins at sample `low` and `out` at `start`. Past its ends, `source` holds its last value."""
    for t in assigned(task):
        whole, phase = divmod(round((lag + slope * (start + t)) * _PHASES), _PHASES)
        at, taps, total = start + t + whole - low - (_TAPS // 2 - 1), sincs[phase], 0.0
        if 0 <= at <= len(source) - _TAPS:
            near = source[at : at + _TAPS]
            for tap in range(_TAPS):
                total += taps[tap] * near[tap]
        else:
            for tap in range(_TAPS):
                total += taps[tap] * source[min(max(at + tap, 0), len(source) - 1)]
        out[t] = total
