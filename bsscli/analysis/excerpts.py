"""A few seconds of every source, for the methods that fit one model to all they are given."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bsscli.analysis.points import FRAME_SECONDS
from bsscli.analysis.seats import Seat
from bsscli.arrays import Array
from bsscli.dsp.signal import Signal
from bsscli.dsp.splice import snippets

_MEMORY = 500 << 20  # bytes for one fit
_SHORTEST, _LONGEST = 20, 60  # seconds of a fit: less is too little to learn a room from, and more is no better
_OTHERS = 2  # how much more than a source's own sound the others' counts against a second
_CONTEXT = (0.4, 1, 0.4)  # a second counts with its neighbours: reverberation spills over, and runs need fewer cuts


@dataclass(frozen=True)
class Sitting:
    """A period in which nobody changes seat. All times are whole seconds of the recording."""

    start: int
    stop: int
    exemplars: Array  # (talker, second)
    anchor: Array  # the exemplars, then snippets for the sources that have no seat
    excerpt: Array  # the anchor, then more snippets, to the length of a fit


def clip_seconds(signal: Signal, sources: int) -> int:
    # A spectrogram takes 16 bytes a sample. A fit holds about three for each channel and five for each source.
    bytes_per_second = 16 * signal.rate * (3 * signal.channels + 5 * sources)
    return min(max(_MEMORY // bytes_per_second, _SHORTEST), _LONGEST)


def sittings(
    signal: Signal, seats: Sequence[Seat], owners: Array, swaps: Sequence[tuple[float, int, int]], sources: int
) -> list[Sitting]:
    length, talkers = signal.length // signal.rate, np.unique(owners)
    edges = np.rint(np.arange(length + 1) / FRAME_SECONDS).astype(int)
    heard = np.array([np.add.reduceat(seat.counts(0, edges[-1]), edges[:-1]) for seat in seats]).reshape(-1, length)
    levels = np.array(
        [np.square(signal.read(at * signal.rate, at * signal.rate + signal.rate // 8)).mean() for at in range(length)]
    )
    purity = np.sqrt(heard) - _OTHERS * np.sqrt(np.maximum(heard.sum(axis=0) - heard, 0))
    purity = np.array([np.convolve(row, _CONTEXT, "same") for row in purity]).reshape(-1, length)
    taken = np.zeros((len(talkers), length), int)  # each talker's seat: the one that was last heard clearly
    for row, talker in zip(taken, talkers, strict=True):
        (mine,) = np.nonzero(owners == talker)
        (clear,) = np.nonzero((best := purity[mine].max(axis=0)) >= min(best.max() / 2, best.max()))
        row[:] = mine[
            purity[mine].argmax(axis=0)[clear[np.searchsorted((clear[1:] + clear[:-1]) / 2, np.arange(length))]]
        ]
    for at, a, b in swaps:
        taken[[a, b], round(at) :] = taken[[b, a], round(at) :]
    moves = 1 + np.flatnonzero(np.diff(taken).any(axis=0))
    seconds = max(clip_seconds(signal, max(sources, signal.channels)), 2 * len(talkers) + 4)
    count, found = max(seconds // (4 * max(len(talkers), 1)), 1), []
    for start, stop in pairwise([0, *moves.tolist(), length]):
        exemplars = np.sort(np.argsort(-purity[taken[:, start]], kind="stable")[:, :count])
        chosen = [exemplars.ravel()]
        for size in (max(seconds // 3, exemplars.size + 2), seconds):
            chosen.append(
                np.append(
                    chosen[-1],
                    snippets(levels, np.setdiff1d(np.arange(start, stop), chosen[-1]), size - len(chosen[-1])),
                )
            )
        found.append(Sitting(start, stop, exemplars, *chosen[1:]))
    return found
