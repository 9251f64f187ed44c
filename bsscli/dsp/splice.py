"""Choosing whole seconds of a recording, and joining them into a clip."""

import numpy as np

from bsscli.arrays import Array
from bsscli.dsp.signal import Signal

_BLEND = 0.05  # seconds at the start of a piece
_SNIPPET = 3  # seconds in a row, where nothing else decides
_SILENT = 1e-4  # of the loudest second's power


def snippets(levels: Array, among: Array, count: int) -> Array:
    """Up to `count` of the seconds `among`, spread evenly over those that are not silent."""
    among = np.compress(levels[among] >= _SILENT * levels[among].max(initial=0), among)
    if len(among) <= count:
        return among
    runs, at = -(-count // _SNIPPET), np.arange(count)
    skipped = (len(among) - count) * (2 * (at // _SNIPPET) + 1) // (2 * runs)  # each run in the middle of its part
    return np.take(among, at + skipped)


def gather(signal: Signal, seconds: Array) -> Array:
    """These seconds as one clip (channel, sample). At each cut, what would have come next fades into the new piece."""
    rate, blend = signal.rate, int(_BLEND * signal.rate)
    clip = np.empty((signal.channels, len(seconds) * rate), np.float32)
    at, sequel = 0, clip[:, :0]
    for run in np.split(seconds, 1 + np.flatnonzero(np.diff(seconds) != 1)):
        start, length = int(run[0]) * rate, len(run) * rate
        piece = signal.read(start, min(start + length + blend, signal.length))
        clip[:, at : at + length] = piece[:, :length]
        fade_from(sequel, clip[:, at:])
        at, sequel = at + length, piece[:, length:]
    return clip


def fade_from(before: Array, after: Array) -> None:
    """Make `after` start as `before` does, and cross over within the length of that. The two gains sum to one."""
    length = before.shape[-1]
    falling = np.cos(np.pi / 2 * (np.arange(length, dtype=np.float32) + 0.5) / max(length, 1)) ** 2
    after[..., :length] += falling * (before - after[..., :length])
