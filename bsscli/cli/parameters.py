"""Reading the values of options."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click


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
    parts = [part.strip() for part in value.split(",")]
    if not all(map(_is_count, parts)) or len(set(map(int, parts))) < max(len(parts), 2):
        raise click.BadParameter(f"give two or more different channels, counted from 1, such as 1,2,4, not {value!r}.")
    return tuple(map(int, parts))


def seconds(ctx: click.Context, param: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value < math.inf:
        raise click.BadParameter(f"give a number of seconds that is not negative, not {value}.")
    return value


def assignments(ctx: click.Context, param: click.Parameter, value: tuple[str, ...]) -> dict[str, str]:
    if wrong := [text for text in value if "=" not in text]:
        raise click.BadParameter(f"give NAME=VALUE, such as iterations=50, not {wrong[0]!r}.")
    return {name.replace("-", "_"): setting for name, _, setting in (text.partition("=") for text in value)}


def completing(words: Iterable[str]) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Shell completion for a value that is checked later, where a wrong one gets a suggestion."""
    return lambda ctx, param, begun: [word for word in words if word.startswith(begun)]
