"""Where sources and microphones are at each moment."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bsscli.arrays import TINY, Array
from bsscli.errors import UsageError
from bsscli.simulate import checks, layout
from bsscli.simulate.chance import Chance, Rng

_HEAD, _HAND = (0.05, 0.5), (0.1, 1.2)  # Hz, at which they wander
_FOREARM = 0.3  # metres; a hand that moves also turns, about the elbow
_FASTEST = 30  # metres a second
_CHANGE = 1.0  # seconds of silence in which a source changes its seat
_FADE = 0.02  # seconds


@dataclass(frozen=True)
class _Wander:
    """A smooth drift about 0 that never goes further than `reach`, and less up and down than sideways."""

    reach: float
    hertz: Array  # (axis, sinusoid)
    phases: Array

    @classmethod
    def drawn(cls, reach: float, band: tuple[float, float], rng: Rng) -> "_Wander":
        return cls(reach, band[0] * (band[1] / band[0]) ** rng.random((3, 8)), rng.uniform(0, 2 * np.pi, (3, 8)))

    def at(self, seconds: Array) -> Array:
        """(moment, axis)"""
        free = np.sin(2 * np.pi * seconds[:, None, None] * self.hertz + self.phases).sum(axis=2) * [0.3, 0.3, 0.1]
        far = np.linalg.norm(free, axis=1, keepdims=True)
        offsets: Array = free * (self.reach * np.tanh(far) / (far + TINY))
        return offsets


@dataclass(frozen=True)
class Motion:
    mics: Array  # (channel, 3), at rest
    routes: list[Array]  # for each source, rows of a time and the place then; it goes straight from one to the next
    heads: list[_Wander]
    hand: _Wander
    reseats: list[list[float]]
    settings: dict[str, Any]  # for scene.json

    @classmethod
    def of(
        cls,
        size: Array,
        places: Array,
        mics: Array,
        sources: int,
        seconds: float,
        chance: Chance,
        sway: ArrayLike | None = None,
        handheld: float | None = None,
        walks: Any = None,
        reseats: Any = None,
    ) -> "Motion":
        """The places after those of the `sources` stand still."""
        sways = checks.for_each("sway values", 0 if sway is None else sway, sources, "metres", 0, 1)
        handheld = checks.optional("handheld", handheld, 0, 1) or 0.0
        walks = _moves("a walk", walks, "SOURCE,X,Y,Z[,START,END]", [0.0, seconds], sources, seconds)
        reseats = _moves("a change of seat", reseats, "SOURCE,X,Y,Z[,TIME]", [seconds / 2], sources, seconds)
        for number, *_, start, end in walks:
            checks.number(f"the end of source {number}'s walk", end, start + _FADE, checks.DAY)
        jumps = [[*move[:4], *[move[4] + _CHANGE / 2] * 2] for move in reseats]  # in the midst of the silence
        legs = sorted(walks + jumps, key=lambda leg: leg[4])
        routes = [_route(k, place, [leg for leg in legs if leg[0] == k + 1]) for k, place in enumerate(places)]
        reaches = sways + [0.0] * (len(places) - sources)
        held = handheld * (1 + layout.distances(mics, mics.mean(axis=0, keepdims=True)).max() / _FOREARM)
        if held:
            layout.check_room_to_move("the array", mics, held, size)
        for k, (route, reach) in enumerate(zip(routes, reaches, strict=True)):
            layout.check_room_to_move(f"source {k + 1}", route[:, 1:], reach, size)
            for start, end in pairwise(route):
                name, jump = f"source {k + 1}" if k < sources else "the noise", start[0] == end[0]
                layout.check_passes(name, (end if jump else start)[1:], end[1:], reach + held, mics)
        heads = [_Wander.drawn(reach, _HEAD, chance.rng(f"sway {k}")) for k, reach in enumerate(reaches)]
        settings = {"sway": any(sways) and sways, "handheld": handheld, "walks": walks, "reseats": reseats}
        hand = _Wander.drawn(handheld, _HAND, chance.rng("hand"))
        return cls(mics, routes, heads, hand, reseats, {name: value for name, value in settings.items() if value})

    def moves(self, source: int) -> bool:
        """Whether its responses change."""
        return bool(self.hand.reach or self.heads[source].reach or np.ptp(self.routes[source][:, 1:], axis=0).any())

    def source_at(self, source: int, seconds: Array) -> Array:
        """(moment, 3)"""
        times, *axes = self.routes[source].T
        places: Array = np.stack([np.interp(seconds, times, axis) for axis in axes], axis=1)
        places += self.heads[source].at(seconds)
        return places

    def mics_at(self, seconds: Array) -> Array:
        """(moment, channel, 3)"""
        shift, centre = self.hand.at(seconds), self.mics.mean(axis=0)
        x, y, z = (self.mics - centre).T
        turned = (x + 1j * y) * np.exp(1j * shift[:, :1] / _FOREARM)
        places: Array = np.stack([turned.real, turned.imag, np.broadcast_to(z, turned.shape)], axis=2)
        places += (centre + shift)[:, None]
        return places

    def hush(self, sources: Array, rate: int) -> None:
        """Silence the dry sources (source, sample) while they change seats."""
        for number, *_, time in self.reseats:
            first = max(0, round((time - _FADE) * rate))
            part = sources[int(number) - 1, first : round((time + _CHANGE + _FADE) * rate)]
            seconds = (first + np.arange(len(part))) / rate
            part *= np.clip(np.maximum(time - seconds, seconds - time - _CHANGE) / _FADE, 0, 1)


def _moves(name: str, given: Any, form: str, times: list[float], sources: int, seconds: float) -> list[list[float]]:
    """Rows of a source's number, a place and times, which are `times` where they are left out."""
    if not isinstance(given, list | tuple | np.ndarray | None):
        raise UsageError(f"{name} must be {form}, in a list, not {given!r}")
    moves = []
    for row in [] if given is None else given:
        move = checks.numbers(name, row, (None,), form).tolist()
        if len(move) not in (4, 4 + len(times)):
            raise UsageError(f"{name} must be {form}, not {len(move)} numbers")
        move = [checks.whole(f"the source of {name}", move[0], 1, sources), *move[1:4], *(move[4:] or times)]
        checks.number(f"the start of {name}", move[4], 0, seconds)
        moves.append(move)
    return moves


def _route(source: int, place: Array, legs: list[list[float]]) -> Array:
    rows = [[0.0, *place], [0.0, *place]]
    for _, *goal, start, end in legs:
        if start < rows[-1][0]:
            raise UsageError(f"source {source + 1} sets off at {start:g} s, while it is still on its way")
        if end > start and np.linalg.norm(np.subtract(goal, rows[-1][1:])) > _FASTEST * (end - start):
            raise UsageError(f"source {source + 1} cannot get there from {start:g} s to {end:g} s; give it longer")
        rows += [[start, *rows[-1][1:]], [end, *goal]]
    return np.array(rows)
