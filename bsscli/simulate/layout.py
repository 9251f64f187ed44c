"""Where microphones and sources stand in a room. Positions are (count, 3), in metres from a corner."""

import numpy as np
from numpy.typing import ArrayLike

from bsscli import limits
from bsscli.arrays import TINY, Array
from bsscli.errors import UsageError
from bsscli.simulate import checks

_CLOSEST = 0.01  # between a source and a microphone; the level grows without bound as they meet
_DECIMALS = 4  # positions that we choose are rounded, so that scene.json is easy to read and edit


def inside(what: str, given: ArrayLike, size: Array) -> Array:
    """The positions, once it is sure that all are in the room."""
    points = checks.numbers(f"the {what} positions", given, (None, 3), "X,Y,Z in metres for each")
    for number, point in enumerate(points, 1):
        if np.any((point <= 0) | (point >= size)):
            where, room = ",".join(f"{v:g}" for v in point), " x ".join(f"{v:g}" for v in size)
            raise UsageError(f"{what} {number} at {where} is not inside the room, which is {room} m from 0,0,0")
    return points


def check_apart(places: Array, mics: Array) -> None:
    for source, mic in np.argwhere(distances(places, mics) < _CLOSEST)[:1]:
        raise UsageError(f"source {source + 1} is within {_CLOSEST * 100:g} cm of microphone {mic + 1}; move one away")


def check_room_to_move(what: str, points: Array, reach: float, size: Array) -> None:
    if np.any((points <= reach) | (points >= size - reach)):
        raise UsageError(f"{what} would leave the room as it moves; keep it further from the walls")


def check_passes(what: str, start: Array, end: Array, reach: float, mics: Array) -> None:
    for mic in np.flatnonzero(clearance(start, end, mics) < reach + _CLOSEST)[:1]:
        raise UsageError(f"{what} could come within {_CLOSEST * 100:g} cm of microphone {mic + 1}; move one away")


def clearance(start: Array, end: Array, points: Array) -> Array:
    """How near the straight way from `start` to `end` comes to each of the points."""
    way = end - start
    nearest = start + np.clip((points - start) @ way / (way @ way + TINY), 0, 1)[:, None] * way
    lengths: Array = np.linalg.norm(points - nearest, axis=1)
    return lengths


def distances(a: Array, b: Array) -> Array:
    """(..., i, axis) and (..., j, axis) to (..., i, j)."""
    lengths: Array = np.linalg.norm(a[..., :, None, :] - b[..., None, :, :], axis=-1)
    return lengths


def array(text: str, centre: ArrayLike | None, size: Array) -> Array:
    """A level array from "linear:COUNT[:SPACING]", along x, or "circular:COUNT[:RADIUS]", starting towards +x."""
    shape, *rest = str(text).split(":")
    checks.choice("array shape", shape, ("linear", "circular"))
    if len(rest) not in (1, 2):
        raise UsageError(f"an array is linear:COUNT[:SPACING] or circular:COUNT[:RADIUS], not {text!r}")
    count = checks.whole("the array's count", rest[0], 1, limits.MAX_CHANNELS)
    metres = checks.number("the array's spacing or radius", [*rest, 0.05][1], 0.001, limits.MAX_ROOM_METRES)
    steps = np.arange(count)
    plane = metres * (steps - steps.mean() if shape == "linear" else np.exp(2j * np.pi * steps / count))
    if centre is None:  # off the room's planes of symmetry, where echoes would coincide
        centre = np.minimum(size * [0.47, 0.44, 0.45], [np.inf, np.inf, 1.3])
    middle = checks.numbers("centre", centre, (3,), "X,Y,Z in metres")
    return np.round(middle + np.stack([plane.real, plane.imag, 0 * steps], axis=1), _DECIMALS)


def scatter(count: int, mics: Array, size: Array, rng: np.random.Generator) -> Array:
    """Random places 1 to 2 m from the nearest microphone, or as close to that as the room allows.

    Of 16 draws, it keeps the one in which the two sources most alike differ most in their delays.
    """
    margin = np.minimum(0.4, size / 5)
    reach = np.array([2, 2, 0.3])
    low, high = (np.clip(edge, margin, size - margin) for edge in (mics.min(axis=0) - reach, mics.max(axis=0) + reach))
    candidates = np.round(rng.uniform(low, high, (64 * count + 256, 3)), 2)
    miss = np.maximum(np.abs(distances(candidates, mics).min(axis=1) - 1.5), 0.5)
    draws = candidates[np.argsort(miss, kind="stable")[: 16 * count]].reshape(16, count, 3)
    paths = distances(draws, mics)
    delays = paths - paths.mean(axis=-1, keepdims=True)
    contrast = distances(delays, delays) + np.diag(np.full(count, np.inf))
    best: Array = draws[contrast.min(axis=(1, 2)).argmax()]
    return best
