"""Random rooms, and random places in them for microphones and sources."""

from collections.abc import Callable

import numpy as np

from bsscli.arrays import Array
from bsscli.errors import UsageError
from bsscli.simulate.chance import Rng
from bsscli.simulate.layout import clearance, distances

_SMALLEST, _LARGEST = np.array([3.2, 3, 2.4]), np.array([10, 8, 3.8])  # rooms, in metres, as are all lengths here
_WALL = 0.3  # the least from a source to a wall
_ELBOW = 0.5  # from a source to the next
_CLEAR = 0.25  # from a source to an array's nearest microphone
_TRIES = 500

Distance = Callable[[], float]


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def room_size(rng: Rng, across: float) -> Array:
    """One with space for a circle that is `across` wide."""
    size = _SMALLEST * (_LARGEST / _SMALLEST) ** (0.6 * rng.random() + 0.4 * rng.random(3))
    roomy: Array = np.maximum(size, [across + 2 * _WALL + 0.4] * 2 + [0]).round(2)
    return roomy


def array(rng: Rng, size: Array, shape: str, channels: int, width: float, reach: float) -> Array:
    """Microphones (channel, 3), turned any way, and `reach` from the walls if the room allows."""
    steps = np.arange(channels)
    if shape == "linear":
        plane: Array = np.linspace(-0.5, 0.5, channels) + 0j
    elif shape == "circular":
        plane = 0.5 * np.exp(2j * np.pi * steps / channels)
    else:
        plane = 0.5 * np.exp(2j * np.pi * (steps + rng.uniform(-0.3, 0.3, channels)) / channels)
    heights = rng.uniform(-0.1, 0.1, channels) * width * (shape == "spaced")
    offsets = _points(width * plane * np.exp(2j * np.pi * rng.random()), heights)
    return (_centre(rng, size, max(reach, width / 2) + _WALL, rng.uniform(0.75, 1.5)) + offsets).round(4)


def scattered(rng: Rng, size: Array, mics: Array, count: int, distance: Distance, in_line: float) -> Array:
    """Seats all round. With the odds `in_line`, each lies in the direction of an earlier one."""
    centre, seats, angles = mics.mean(axis=0), np.empty((0, 3)), list[float]()
    for _ in range(count):
        lined = bool(angles) and rng.random() < in_line
        for attempt in range(_TRIES):
            angle = rng.choice(angles) + rng.normal(0, 0.03) if lined and attempt < 20 else rng.uniform(0, 2 * np.pi)
            seat = _seat(rng, centre, angle, distance())
            if _is_free(seat, size, mics, seats, _ELBOW * (1 - attempt / _TRIES)):
                break
        else:
            raise UsageError("there is no place for the sources at that distance; give another, or a larger size")
        seats, angles = np.vstack([seats, seat]), [*angles, angle]
    return seats


def fanned(rng: Rng, mics: Array, count: int, distance: Distance, arc: float) -> Array:
    """Seats spread about evenly over `arc` degrees, broadside to the array."""
    (x, y, _), centre = mics[len(mics) // 2] - mics[0], mics.mean(axis=0)
    shares = np.linspace(-0.5, 0.5, count) + rng.uniform(-0.2, 0.2, count) / count
    angles = np.arctan2(y, x) + np.pi / 2 + np.radians(arc) * shares
    return np.stack([_seat(rng, centre, angle, distance()) for angle in angles])


def close(rng: Rng, size: Array, count: int, width: float, distance: Distance) -> tuple[Array, Array]:
    """Microphones and sources. These stand round a circle `width` across, each with its microphone on the inside."""
    ways = np.exp(2j * np.pi * (rng.random() + (np.arange(count) + rng.uniform(-0.17, 0.17, count)) / count))
    centre = _centre(rng, size, width / 2 + _WALL, rng.uniform(0.9, 1.4))
    places = centre + _points(ways * width / 2, rng.uniform(-0.15, 0.15, count))
    gaps, tilts = np.minimum([distance() for _ in ways], 0.35 * width), rng.uniform(-0.5, 0.1, count)
    mics = places + gaps[:, None] * _points(
        -ways * np.exp(1j * rng.uniform(-0.3, 0.3, count)) * np.cos(tilts), np.sin(tilts)
    )
    return mics.round(3), places.round(3)


def goal(rng: Rng, size: Array, mics: Array, start: Array, others: Array, metres: float, clear: float) -> Array:
    """A free place `metres` from `start`, or as near to that as can be, by a way that keeps `clear` of the array."""
    for attempt in range(_TRIES):
        end = (start + _points(metres * 0.99**attempt * np.exp(2j * np.pi * rng.random(1)), np.zeros(1))[0]).round(2)
        if _is_free(end, size, mics, others, _ELBOW * 0.99**attempt) and clearance(start, end, mics).min() > clear:
            return np.asarray(end)
    raise UsageError("there is nowhere to go in this room; give a larger size")


def anywhere(rng: Rng, size: Array, mics: Array) -> Array:
    """A place for a machine or a radio: the one of a few that is furthest from the microphones."""
    places = rng.uniform(0.03, 0.97, (4, 3)) * size
    return np.asarray(places[distances(places, mics).min(axis=1).argmax()].round(2))


def _points(plane: Array, heights: Array) -> Array:
    return np.stack([plane.real, plane.imag, heights], axis=1)


def _centre(rng: Rng, size: Array, margin: float, height: float) -> Array:
    free = np.maximum(size[:2] / 2 - margin, 0.1)
    return np.append(size[:2] / 2 + rng.uniform(-free, free), min(height, 0.6 * size[2]))


def _seat(rng: Rng, centre: Array, angle: float, metres: float) -> Array:
    """At the height of a mouth, seated or standing, but at most 45 degrees above or below the array."""
    rise = np.clip(rng.triangular(1.05, 1.2, 1.75) - centre[2], -0.7 * metres, 0.7 * metres)
    level = np.sqrt(metres**2 - rise**2)
    return np.asarray(centre + np.array([level * np.cos(angle), level * np.sin(angle), rise])).round(2)


def _is_free(place: Array, size: Array, mics: Array, others: Array, elbow: float) -> bool:
    inside = np.all((place >= _WALL) & (place <= size - _WALL))
    return bool(
        inside and distances(place[None], mics).min() >= _CLEAR and np.all(distances(place[None], others) >= elbow)
    )
