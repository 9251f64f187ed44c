"""Reading the values of options."""

import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

_RANGE = re.compile(r"\s*(\d{1,4})\s*(?:-\s*(\d{1,4})\s*)?")
_CLOCK = re.compile(r"((?P<hours>\d{1,6}):(?=[0-5]?\d:))?(?P<minutes>\d{1,6}):(?P<seconds>[0-5]\d(\.\d*)?)")


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        if value == "":  # from an unset shell variable; Path would take it for the working directory
            self.fail("the name is empty.")
        return Path(value)


PATH = _Path()  # checks no more: a missing or unreadable input is not wrong usage


class NumberOr(click.ParamType):  # type: ignore[type-arg]
    """A whole number from 1, or one of some words."""

    def __init__(self, *words: str) -> None:
        self.words, self.name = words, "|".join(["N", *words])

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> int | str:
        if value in self.words:
            return value
        if not _is_count(value):
            self.fail(f"give a whole number from 1, or {' or '.join(self.words)}, not {value!r}.")
        return int(value)


def _is_count(text: str) -> bool:
    return text.isdecimal() and len(text) < 10 and int(text) > 0


def sources(ctx: click.Context, param: click.Parameter, value: str) -> int | tuple[int, int] | None:
    if value == "auto":
        return None
    ends = value.split("-")
    if len(ends) > 2 or not all(map(_is_count, ends)):
        raise click.BadParameter(f"give a whole number from 1, a range such as 2-4, or auto, not {value!r}.")
    return (int(ends[0]), int(ends[1])) if ends[1:] else int(value)


def channels(ctx: click.Context, param: click.Parameter, value: str | None) -> tuple[int, ...] | None:
    if value is None:
        return None
    ranges = [_RANGE.fullmatch(part) for part in value.split(",")]
    ends = [(int(found[1]), int(found[2] or found[1])) for found in ranges if found]
    numbers = [number for first, last in ends for number in range(first, last + 1)]
    if not all(ranges) or not all(0 < a <= b for a, b in ends) or len(set(numbers)) < max(len(numbers), 2):
        raise click.BadParameter(
            f"give two or more different channels, counted from 1, such as 1,2,4 or 1-4, not {value!r}."
        )
    return tuple(numbers)


def seconds(ctx: click.Context, param: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value < math.inf:
        raise click.BadParameter(f"give a number of seconds that is not negative, not {value}.")
    return value


def time(ctx: click.Context, param: click.Parameter, value: str | None) -> float | None:
    """Seconds, or a clock's M:SS or H:MM:SS."""
    if value is None:
        return None
    if clock := _CLOCK.fullmatch(value.strip()):
        return 3600 * int(clock["hours"] or 0) + 60 * int(clock["minutes"]) + float(clock["seconds"])
    try:
        return seconds(ctx, param, float(value))
    except ValueError:
        raise click.BadParameter(f"give seconds, or a time such as 1:30 or 1:02:30.5, not {value!r}.") from None


def share(ctx: click.Context, param: click.Parameter, value: float) -> float:
    if not 0 <= value <= 1:
        raise click.BadParameter(f"give a number from 0 to 1, not {value:g}.")
    return value


def assignments(ctx: click.Context, param: click.Parameter, value: tuple[str, ...]) -> dict[str, str]:
    if wrong := [text for text in value if "=" not in text]:
        raise click.BadParameter(f"give NAME=VALUE, such as iterations=50, not {wrong[0]!r}.")
    return {name.replace("-", "_"): setting for name, _, setting in (text.partition("=") for text in value)}


def completing(words: Iterable[str]) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Shell completion for a value that is checked later, where a wrong one gets a suggestion."""
    return lambda ctx, param, begun: [word for word in words if word.startswith(begun)]
