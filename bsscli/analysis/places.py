"""A first pass over a long recording: from which seats it holds sound, and when."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bsscli import limits
from bsscli.analysis.onsets import Onsets, balance, locate, narrowed
from bsscli.arrays import Array
from bsscli.dsp.signal import Signal

_CHUNK = 15  # seconds that are read at once
_PROBES = 24  # half seconds from which the channels are balanced
_LEAST_EVIDENCE = 3.0  # in a second that a seat leads: about one clear onset
_LEAST_SHARE = 0.75  # of all the evidence in that second
_LEAST_LED = 3  # seconds; a cough or a door is no seat
_OTHERS, _UNWANTED = 2, 10  # how much more than a seat's own sound these count against a second
_CONTEXT = (0.4, 1, 0.4)  # a second counts with its neighbours: echo spills over, and runs need fewer cuts
_MOST_SEATS = 2 * limits.MAX_SOURCES


@dataclass(frozen=True)
class Places:
    """A few numbers for each whole second of the recording."""

    heard: Array  # (seat, second): the evidence that sound came from the seat
    total: Array  # (second,): the evidence for all directions, seats or not
    levels: Array  # (second,): mean power

    @cached_property
    def leads(self) -> Array:
        return _leading(self.heard, self.total)


def _leading(heard: Array, total: Array) -> Array:
    """Whether each seat has each second nearly to itself, (seat, second)."""
    leads: Array = heard > np.maximum(_LEAST_SHARE * total, _LEAST_EVIDENCE)
    return leads


def survey(signal: Signal, progress: Callable[[float], None]) -> Places:
    """Directions are carried from chunk to chunk, and a new one joins them when it explains what they do not."""
    rate, seconds = signal.rate, signal.length // signal.rate
    samples = np.linspace(0, signal.length - rate // 2, _PROBES).astype(int)
    gains = balance(np.hstack([narrowed(signal.read(at, at + rate // 2), rate)[0] for at in samples]))
    (total, levels), heard, known = np.zeros((2, seconds)), np.zeros((0, seconds), np.float32), None
    for span in np.array_split(np.arange(seconds), -(-seconds // _CHUNK)):
        x = signal.read(int(span[0]) * rate, int(span[-1] + 1) * rate)
        levels[span] = np.square(x).reshape(len(x), -1, rate).mean(axis=(0, 2))
        onsets = Onsets.of(*narrowed(x * gains, rate))
        known, evidence = locate(onsets, known)
        lead = np.maximum(evidence - _runner_up(evidence), 0)
        here = lead @ (onsets.seconds.astype(int)[:, None] == np.arange(len(span)))
        total[span] = here.sum(axis=0)
        kept = (np.arange(len(known)) < len(heard)) | _leading(here, total[span]).any(axis=1)
        if kept.sum() > len(heard):
            heard = np.pad(heard, [(0, kept.sum() - len(heard)), (0, 0)])
        known, heard[:, span] = known[kept], here[kept]
        if len(heard) > _MOST_SEATS:
            busiest = np.argsort(-_leading(heard, total).sum(axis=1))[:_MOST_SEATS]
            known, heard = known[busiest], heard[busiest]
        progress((span[-1] + 1) / seconds)
    return Places(heard[_leading(heard, total).sum(axis=1) >= _LEAST_LED], total, levels)


def _runner_up(evidence: Array) -> Array:
    """For each onset, the evidence of the second best direction, or of none."""
    return np.sort(np.pad(evidence, [(2, 0), (0, 0)]), axis=0)[-2]  # type: ignore[no-any-return]


def exemplars(places: Places, seat: int, count: int, unwanted: Array) -> Array:
    """The seconds in which `seat` is best heard alone. `unwanted` (second,) counts against them still more."""
    own = places.heard[seat]
    purity = np.sqrt(own) - _OTHERS * np.sqrt(np.maximum(places.total - own, 0)) - _UNWANTED * unwanted
    in_context = np.convolve(purity, _CONTEXT, "same")
    return np.sort(np.argsort(-in_context, kind="stable")[:count])
