"""Signals made of other signals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from tempfile import SpooledTemporaryFile

import numpy as np

from bsscli.arrays import Array
from bsscli.audio.pcm import Pcm
from bsscli.dsp.signal import Signal, View

_IN_MEMORY = 1 << 25  # bytes


@dataclass(frozen=True)
class Stacked(View):
    """The channels of `signal`, then those of `others`."""

    others: Sequence[Signal]

    @property
    def channels(self) -> int:
        return self.signal.channels + sum(other.channels for other in self.others)

    def read(self, start: int, stop: int) -> Array:
        return np.concatenate([part.read(start, stop) for part in (self.signal, *self.others)])


@dataclass(frozen=True)
class Joined(View):
    """`signal`, and after it each of `others`."""

    others: Sequence[Signal]

    @property
    def length(self) -> int:
        return self.signal.length + sum(other.length for other in self.others)

    def read(self, start: int, stop: int) -> Array:
        parts = [self.signal, *self.others]
        places = zip(parts, accumulate((part.length for part in parts), initial=0), strict=False)
        spans = [(part, max(start - at, 0), min(stop - at, part.length)) for part, at in places]
        return np.hstack([self.signal.read(0, 0), *(part.read(a, b) for part, a, b in spans if a < b)])


def processed(signal: Signal, work: Callable[[Array, int], Array], most: int, margin: int) -> Signal:
    """`work(x, start)` on equal pieces of up to `most` samples with margins. A large result goes to a file."""
    spool = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
    for start, stop in pairwise(np.linspace(0, signal.length, 1 - (-signal.length // most)).astype(int).tolist()):
        first = max(start - margin, 0)
        x = work(signal.read(first, min(stop + margin, signal.length)), first)
        spool.write(x[:, start - first : stop - first].astype(np.float32, copy=False).T.tobytes())
    return Pcm(spool, 0, signal.rate, signal.channels, signal.length, 4, 4, True, "=")
