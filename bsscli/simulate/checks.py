"""Checks on a scene's settings, the same whether they come from Python, the command line or scene.json."""

import reprlib
from collections.abc import Collection

import numpy as np

from bsscli import limits
from bsscli.arrays import Array
from bsscli.errors import InputError, UsageError, suggestion

_LARGEST = 1e6
DAY = 86_400  # seconds: the longest scene


def numbers(
    name: str, value: object, shape: tuple[int | None, ...], form: str, low: float = -_LARGEST, high: float = _LARGEST
) -> Array:
    """Numbers, or their text, as floats of `shape`, in which None is any size but 0. `form` says that in words."""
    try:
        array = np.asarray(value, object).astype(str).astype(float)  # by way of text, so that true is not 1
    except ValueError:
        array = np.empty(0)
    fits = array.ndim == len(shape) and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
    if not (fits and array.size and np.all((low <= array) & (array <= high))):
        span = f", from {low:.10g} to {high:.10g}" if low > -_LARGEST or (fits and array.size) else ""
        raise UsageError(f"{name} must be {form}{span}, not {reprlib.repr(value)}")
    return array


def number(name: str, value: object, low: float, high: float) -> float:
    return float(numbers(name, value, (), "a number", low, high))


def whole(name: str, value: object, low: int, high: int) -> int:
    checked = numbers(name, value, (), "a whole number", low, high)
    if checked % 1:
        raise UsageError(f"{name} must be a whole number, not {value!r}")
    return int(checked)


def for_each(name: str, value: object, count: int, form: str, low: float, high: float) -> list[float]:
    """One number for all of `count` sources, or one for each."""
    given = numbers(name, np.atleast_1d(np.asarray(value, object)).tolist(), (None,), form, low, high)
    if len(given) not in (1, count):
        raise UsageError(f"there are {len(given)} {name} for {count} sources; give one, or one for each")
    return list(map(float, np.broadcast_to(given, count)))


def optional(name: str, value: object, low: float, high: float) -> float | None:
    return None if value is None else number(name, value, low, high)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_ | None):
        raise UsageError(f"{name} must be true or false, not {reprlib.repr(value)}")
    return bool(value)


def choice(name: str, value: object, known: Collection[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise UsageError(f"there is no {name} {reprlib.repr(value)}; {suggestion(str(value), list(known))}")
    return value


def at_most_one(**settings: object) -> None:
    given = [name for name, value in settings.items() if value is not None]
    if len(given) > 1:
        raise UsageError(f"{given[0]} and {given[1]} exclude each other; give one of them")


def check_size(channels: int, sources: int, length: int, taps: int = 0, moving: int = 0) -> None:
    """Refuse a scene past the limits, before it is allocated. A source that moves is held at every channel."""
    if channels > limits.MAX_CHANNELS:
        raise UsageError(f"a scene has at most {limits.MAX_CHANNELS} channels, not {channels}")
    samples = (channels * (1 + moving) + sources) * length + channels * sources * taps
    if samples > limits.MAX_SCENE_SAMPLES:
        raise InputError(
            f"the scene would hold {samples:,} samples, and the limit is {limits.MAX_SCENE_SAMPLES:,}; "
            "use a shorter duration, a lower rate or fewer channels"
        )
