"""Methods' options: declared as fields of a frozen dataclass, parsed and checked in one place."""

import math
from collections.abc import Mapping
from dataclasses import Field, field, fields
from numbers import Integral, Real
from typing import Any, TypeVar

from bsscli import limits
from bsscli.errors import UsageError, suggestion

T = TypeVar("T")
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def option(
    default: Any,
    meaning: str,
    *,
    kind: type | None = None,
    low: float = 0,
    high: float = math.inf,
    choices: tuple[str, ...] = (),
) -> Any:
    """A field of an options dataclass. A default of None leaves the value to the method, and needs `kind`."""
    facts = {"meaning": meaning, "kind": kind or type(default), "low": low, "high": high, "choices": choices}
    return field(default=default, metadata=facts)


def iterations_option(default: int | None) -> Any:
    return option(default, "most iterations", kind=int, low=1, high=limits.MAX_ITERATIONS)


def tolerance_option(default: float | None) -> Any:
    return option(default, "stop once an iteration changes less than this; 0 never stops early", kind=float)


def fft_size_option() -> Any:
    return option(None, "STFT window in samples", kind=int, low=limits.MIN_FFT_SIZE, high=limits.MAX_FFT_SIZE)


def hop_option() -> Any:
    return option(None, "STFT step in samples", kind=int, low=1, high=limits.MAX_FFT_SIZE // 2)


def parse(declared: type[T], given: Mapping[str, object], owner: str) -> T:
    """The dataclass `declared` from values that are either typed or text, as `--set` gives them."""
    known = {entry.name: entry for entry in fields(declared)}  # type: ignore[arg-type]
    values = {}
    for spelling, value in given.items():
        name = spelling.replace("-", "_")
        if name not in known:
            raise UsageError(f"{owner} has no option {spelling!r}; {suggestion(name, list(known))}")
        if value is not None:
            values[name] = _checked(known[name], value)
    return declared(**values)


def _checked(entry: Field[Any], value: object) -> object:
    kind, low, high, choices = (entry.metadata[key] for key in ("kind", "low", "high", "choices"))
    if kind is str:
        if value not in choices:
            raise UsageError(f"{entry.name} cannot be {value!r}; {suggestion(str(value), list(choices))}")
        return value
    if kind is bool:
        if str(value).lower() not in _BOOLEANS:
            raise UsageError(f"{entry.name} must be true or false, not {value!r}")
        return _BOOLEANS[str(value).lower()]
    try:
        number = kind(value) if isinstance(value, (str, Integral if kind is int else Real)) else math.nan
    except ValueError:
        number = math.nan
    if not low <= number <= high or number == math.inf:
        span = f"from {low:g} to {high:g}" if high < math.inf else f"of {low:g} or more"
        raise UsageError(f"{entry.name} must be a {'whole ' * (kind is int)}number {span}, not {value!r}")
    return number
