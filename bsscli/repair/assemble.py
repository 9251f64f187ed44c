"""One recording from the files and the options that the user gave."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import inf

import numpy as np

from bsscli.arrays import Array
from bsscli.audio.read import open_audio
from bsscli.audio.recording import PathLike, Recording, display_name, naming
from bsscli.dsp.signal import Picked, Signal, View, Window
from bsscli.errors import InputError, UsageError
from bsscli.repair.offsets import line_up


def open_input(
    paths: Sequence[PathLike],
    *,
    tracks: bool = False,
    join: bool = False,
    align: bool = True,
    channels: Sequence[int] | None = None,
    start: float = 0,
    duration: float | None = None,
) -> Recording:
    """`channels` count from 1; `start` and `duration` are in seconds. An error in one of the files names that file.

    Without `align`, tracks start together, whatever their stamps and their sound say.
    """
    if len(paths) > 1 and tracks == join:
        raise UsageError("several files make one recording with either --tracks or --join")
    if not 0 <= start < inf or not (duration is None or duration > 0):
        raise UsageError("--start must be 0 or more, and --duration more than 0")
    with ExitStack() as stack:
        parts = []
        for path in paths:
            with naming(path):
                parts.append(stack.enter_context(open_audio(path)))
        whole = parts[0] if len(parts) == 1 else _merged(parts, *(line_up(parts, align) if tracks else _join(parts)))
        part = _between(_pick(whole, channels) if channels else whole, start, duration)
        return replace(part, close=stack.pop_all().close)


def _merged(parts: list[Recording], signal: Signal, stamp: int | None, warnings: list[str]) -> Recording:
    """With the finest encoding among the parts."""
    finest = max(parts, key=lambda part: (part.is_float, part.bits or 24))
    own = [f"{display_name(part.path)}: {warning}" for part in parts for warning in part.warnings]
    numbers = list(range(1, signal.channels + 1))
    return replace(
        finest, signal=signal, path=parts[0].path, time_reference=stamp, numbers=numbers, warnings=own + warnings
    )


@dataclass(frozen=True)
class _Joined(View):
    parts: Sequence[Signal]

    @property
    def length(self) -> int:
        return sum(part.length for part in self.parts)

    def read(self, start: int, stop: int) -> Array:
        places = accumulate((part.length for part in self.parts), initial=0)
        spans = [
            (part, np.clip([start - at, stop - at], 0, part.length).tolist())
            for part, at in zip(self.parts, places, strict=False)
        ]
        return np.hstack([part.read(*span) for part, span in spans])


def _join(parts: list[Recording]) -> tuple[Signal, int | None, list[str]]:
    first = parts[0]
    for part in parts:
        if (part.rate, part.channels) != (first.rate, first.channels):
            with naming(part.path):
                raise InputError(
                    f"{part.channels} channels at {part.rate} Hz cannot follow {first.channels} at {first.rate} Hz; "
                    "--join takes the parts of one recording"
                )
    by_stamp, warnings = sorted(parts, key=lambda part: part.time_reference or 0), []
    if by_stamp != parts and all(_gap(*pair) == 0 for pair in pairwise(by_stamp)):  # a shell sorts 10 before 2
        parts, warnings = by_stamp, ["the files were joined in the order of their time stamps"]
    for before, after in pairwise(parts):
        if after.time_reference != before.time_reference and abs(gap := _gap(before, after) or 0) > 0.001:
            name = display_name(after.path)
            warnings.append(f"by its time stamp, {name} is {gap:+.3f} s from following on; joined without a gap")
    return _Joined(first, parts), parts[0].time_reference, warnings


def _gap(before: Recording, after: Recording) -> float | None:
    if before.time_reference is None or after.time_reference is None:
        return None
    return (after.time_reference - before.time_reference - before.length) / before.rate


def _pick(recording: Recording, numbers: Sequence[int]) -> Recording:
    if min(numbers) < 1 or len(set(numbers)) < len(numbers):
        raise UsageError("--channels takes different channel numbers, counted from 1")
    if max(numbers) > recording.channels:
        raise InputError(f"there is no channel {max(numbers)}; choose from 1 to {recording.channels}")
    return replace(recording, signal=Picked(recording.signal, [n - 1 for n in numbers]), numbers=list(numbers))


def _between(recording: Recording, start: float, duration: float | None) -> Recording:
    seconds, stamp = recording.length / recording.rate, recording.time_reference
    if start >= seconds:
        raise InputError(f"--start {start:g} is past the end; the recording lasts {seconds:.2f} s")
    first = round(start * recording.rate)
    last = min(first + round(min(duration or inf, seconds) * recording.rate), recording.length)
    # The part of a file without a stamp gets its place in that file, so that it too lines up in an editor.
    stamp = (stamp or 0) + first if first else stamp
    return replace(recording, signal=Window(recording.signal, first, last), time_reference=stamp)
