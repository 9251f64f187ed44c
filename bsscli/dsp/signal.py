"""A recording that is read piece by piece, so that memory does not grow with its length, and views of one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bsscli.arrays import Array

_PIECE = 1 << 17  # samples over all channels; they stay in the cache


class Signal(Protocol):
    @property
    def rate(self) -> int: ...

    @property
    def channels(self) -> int: ...

    @property
    def length(self) -> int: ...

    def read(self, start: int, stop: int) -> Array:
        """Samples as floats, (channel, stop - start), for 0 <= start <= stop <= length. Do not write to them."""


@dataclass(frozen=True)
class InMemory:
    """An array (channel, sample) as a signal."""

    samples: Array
    rate: int

    @property
    def channels(self) -> int:
        return len(self.samples)

    @property
    def length(self) -> int:
        return int(self.samples.shape[1])

    def read(self, start: int, stop: int) -> Array:
        return self.samples[:, start:stop]


@dataclass(frozen=True)
class View:
    """Has the rate and the shape of `signal` unless a subclass says otherwise."""

    signal: Signal

    @property
    def rate(self) -> int:
        return self.signal.rate

    @property
    def channels(self) -> int:
        return self.signal.channels

    @property
    def length(self) -> int:
        return self.signal.length


@dataclass(frozen=True)
class Picked(View):
    """Some channels, in the order given."""

    rows: Sequence[int]

    @property
    def channels(self) -> int:
        return len(self.rows)

    def read(self, start: int, stop: int) -> Array:
        x, rows = self.signal.read(start, stop), list(self.rows)
        return x if rows == list(range(len(x))) else x[rows]


@dataclass(frozen=True)
class Window(View):
    """The samples from `start` to `stop`, with zeros where the signal has none."""

    start: int
    stop: int

    @property
    def length(self) -> int:
        return self.stop - self.start

    def read(self, start: int, stop: int) -> Array:
        return padded(self.signal, self.start + start, self.start + stop)


def padded(signal: Signal, start: int, stop: int) -> Array:
    """`signal.read` for any start <= stop, with zeros before the beginning and after the end."""
    first, last = (min(max(at, 0), signal.length) for at in (start, stop))
    x = signal.read(first, last)
    if last - first == stop - start:
        return x
    before = min(max(-start, 0), stop - start)
    return np.pad(x, [(0, 0), (before, stop - start - before - x.shape[1])])


def pieces(signal: Signal, unit: int = 1) -> Iterator[Array]:
    """The whole signal in consecutive pieces, each but the last a whole number of `unit` samples long."""
    step = unit * max(1, _PIECE // (signal.channels * unit))
    return (signal.read(at, min(at + step, signal.length)) for at in range(0, signal.length, step))
