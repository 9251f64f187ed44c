"""Who speaks when: clips cut into a conversation, and the turns that dry sources hold."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bsscli.arrays import Array
from bsscli.audio.rttm import Turn
from bsscli.errors import UsageError
from bsscli.simulate import checks
from bsscli.simulate.chance import Rng

_TICK = 0.01  # seconds in which a level is taken, and over which a cut fades
_RANGE_DB = 28  # below a source's loud moments lie its breath and its own recording's noise
_PAUSE = 0.3  # seconds; a shorter one does not end a turn
_TURN = (0.8, 6.0)  # seconds, as are the next two
_GAP = (0.1, 0.8)
_INTERRUPTION = (0.2, 1.5)


class Phrase(NamedTuple):
    source: int
    start: int  # in samples of the scene
    samples: Array


@dataclass(frozen=True)
class Conversation:
    shares: list[float]  # of the talking, for each source
    overlap: float  # the share of turns that begin before the last has ended

    @classmethod
    def of(cls, count: int, turns: object, shares: ArrayLike | None, overlap: float | None) -> "Conversation | None":
        if checks.flag("turns", turns):
            return cls(
                checks.for_each("shares", 1 if shares is None else shares, count, "numbers", 0.001, 1000),
                0.3 if overlap is None else checks.number("overlap", overlap, 0, 1),
            )
        if shares is not None or overlap is not None:
            raise UsageError("shares and overlap shape the turns; ask for turns too")
        return None

    def phrases(self, clips: list[Array], rate: int, length: int | None, rng: Rng) -> Iterator[Phrase]:
        """Fills `length` samples, in which everybody is heard and clips may repeat. With None, no clip repeats."""
        tick, count, shares = _tick(rate), len(clips), np.array(self.shares) / max(self.shares)
        second = rate / tick  # from here on, times are in ticks
        voices = [_Voice(clip, tick, np.inf if length else part) for clip, part in zip(clips, shares, strict=True)]
        said, free = np.zeros(count), np.zeros(count)
        total, start, end, last = length // tick if length else np.inf, 0, 0, -1
        while end < total and any(voice.left > 0 for voice in voices):
            # Whoever is furthest behind their share is likely to be next, the more so if it is somebody else.
            luck = rng.exponential(size=count) + (np.arange(count) == last)
            wait = np.where(said > 0, said / shares + luck * _TURN[1] * second, -luck)
            k = int(np.where([voice.left > 0 for voice in voices], wait, np.inf).argmin())
            room = np.inf if said.all() else (total - end) / np.count_nonzero(said == 0)
            if k != last and rng.random() < self.overlap:
                start = int(max(end - rng.uniform(*_INTERRUPTION) * second, (3 * start + end) / 4, free[k]))
            else:
                start = int(end + min(rng.uniform(*_GAP) * second, room / 5))
            samples = voices[k].say(int(min(np.exp(rng.uniform(*np.log(_TURN))) * second, room / 2)))
            yield Phrase(k, start * tick, samples)
            said[k] += len(samples) // tick
            free[k] = start + len(samples) // tick
            end, last = int(free.max()), k


class _Voice:
    """A clip that is given out phrase by phrase, until the share `part` of it is used up."""

    def __init__(self, clip: Array, tick: int, part: float) -> None:
        self.ticks = np.pad(clip, (0, -len(clip) % tick)).reshape(-1, tick)
        levels = self.ticks.var(axis=1)
        self.sounding = np.flatnonzero(_sounding(levels))
        self.calm = np.convolve(np.pad(levels, 4, "edge"), np.ones(9), "valid")  # a stop consonant is no pause
        self.at = int(self.sounding[0])
        self.left = part * (self.sounding[-1] + 1 - self.at)

    def say(self, ticks: int) -> Array:
        """About so many ticks, up to a quiet moment."""
        first, last = self.at + max(1, 2 * ticks // 3), self.at + 4 * ticks // 3 + 2
        stop = int(self.sounding[-1]) + 1 if last > self.sounding[-1] else first + int(self.calm[first:last].argmin())
        phrase, fade = self.ticks[self.at : stop].copy(), np.linspace(0, 1, self.ticks.shape[1])
        phrase[0] *= fade
        phrase[-1] *= fade[::-1]
        later = self.sounding[self.sounding >= stop]
        resume = max(stop, int(later[0]) - 10) if later.size else stop  # a word begins softly
        self.left -= resume - self.at
        self.at = resume if later.size else int(self.sounding[0])
        return phrase.ravel()


def turns_of(sources: Array, rate: int) -> list[Turn]:
    """When each of the dry sources (source, sample) sounds, in the order of time."""
    tick, turns = _tick(rate), []
    for k, source in enumerate(sources):
        levels = source[: len(source) // tick * tick].reshape(-1, tick).var(axis=1)
        if levels.any():
            times = np.flatnonzero(_sounding(levels))
            runs = np.split(times, np.flatnonzero(np.diff(times) > _PAUSE * rate / tick) + 1)
            turns += [
                Turn(f"source_{k + 1}", int(run[0]) * tick / rate, int(run[-1] + 1) * tick / rate) for run in runs
            ]
    return sorted(turns, key=lambda turn: turn.start)


def _tick(rate: int) -> int:
    return round(_TICK * rate)


def _sounding(levels: Array) -> Array:
    """Loud is the level above which half of the energy lies, but at most the 99th percentile: a click is no measure."""
    ordered = np.sort(levels[levels > 0] if levels.any() else levels)
    middle = np.searchsorted(np.cumsum(ordered, dtype=float), ordered.sum(dtype=float) / 2)
    loud: Array = levels >= ordered[min(middle, int(0.99 * (len(ordered) - 1)))] * 10 ** (-_RANGE_DB / 10)
    return loud
