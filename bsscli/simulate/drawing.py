"""Scenes drawn at random. A draw only chooses the settings of `room` or `mix`, so its scene.json makes it again."""

import os
from collections.abc import Callable, Sequence, Sized
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from bsscli import limits
from bsscli.arrays import Array
from bsscli.errors import InputError, UsageError
from bsscli.simulate import checks, files, seating
from bsscli.simulate.chance import Chance
from bsscli.simulate.clips import Clips
from bsscli.simulate.kinds import BACKGROUNDS, KINDS, SHAPES, Span
from bsscli.simulate.layout import distances
from bsscli.simulate.mixing import mix
from bsscli.simulate.rooms import room
from bsscli.simulate.scene import Scene

_LEVEL = -28  # dBFS, about which the sources lie
_SPACED = Span(0.4, 1.5)  # metres, the width of spaced microphones
_SLOPE = (-7, 0)  # dB an octave, of steady noise
_LEAST_SHARE = 0.2  # of the talking, beside 1 for the most
_BABBLERS = 12
_PACE = (0.15, 1.3)  # metres a second
_GEOMETRY = {"responses", "preset", "mics", "array", "centre", "at"}  # with any of these, no places are drawn
_LOGARITHMIC = {"t60", "width", "distance"}
_BOUNDS = {
    "sources": (1, limits.MAX_SOURCES),
    "channels": (1, limits.MAX_CHANNELS),
    "width": (0.001, 20),
    "distance": (0.03, 20),
    "t60": (0, limits.MAX_T60),
    "spread": (0, 25),
    "walk": (0.1, 100),
    "in_line": (0, 1),
    "arc": (0, 360),
    "sway": (0, 1),
    "handheld": (0, 1),
}
_NUMBERS = {*_BOUNDS, "snr", "hiss", "mismatch", "shadow", "overlap", "margin", "reverb"}
_OWN = {  # what each layout draws, besides the settings of its command
    "array": {"channels", "shape", "width", "distance", "in_line", "arc", "background", "walk", "reseat"},
    "close": {"channels", "width", "distance", "background"},
    "pan": {"width"},
    "matrix": set[str](),
}


def draw(kind: str, clips: Clips | str | os.PathLike[str] | Sequence[Any], seed: int = 0, **fixed: Any) -> Scene:
    """Draw a scene: its sources, microphones, room, levels, movement and noise.

    Args:
        kind: meeting, podcast, alone, together, cafe, walk, band, panned, flat or textbook.
        clips: A folder of clean clips, or a list of paths or of arrays at `rate`. Each is a different talker.
        seed: Decides all that is not fixed.
        **fixed: Any setting of `room` or `mix`; `rate` is 16000 and `duration` 10 by default. Also the numbers of
            `sources` and `channels`, the array's `shape` and `width`, the sources' `distance`, the `spread` of
            their levels and the `background`. (low, high) draws a number between these, and None leaves it out.

    Returns:
        A scene, as from `room`. In a podcast or a band, channel k is the microphone of source k.

    Raises:
        InputError: There are too few clips, or one cannot be used.
        UsageError: The options are wrong, or contradict each other.

    Example:
        >>> bsscli.draw("meeting", talkers, seed=1, channels=4, t60=(0.2, 0.4), background="steady").references.shape
        (2, 4, 160000)
    """
    make, settings = choose(kind, Clips.of(clips), seed, fixed)
    with files.opened(settings) as ready:
        return make(**ready)


def choose(kind: str, clips: Clips, seed: int, fixed: dict[str, Any]) -> tuple[Callable[..., Scene], dict[str, Any]]:
    """`room` or `mix`, and its settings. No clip is read yet."""
    layout = KINDS[checks.choice("kind of scene", kind, KINDS)].layout
    make: Callable[..., Scene] = room if layout in ("array", "close") else mix
    known = {*signature(make).parameters, "spread", *_OWN[layout]} - {"seed"}
    for name in fixed:
        checks.choice(f"setting of a {kind} scene called", name, sorted(known))
    fixed = {name: value for name, value in fixed.items() if value is not None or name not in {*_GEOMETRY, "size"}}
    dice = _Dice(KINDS[kind].odds, fixed, Chance.of(seed))
    count = _count(dice, layout, len(clips))
    picked = clips.shuffled(dice.chance.rng("clips"), count + _BABBLERS)
    duration = checks.number("duration", fixed.get("duration", 10), limits.MIN_SECONDS, checks.DAY)
    spread, margin = dice.number("spread") or 0, dice.number("margin")
    settings = {
        "sources": picked[:count],
        "rate": 16_000,
        "duration": duration,
        "levels": (_LEVEL + dice.chance.rng("levels").uniform(-spread, spread, count)).round(1).tolist(),
        "excerpts": True,
        "margin": margin and (margin if "margin" in fixed else min(margin, duration / 10)),
        "snr": dice.number("snr"),
        "seed": dice.chance.seed,
    }
    if make is mix:
        settings |= _on_a_desk(dice, layout, count)
    else:
        settings |= {name: dice.number(name) for name in ("hiss", "mismatch")} | _talk(dice, count)
        settings |= _placed(dice, layout, count, duration)
        settings |= _background(dice, picked[count:], settings)
    return make, settings | {name: value for name, value in fixed.items() if name not in _NUMBERS | _OWN[layout]}


