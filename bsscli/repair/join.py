"""The files of a split recording, as one."""

from itertools import accumulate, pairwise

import numpy as np

from bsscli.audio.recording import Recording, display_name, naming
from bsscli.dsp.signal import Picked, Signal
from bsscli.errors import InputError
from bsscli.repair.order import channel_order
from bsscli.repair.parts import Part, stamped_gap
from bsscli.repair.views import Joined

_SEAMLESS_SECONDS = 0.001  # stamps may be rounded to this


def joined(files: list[Recording]) -> tuple[Signal, int | None, list[Part], list[str]]:
    """The whole, with the first file's order of channels; its time reference, its parts, and warnings."""
    first = files[0]
    for file in files:
        if (file.rate, file.channels) != (first.rate, first.channels):
            with naming(file.path):
                raise InputError(
                    f"{file.channels} channels at {file.rate} Hz cannot follow {first.channels} at {first.rate} Hz; "
                    "--join takes the parts of one recording"
                )
    warnings = []
    if (by_stamp := _by_stamp(files)) and any(a is not b for a, b in zip(by_stamp, files, strict=True)):
        files, warnings = by_stamp, ["the files were joined in the order of their time stamps"]  # a shell has 10 first
    signals = [Picked(files[0], range(first.channels))]
    for before, after in pairwise(files):
        name = display_name(after.path)
        if after.time_reference != before.time_reference and abs(gap := _gap(before, after) or 0) > _SEAMLESS_SECONDS:
            warnings.append(f"by its time stamp, {name} is {gap:+.3f} s from following on; joined without a gap")
        signals.append(Picked(after, rows := channel_order(signals[-1], after, list(signals[-1].rows))))
        if rows != sorted(rows):
            order = ", ".join(str(row + 1) for row in rows)
            warnings.append(f"the channels of {name} are in another order than in the first file; taken as {order}")
    starts = accumulate((file.length for file in files), initial=0)
    parts = [
        Part.of(file, start, tuple((np.argsort(signal.rows) + 1).tolist()))
        for file, signal, start in zip(files, signals, starts, strict=False)
    ]
    return Joined(signals[0], signals[1:]), files[0].time_reference, parts, warnings


def _by_stamp(files: list[Recording]) -> list[Recording] | None:
    """The order in which each follows on from the last, if there is one. It may pass midnight."""
    ring = sorted(files, key=lambda file: file.time_reference or 0)
    gaps = [_gap(*pair) for pair in pairwise([ring[-1], *ring])]
    firsts = [n for n, gap in enumerate(gaps) if gap is None or abs(gap) > _SEAMLESS_SECONDS]
    return ring[firsts[0] :] + ring[: firsts[0]] if len(firsts) == 1 else None


def _gap(before: Recording, after: Recording) -> float | None:
    gap = stamped_gap(before, after, seconds := before.length / before.rate)
    return None if gap is None else gap - seconds
