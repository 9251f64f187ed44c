"""What the user asked for, checked before any recording is opened."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from bsscli import limits
from bsscli.audio.positions import Positions, as_positions
from bsscli.audio.rttm import Turn
from bsscli.errors import InputError, UsageError
from bsscli.recipes import catalogue


@dataclass(frozen=True)
class Settings:
    method: str = "auto"
    sources: int | tuple[int, int] | None = None  # a number, the least and the most, or None to count them
    domain: str = "auto"
    mic: int | str = "best"  # an index from 0 among the channels given, "best" or "all"
    seed: int = 0
    dereverb: bool = False
    residual: bool = False
    options: Mapping[str, object] = field(default_factory=dict)  # the method's, typed or as text
    turns: Sequence[Turn] | None = None  # from elsewhere, in seconds from the start of the part that is separated
    array: Positions | None = None  # of the channels given
    limit: float | None = None  # dB by which what is unwanted is lowered at most
    per_mic: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.method, str) and isinstance(self.domain, str)):
            raise UsageError(f"method and domain must be names or 'auto', not {self.method!r} and {self.domain!r}")
        method = catalogue.find(self.method)
        catalogue.check_domain(method, self.domain)
        method.options(self.options)
        object.__setattr__(self, "sources", _count(self.sources))
        named = isinstance(self.mic, str) and self.mic in ("best", "all")
        if not (named or _within(self.mic, 0, limits.MAX_CHANNELS - 1)):
            raise UsageError(f"mic must be 'best', 'all' or a channel, not {self.mic!r}")
        if not _within(self.seed, 0, 2**63):
            raise UsageError(f"the seed must be a whole number of 0 or more, not {self.seed!r}")
        object.__setattr__(self, "mic", self.mic if named else int(self.mic))  # numpy's narrow integers overflow
        object.__setattr__(self, "seed", int(self.seed))
        if self.array is not None:
            object.__setattr__(self, "array", as_positions(self.array))
        if self.limit is not None and not (_is_number(self.limit) and 0 <= self.limit < math.inf):
            raise UsageError(f"the limit must be a number of dB from 0, such as 20, not {self.limit!r}")
        if self.per_mic and (self.mic != "best" or self.dereverb):
            raise UsageError(
                "--per-mic gives each microphone as it heard its own sources, so not with --mic or --dereverb"
            )
        if self.turns is not None:
            object.__setattr__(self, "turns", turns := _turns(self.turns))
            object.__setattr__(self, "sources", _speakers(turns, self.bounds))

    @property
    def remainder(self) -> float:
        """The gain of what is unwanted."""
        return 0.0 if self.limit is None else 10 ** (-float(self.limit) / 20)

    @property
    def bounds(self) -> tuple[int, int] | None:
        """The least and the most sources that are wanted."""
        return (self.sources, self.sources) if isinstance(self.sources, int) else self.sources

    @property
    def count(self) -> int | None:
        """The number of sources, if nothing is left to count."""
        return self.sources if isinstance(self.sources, int) else None

    @property
    def undistort(self) -> bool:
        return self.method == "auto" and catalogue.find("auto").options(self.options).repair


def _count(sources: Any) -> int | tuple[int, int] | None:
    if sources is None:
        return None
    ends = sources if isinstance(sources, tuple | list) and len(sources) == 2 else [sources] * 2
    if not all(_within(end, 1, limits.MAX_SOURCES) for end in ends):
        raise UsageError(f"the number of sources must be from 1 to {limits.MAX_SOURCES}, not {sources!r}")
    least, most = map(int, ends)
    if least > most:
        raise UsageError(f"give the least number of sources first: {most} to {least}")
    return least if least == most else (least, most)


def _turns(given: Any) -> list[Turn]:
    try:
        turns = [Turn(str(speaker), float(start), float(end)) for speaker, start, end in given]
    except (TypeError, ValueError):
        turns = []
    if not turns or not all(0 <= start < end < math.inf for _, start, end in turns):
        raise UsageError(
            "turns must be a list of (speaker, start, end), in seconds from 0, with each end after its start"
        )
    return turns


def _speakers(turns: Sequence[Turn], bounds: tuple[int, int] | None) -> int:
    count, (least, most) = len({turn.speaker for turn in turns}), bounds or (1, limits.MAX_SOURCES)
    if not least <= count <= most:
        remedy = (
            "leave out the number of sources" if bounds else f"at most {most} can be separated; take a shorter part"
        )
        raise InputError(f"the turns have {count} speaker{'s' * (count > 1)}; {remedy}")
    return count


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _within(value: object, low: int, high: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high