class _Dice:
    """Draws each setting by the kind's odds, unless it is fixed."""

    def __init__(self, odds: dict[str, Any], fixed: dict[str, Any], chance: Chance) -> None:
        self.fixed, self.chance = fixed, chance
        self.odds: dict[str, Any] = (
            odds | fixed | {name: _span(name, fixed[name]) for name in fixed if name in _NUMBERS}
        )

    def pick(self, name: str) -> Any:
        odds = self.odds.get(name)
        if isinstance(odds, dict):
            weights = np.array(list(odds.values()))
            return list(odds)[self.chance.rng(f"draw {name}").choice(len(odds), p=weights / weights.sum())]
        return odds

    def number(self, name: str, rng: np.random.Generator | None = None) -> Any:
        span, rng = self.pick(name), rng or self.chance.rng(f"draw {name}")
        if not isinstance(span, Span):
            return span
        if name in ("sources", "channels"):
            return int(rng.integers(int(span.low), int(span.high) + 1))
        if span.low == span.high or rng.random() >= span.odds:
            return span.low if span.odds == 1 else None
        even = partial(seating.log_uniform, rng) if name in _LOGARITHMIC and span.low else rng.uniform
        return round(float(even(span.low, span.high)), 3)


def _span(name: str, value: Any) -> Span | None:
    if value is None and name not in ("sources", "channels", "width", "distance", "t60"):
        return None
    ends = np.atleast_1d(np.asarray(value, object)).tolist()
    ends = checks.numbers(name, ends, (None,), "a number, or a least and a most", *_BOUNDS.get(name, ())).tolist()
    if len(ends) > 2 or ends[0] > ends[-1]:
        raise UsageError(f"{name} must be a number, or a least and a most, not {value!r}")
    if name in ("sources", "channels"):
        ends = [checks.whole(name, end, 1, limits.MAX_CHANNELS) for end in ends]
    return Span(ends[0], ends[-1])


def _count(dice: _Dice, layout: str, talkers: int) -> int:
    """The number of sources. Unless it is fixed, it leaves a talker for the background where it can."""
    if layout == "close" and "channels" in dice.fixed:
        if "sources" in dice.fixed and dice.odds["sources"] != dice.odds["channels"]:
            raise UsageError("each source has its own microphone here, so sources and channels must be the same")
        dice.odds["sources"] = dice.odds["channels"]
    for name in ("responses", "at", "pan"):
        if isinstance(dice.fixed.get(name), Sized):
            dice.odds["sources"] = len(dice.fixed[name])
    odds = dice.odds["sources"]
    least = odds.low if isinstance(odds, Span) else min(odds) if isinstance(odds, dict) else odds
    if talkers < least:
        raise InputError(f"there are clips of {talkers} talkers or instruments, and this scene needs {least:g}")
    return int(max(least, min(dice.number("sources"), talkers - 1)))


def _on_a_desk(dice: _Dice, layout: str, count: int) -> dict[str, Any]:
    reverb = dice.number("reverb")
    settings = {} if reverb is None else {"reverb": reverb, "t60": dice.number("t60")}
    if dice.fixed.keys() & {"matrix", "pan"}:
        return settings
    if layout == "matrix" or dice.number("channels") not in (None, 2):
        return settings | {"channels": dice.number("channels")}
    rng = dice.chance.rng("pan")
    places = np.linspace(-1, 1, count) + rng.uniform(-0.4, 0.4, count) / count
    return settings | {"pan": rng.permutation(np.clip(places * min(dice.number("width"), 1), -1, 1)).round(3).tolist()}


