"""When each separated track sounds."""

import numpy as np

from bsscli.arrays import TINY, Array

TICK = 0.02  # seconds
_RANGE = 10**-2.4  # of a track's loud level: below this lie its decay and the leak of others
_SHARE = 10**-1.4  # of the recording's power at its microphone: below this a track holds only leak
_PAUSE = 0.4  # seconds that do not end a turn
_SHORTEST = 0.1  # seconds of sound in a turn

Span = tuple[float, float]  # start and end in seconds


class Levels:
    """Takes tracks block by block, and keeps their power in each tick."""

    def __init__(self, rate: int) -> None:
        self._rate, self._tick = rate, round(TICK * rate)
        self._powers: list[Array] = []
        self._rest: Array | None = None

    def add(self, mixture: Array, sources: Array) -> None:
        """The next block of each source, and of the recording at that source's microphone; both (source, sample)."""
        both = np.vstack([sources, mixture])
        both = both if self._rest is None else np.hstack([self._rest, both])
        whole = both.shape[1] // self._tick * self._tick
        ticks, self._rest = both[:, :whole].reshape(len(both), -1, self._tick), both[:, whole:].copy()
        self._powers.append(np.vecdot(ticks, ticks))

    def spans(self) -> list[list[Span]]:
        """Each source's turns."""
        seconds = self._tick / self._rate
        own, mixed = np.split(np.hstack(self._powers), 2)
        return [
            [(round(a * seconds, 3), round(b * seconds, 3)) for a, b in _turns(*pair)]
            for pair in zip(own, mixed, strict=True)
        ]


def _turns(own: Array, mixed: Array) -> list[tuple[int, int]]:
    loud = own @ own / (own.sum() + TINY)  # the level at which a track has its energy, however rarely it sounds
    (ticks,) = np.nonzero((own > _RANGE * loud) & (own > _SHARE * mixed))
    runs = np.split(ticks, 1 + np.flatnonzero(np.diff(ticks) > _PAUSE / TICK))
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run) >= _SHORTEST / TICK]
