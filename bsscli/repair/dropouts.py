"""Stretches in which one channel has nothing while the others go on: a late track, a dead battery, a run of NaN.

To a separator such a stretch is one more source, and a perfectly clean one; it ruins the model of all the rest.
So it is withheld from every channel, and its sound is shared out among the sources afterwards.
"""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import Array
from bsscli.dsp.signal import View
from bsscli.repair.envelope import Envelope

_FEWEST_CELLS = 32
_CLOSE = np.log(6)  # how far a channel may fall below its usual level against the others, and still hear it all
_LONG_SECONDS = 0.5


def find(found: Envelope, rate: int) -> Array:
    """(channel, cell): where a channel is flat although it otherwise hears whatever the others hear.

    A gated close microphone or a hard-panned source is also flat at times, but for lack of its own sound.
    """
    amplitudes = found.amplitudes
    gaps = (amplitudes == 0) & amplitudes.any(axis=0)
    for c in np.flatnonzero(gaps.any(axis=1)):
        others = np.delete(amplitudes, c, axis=0).max(axis=0)
        both = (amplitudes[c] > 0) & (others > 0)
        if both.sum() < _FEWEST_CELLS:
            gaps[c] = False
            continue
        low, usual = np.quantile(np.log(amplitudes[c, both]) - np.log(others[both]), [0.05, 0.5])
        # A short run counts only where the channel should have been far above its rounding step.
        missed = others / 10 * np.exp(min(usual, 0)) > amplitudes[c, both].min()
        runs = np.cumsum(~gaps[c])
        real = (np.bincount(runs, gaps[c] & missed) > 0) | (np.bincount(runs) * found.cell > _LONG_SECONDS * rate)
        gaps[c] &= real[runs] & (usual - low < _CLOSE)
    return np.asarray(gaps)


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
    levels: Array  # (channel,): RMS, up to a common factor

    def read(self, start: int, stop: int) -> Array:
        return np.asarray(self.signal.read(start, stop) * (1 - self._missing(start, stop).max(axis=0)))

    def withheld(self, start: int, stop: int) -> Array:
        """What `read` leaves out. The first channel that goes on stands in for a missing one."""
        x, missing = self.signal.read(start, stop), self._missing(start, stop)
        stand_in = missing.argmin(axis=0)
        borrowed = np.outer(self.levels, x[stand_in, np.arange(stop - start)] / self.levels[stand_in])
        return np.asarray(x * (missing.max(axis=0) - missing) + borrowed * missing, np.float32)

    def _missing(self, start: int, stop: int) -> Array:
        """(channel, sample): 1 in a gap and in the cell on either side, then falling to 0 over one more cell."""
        first, last = start // self.cell, stop // self.cell + 2
        near = np.pad(self.gaps, [(0, 0), (2, 3)])[:, first : last + 3]
        edges = near[:, :-3] | near[:, 1:-2] | near[:, 2:-1] | near[:, 3:]
        missing = np.zeros((self.channels, stop - start), np.float32)
        for c in np.flatnonzero(edges.any(axis=1)):
            missing[c] = np.interp(np.arange(start, stop) / self.cell, np.arange(first, last), edges[c])
        return missing