def _talk(dice: _Dice, count: int) -> dict[str, Any]:
    if not checks.flag("turns", dice.pick("turns")):
        return {}
    shares = _LEAST_SHARE ** dice.chance.rng("shares").random(count)
    return {"turns": True, "shares": shares.round(2).tolist(), "overlap": dice.number("overlap")}


def _placed(dice: _Dice, layout: str, count: int, duration: float) -> dict[str, Any]:
    """The room, and who is where in it at what time."""
    settings = {name: dice.number(name) for name in ("t60", "shadow", "sway", "handheld")}
    if given := dice.fixed.keys() & _GEOMETRY:
        placing = {name: dice.fixed.get(name) or None for name in sorted(_OWN[layout] - {"background"})}
        placing |= {"walk": dice.number("walk"), "a fan": dice.fixed.get("background") == "fan" or None}
        checks.at_most_one(**{min(given): True}, **placing)
        return {name: value for name, value in settings.items() if name in dice.fixed}
    size, mics, places = _seated(dice, layout, count)
    gaps = distances(places, mics).min(axis=1)
    if settings["sway"]:  # nobody leans into a microphone or a wall
        free = np.minimum(gaps / 2, 0.9 * np.minimum(places, size - places).min(axis=1))
        settings["sway"] = np.minimum(settings["sway"], free).round(3).tolist()
    settings |= {"size": size.tolist(), "mics": mics.tolist(), "at": places.tolist(), "furnished": True}
    rng = dice.chance.rng("ways")
    goal = partial(seating.goal, rng, size, mics, places[0], places[1:], clear=0.8 * min(gaps[0], 0.5))
    if metres := dice.number("walk"):
        end = goal(min(metres, _PACE[1] * duration))
        seconds = min(duration, float(np.linalg.norm(end - places[0])) / seating.log_uniform(rng, *_PACE))
        start = round(rng.uniform(0, duration - seconds), 2)
        settings["walks"] = [[1, *end.tolist(), start, round(start + seconds + 0.01, 2)]]
    elif checks.flag("reseat", dice.pick("reseat")):
        settings["reseats"] = [[1, *goal(rng.uniform(0.8, 3)).tolist(), round(rng.uniform(0.3, 0.6) * duration, 2)]]
    return settings


def _seated(dice: _Dice, layout: str, count: int) -> tuple[Array, Array, Array]:
    """The room's size, the microphones and the sources."""
    shape = checks.choice("array shape", dice.pick("shape"), SHAPES) if layout == "array" else None
    if shape == "spaced" and "width" not in dice.fixed:
        dice.odds["width"] = _SPACED
    width, arc, rng = dice.number("width"), dice.number("arc"), dice.chance.rng("seats")
    distance, span = partial(dice.number, "distance", rng), dice.odds["distance"]
    reach = 0 if layout == "close" else span.high if arc else span.low
    size = dice.fixed.get("size")
    if size is None:
        size = seating.room_size(dice.chance.rng("size"), max(width, 2 * reach))
    size = checks.numbers("size", size, (3,), "X,Y,Z in metres", limits.MIN_ROOM_METRES, limits.MAX_ROOM_METRES)
    if shape is None:
        return size, *seating.close(rng, size, count, width, distance)
    mics = seating.array(dice.chance.rng("array"), size, shape, dice.number("channels"), width, reach)
    if arc:
        return size, mics, seating.fanned(rng, mics, count, distance, arc)
    return size, mics, seating.scattered(rng, size, mics, count, distance, dice.number("in_line") or 0)


def _background(dice: _Dice, others: list[Any], settings: dict[str, Any]) -> dict[str, Any]:
    """Babble is made of the talkers who are no source. With none left, it gives way unless it was asked for."""
    if "snr" in dice.fixed and isinstance(odds := dice.odds["background"], dict):
        dice.odds["background"] = {name: weight for name, weight in odds.items() if name != "none"}
    name, rng = checks.choice("background", dice.pick("background") or "none", BACKGROUNDS), dice.chance.rng("slope")
    if name == "white" or dice.fixed.keys() & {"noise", "steady"}:
        return {}
    if name == "none" or settings["snr"] is None:
        return {"snr": None}
    if name == "babble" and others:
        return {"noise": others}
    if dice.odds["background"] == "babble":
        raise InputError("babble needs the clip of a talker who is no source, and none is left")
    steady = {"steady": round(rng.uniform(*_SLOPE), 1)}
    if name == "fan" and "mics" in settings:
        place = seating.anywhere(rng, np.array(settings["size"]), np.array(settings["mics"]))
        return steady | {"noise_at": place.tolist()}
    return steady
