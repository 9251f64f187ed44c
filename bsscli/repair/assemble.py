"""One recording from the files and the options that the user gave."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from math import inf

from bsscli.audio.read import open_audio
from bsscli.audio.recording import PathLike, Recording, display_name, naming
from bsscli.dsp.signal import Picked, Signal, Window
from bsscli.errors import InputError, UsageError
from bsscli.repair.join import joined
from bsscli.repair.offsets import line_up
from bsscli.repair.parts import Assembled, Part, moved_stamp


def open_input(
    paths: Sequence[PathLike],
    *,
    tracks: bool = False,
    join: bool = False,
    align: bool = True,
    channels: Sequence[int] | None = None,
    start: float = 0,
    duration: float | None = None,
) -> Assembled:
    """`channels` count from 1; `start` and `duration` are in seconds. An error in one of the files names that file.

    Without `align`, tracks start together, whatever their stamps and their sound say.
    """
    if len(paths) > 1 and tracks == join:
        raise UsageError("several files make one recording with either --tracks or --join")
    if not 0 <= start < inf or not (duration is None or duration > 0):
        raise UsageError("--start must be 0 or more, and --duration more than 0")
    with ExitStack() as stack:
        files = []
        for path in paths:
            with naming(path):
                files.append(stack.enter_context(open_audio(path)))
        if len(files) == 1:
            whole = Assembled(**vars(files[0]), parts=(Part.of(files[0], 0, tuple(files[0].numbers)),))
        else:
            whole = _merged(files, *(line_up(files, align) if tracks else joined(files)))
        part = _between(_pick(whole, channels) if channels else whole, start, duration)
        return replace(part, close=stack.pop_all().close, in_sync=not align)


def _merged(files: list[Recording], signal: Signal, stamp: int | None, parts: list[Part], said: list[str]) -> Assembled:
    """With the finest encoding among the files."""
    finest = Assembled(**vars(max(files, key=lambda file: (file.is_float, file.bits or 24))), parts=tuple(parts))
    own = [f"{display_name(file.path)}: {warning}" for file in files for warning in file.warnings]
    numbers = list(range(1, signal.channels + 1))
    return replace(
        finest, signal=signal, path=files[0].path, time_reference=stamp, numbers=numbers, warnings=own + said
    )


def _pick(recording: Assembled, numbers: Sequence[int]) -> Assembled:
    if min(numbers) < 1 or len(set(numbers)) < len(numbers):
        raise UsageError("--channels takes different channel numbers, counted from 1")
    if max(numbers) > recording.channels:
        raise InputError(f"there is no channel {max(numbers)}; choose from 1 to {recording.channels}")
    return replace(recording, signal=Picked(recording.signal, [n - 1 for n in numbers]), numbers=list(numbers))


def _between(recording: Assembled, start: float, duration: float | None) -> Assembled:
    seconds, stamp = recording.length / recording.rate, recording.time_reference
    if start >= seconds:
        raise InputError(f"--start {start:g} is past the end; the recording lasts {seconds:.2f} s")
    first = round(start * recording.rate)
    last = min(first + round(min(duration or inf, seconds) * recording.rate), recording.length)
    # The part of a file without a stamp gets its place in that file, so that it too lines up in an editor.
    stamp = moved_stamp(stamp, first, recording.rate) if stamp else first or stamp
    parts = tuple(replace(part, start=part.start - first) for part in recording.parts)
    return replace(recording, signal=Window(recording.signal, first, last), time_reference=stamp, parts=parts)
