"""What a decoder makes of a file, and signals put one after another or side by side."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bsscli import limits
from bsscli.arrays import Array
from bsscli.audio.resample import resampled
from bsscli.dsp.signal import Signal, padded
from bsscli.errors import InputError

DAMAGED = "the audio header is damaged or incomplete; copy or export the file again"
CUT_SHORT = "the file is cut short or its end is damaged; using all the audio that is there"
UNFINISHED = "the file's header or end was never finalised; using all the audio that is there"
UNDECODABLE = "none of its audio can be decoded: it is empty, damaged or encrypted; copy or export the file again"

_MOST_CHANNELS = 1024  # in a file, of which --channels may pick a few; libsndfile's limit too


@dataclass(frozen=True)
class Sound:
    """The audio of one link: a whole file, which may have others pasted after it."""

    signal: Signal
    format: str
    subtype: str
    bits: int | None  # None for a lossy encoding
    end: int  # the byte of the link after which another may begin
    warnings: list[str] = field(default_factory=list)
    holes: list[tuple[float, float]] = field(default_factory=list)  # when each begins and how long it lasts, in seconds
    forms: list[tuple[int, int]] = field(default_factory=list)  # each (rate, channels) in a stream that changes them
    time_reference: int | None = None


def check_form(rate: int, channels: int) -> None:
    if not rate or not 0 < channels <= _MOST_CHANNELS:
        raise InputError(DAMAGED)
    if not limits.MIN_RATE <= rate <= limits.MAX_RATE:
        raise InputError(
            f"the sample rate of {rate} Hz is outside the limits of {limits.MIN_RATE} to {limits.MAX_RATE} Hz; "
            "resample the file"
        )


def in_turn(parts: Sequence[Signal], pauses: Sequence[float] | None = None) -> Signal:
    """At the highest rate and with the most channels among them, each after its pause, in seconds.

    A mono part sounds in every channel; any other leaves silent the channels that it lacks.
    """
    if len(parts) == 1 and not any(pauses or ()):
        return parts[0]
    rate, channels = max(part.rate for part in parts), max(part.channels for part in parts)
    dtype = np.result_type(*{part.read(0, 0).dtype for part in parts})
    parts, starts, end = [resampled(part, rate) for part in parts], [], 0
    for part, pause in zip(parts, pauses or [0] * len(parts), strict=True):
        starts.append(end + round(pause * rate))
        end = starts[-1] + part.length
    return _InTurn(rate, channels, end, dtype, parts, starts)


def side_by_side(parts: Sequence[Signal]) -> Signal:
    """The channels of all, at the highest rate and to the latest end."""
    if len(parts) == 1:
        return parts[0]
    rate = max(part.rate for part in parts)
    parts = [resampled(part, rate) for part in parts]
    return _SideBySide(rate, sum(part.channels for part in parts), max(part.length for part in parts), parts)


@dataclass(frozen=True)
class _InTurn:
    rate: int
    channels: int
    length: int
    dtype: np.dtype
    parts: Sequence[Signal]
    starts: Sequence[int]

    def read(self, start: int, stop: int) -> Array:
        x = np.zeros((self.channels, stop - start), self.dtype)
        for i in range(max(bisect_right(self.starts, start) - 1, 0), bisect_left(self.starts, stop)):
            part, at = self.parts[i], self.starts[i]
            if (first := max(start, at)) < (last := min(stop, at + part.length)):
                rows = slice(None if part.channels == 1 else part.channels)
                x[rows, first - start : last - start] = part.read(first - at, last - at)
        return x


@dataclass(frozen=True)
class _SideBySide:
    rate: int
    channels: int
    length: int
    parts: Sequence[Signal]

    def read(self, start: int, stop: int) -> Array:
        return np.vstack([padded(part, start, stop) for part in self.parts])
