"""One pass over a recording: the extremes and the mean of every short cell. The other checks start from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bsscli.arrays import Array
from bsscli.dsp.signal import Signal, pieces

_CELL_SECONDS = 0.016
_QUIET = 0.01  # of the mean power: cells below this count alike
_FEWEST_CELLS, _MOST_CELLS = 32, 1 << 14


@dataclass(frozen=True)
class Envelope:
    """Arrays are (channel, cell), in float64."""

    cell: int  # samples in each but the last
    sizes: Array  # (cell,)
    lows: Array
    highs: Array
    means: Array

    @cached_property
    def amplitudes(self) -> Array:
        """Half of each cell's range, which no offset changes; 0 where a sample is not finite."""
        with np.errstate(invalid="ignore"):
            amplitudes = self.highs / 2 - self.lows / 2
        return np.where(np.isfinite(amplitudes), amplitudes, 0)

    @cached_property
    def sustained(self) -> Array:
        return kept_up(self.amplitudes)

    @cached_property
    def silent(self) -> Array:
        """The cells of digital silence: zeros, or `held` samples."""
        return np.asarray((self.lows == 0) & (self.highs == 0) | self.held)

    @cached_property
    def held(self) -> Array:
        """The cells in which a channel that otherwise sounds keeps a value other than 0."""
        flat = self.lows == self.highs
        return np.asarray(flat & (self.lows != 0) & (self.sizes > 1) & (self.sustained[:, None] > 0))

    @cached_property
    def offsets(self) -> Array:
        """Each channel's mean, (channel,), in which quiet cells count most: sound can carry an offset of its own.

        The cells count alike in all channels, so that a sum of channels has the sum of their offsets. Digital silence
        and the cells at its edges do not count.
        """
        near = self.silent.copy()
        near[:, 1:] |= self.silent[:, :-1]
        near[:, :-1] |= self.silent[:, 1:]
        swings = self.amplitudes / np.maximum(self.amplitudes.max(axis=1, keepdims=True), np.finfo(float).tiny)
        powers = np.square(swings).mean(axis=0)
        weights = np.where(near, 0, self.sizes) / (powers + _QUIET * powers.mean() + 1e-12)
        halves = (self.means * (weights / np.maximum(2 * weights.sum(axis=1, keepdims=True), 1))).sum(axis=1)
        # Rounding must not move the offset of a channel that is stuck.
        return np.asarray(2 * np.clip(halves, self.lows.min(axis=1) / 2, self.highs.max(axis=1) / 2))

    def only(self, rows: list[int]) -> "Envelope":
        return Envelope(self.cell, self.sizes, self.lows[rows], self.highs[rows], self.means[rows])

    def loudest(self, count: int, span: int) -> Array:
        """Starts of `count` stretches of `span` samples: the loudest in each of as many equal parts of the whole."""
        amplitudes, cells = self.amplitudes, -(-span // self.cell)
        level = (amplitudes / np.maximum(amplitudes.max(axis=1, keepdims=True), np.finfo(float).tiny)).mean(axis=0)
        total = np.concatenate([[0], np.cumsum(np.sqrt(level))])
        part = len(level) / count
        choices = (np.arange(count) * part).astype(int)[:, None] + np.arange(max(1, int(part) - cells + 1))
        best = (total[np.minimum(choices + cells, len(level))] - total[choices]).argmax(axis=1)
        return np.asarray(np.clip((choices[:, 0] + best) * self.cell, 0, max(0, self.sizes.sum() - span)))

    def loudest_in_turns(self, count: int, span: int) -> Array:
        """The same, with the channels taking turns to choose, so that one which seldom sounds is heard too."""
        starts = np.array([self.only([c]).loudest(count, span) for c in range(min(len(self.lows), count))])
        return np.asarray(starts[np.arange(count) % len(starts), np.arange(count)])


def kept_up(amplitudes: Array) -> Array:
    """The largest swing that each channel keeps up for four cells on end, (channel,). A click does not count."""
    pairs = np.minimum(amplitudes[:, 1:], amplitudes[:, :-1])
    return np.asarray(np.minimum(pairs[:, 2:], pairs[:, :-2]).max(axis=1))


def envelope_of(signal: Signal) -> Envelope:
    cell = min(round(_CELL_SECONDS * signal.rate), signal.length // _FEWEST_CELLS)
    cell = max(cell, -(-signal.length // _MOST_CELLS), 1)
    parts = []
    with np.errstate(invalid="ignore", over="ignore", under="ignore"):
        for x in pieces(signal, cell):
            whole = x.shape[1] // cell * cell
            for cells in x[:, :whole].reshape(len(x), -1, cell), x[:, None, whole:]:
                if size := cells.shape[2]:
                    parts.append((cells.min(axis=2), cells.max(axis=2), cells @ np.full(size, 1 / size, x.dtype)))
        lows, highs, means = np.concatenate(parts, axis=2, dtype=float)
    sizes = np.minimum(cell, signal.length - cell * np.arange(lows.shape[1]))
    return Envelope(cell, sizes, lows, highs, np.clip(means, lows, highs))
