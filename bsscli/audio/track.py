"""The decoded frames of one stream, each at its time."""

from array import array
from dataclasses import dataclass, replace
from itertools import pairwise
from math import nan

import numpy as np
from av import AudioFrame

from bsscli.arrays import Array
from bsscli.audio.pcm import Pcm
from bsscli.audio.sound import UNDECODABLE, check_form, in_turn
from bsscli.audio.spans import Scratch, Span
from bsscli.dsp.signal import Signal
from bsscli.errors import InputError

_TICK = 0.001  # seconds: the coarsest unit of stamps
_ROUNDING = 0.005  # seconds by which stamps may be off in a sound file
_SHORTEST_LOSS = 0.015  # seconds: most of a call's packet of 20 ms. Smaller steps are corrections of a clock.
_LASTING = 15  # seconds for which a step must hold; a wrong stamp can shift a whole cluster of Matroska
_SHORTEST_FORM = 0.5  # seconds; another rate or number of channels for less is a damaged frame's
_BURST = 4  # times both full scale and the loud frames; a lossy decoder gives more only for garbage
_MOST_SILENCE = 600, 10  # seconds, and times the length of the sound, that the holes of a stream may add to it


@dataclass(frozen=True)
class Placed:
    signal: Signal
    holes: list[tuple[float, float]]
    forms: list[tuple[int, int]]
    warnings: list[str]


class Track:
    """Frames go to a spool as they come, with no silence between them; `placed` then works out where each belongs."""

    def __init__(self, scratch: Scratch, number: int = 0, bits: int | None = None) -> None:
        self._spool, self._lock, self._bits = scratch.spool(number), scratch.lock, bits
        self._end = self._spool.tell()
        self._forms = dict[tuple[int, int, np.dtype], int]()
        self._frames = array(
            "d"
        )  # for each: its stamp, its samples, its form's number, its place in the spool, its peak
        self.failures = set[int]()  # the frames before which a packet could not be decoded

    def __len__(self) -> int:
        return len(self._frames) // 5

    def add(self, frame: AudioFrame, stamp: float | None) -> None:
        """`stamp` is in seconds. A frame without one follows on."""
        x: Array = frame.to_ndarray()
        if x.dtype == np.int32 and (self._bits or 32) <= 24:
            x = x.astype(np.float32) * np.float32(2.0**-31)
        form = self._forms.setdefault((frame.rate, frame.layout.nb_channels, x.dtype), len(self._forms))
        peak = 0 if self._bits or x.dtype.kind != "f" else abs(x).max(initial=0)
        self._frames.extend((nan if stamp is None else stamp, frame.samples, form, self._end, peak))
        self._end += self._spool.write(x.T.tobytes())

    def fail(self) -> None:
        self.failures.add(len(self))

    @property
    def start(self) -> float:
        return float(np.nan_to_num(self._frames[0]))

    def placed(self, origin: float, even: bool = False) -> Placed:
        """From the time `origin` on, which is no later than the start. `even`: frames should be of one length."""
        forms, table = list(self._forms), np.frombuffer(self._frames).reshape(-1, 5)
        stamps, (samples, form, places) = table[:, 0], table[:, 1:4].T.astype(int)
        seconds = samples / np.array([rate or 1 for rate, *_ in forms])[form]
        kept = np.flatnonzero(_genuine(form, seconds, table[:, 4]) & ~(_overrun(stamps, seconds) & even))
        if not len(kept):
            raise InputError(UNDECODABLE)
        broken = np.diff(kept, prepend=-1) > 1
        pauses = _pauses(stamps[kept], seconds[kept], broken | np.isin(kept, list(self.failures)))
        pauses[0] = late if (late := np.nan_to_num(stamps[kept[0]]) - origin) > _ROUNDING else 0
        order = np.argsort(pauses)
        absurd = order[np.cumsum(pauses[order]) > _MOST_SILENCE[0] + _MOST_SILENCE[1] * seconds.sum()]
        leaps, pauses[absurd] = pauses[absurd], 0
        times = np.cumsum(seconds[kept] + pauses) - seconds[kept] - pauses

        cuts = [0, *np.flatnonzero((broken | (pauses > 0))[1:] | (np.diff(form[kept]) != 0)) + 1, len(kept)]
        spool, parts = Span(self._spool, self._lock), list[Pcm]()
        for first, last in pairwise(cuts):
            (rate, channels, dtype), length = forms[form[kept[first]]], int(samples[kept[first:last]].sum())
            check_form(rate, channels)
            parts.append(Pcm.spooled(spool, int(places[kept[first]]), rate, channels, length, dtype))
        placed = Placed(
            in_turn(parts, pauses[cuts[:-1]].tolist()),
            [(float(times[i]), float(pauses[i])) for i in np.flatnonzero(pauses)],
            list(used) if len(used := {(part.rate, part.channels) for part in parts}) > 1 else [],
            [],
        )
        if len(leaps):
            leap = f"a time stamp leaps by {leaps[-1]:.0f} s at {times[absurd[-1]]:.2f} s; the gap was closed"
            return replace(placed, warnings=[leap])
        return placed


def _genuine(form: Array, seconds: Array, peaks: Array) -> Array:
    """Which frames are sound, and not what a decoder made of damage."""
    run = np.cumsum(np.diff(form, prepend=form[0]) != 0)
    lasting = (form == np.bincount(form, seconds).argmax()) | (np.bincount(run, seconds)[run] >= _SHORTEST_FORM)
    return np.asarray(lasting & (peaks <= _BURST * max(1, np.quantile(np.nan_to_num(peaks), 0.9))))


def _overrun(stamps: Array, seconds: Array) -> Array:
    """Frames that last longer than the usual ones for which the stamps leave room. Opus decodes any garbage."""
    usual = np.median(seconds)
    room = np.diff(stamps, append=stamps[-1] + usual) / usual
    return np.asarray((room > 0.5) & (abs(room - room.round()) * usual <= _TICK) & (seconds / usual > room + 0.25))


def _pauses(stamps: Array, seconds: Array, damaged: Array) -> Array:
    """The seconds that are missing before each frame.

    Phones and browsers stamp a frame when it arrives, so stamps jitter and drift against the count of samples. Only a
    step that lifts all the stamps after it above all those before is a hole.
    """
    elapsed = np.cumsum(seconds) - seconds
    last_stamped = np.maximum.accumulate(np.where(np.isnan(stamps), 0, np.arange(len(stamps))))
    lead = np.nan_to_num(stamps - elapsed)[last_stamped]
    steps, pauses, usual = np.diff(lead, prepend=lead[0]), np.zeros(len(lead)), np.median(seconds)
    least = np.clip(0.75 * np.roll(seconds, 1), _ROUNDING, _SHORTEST_LOSS)
    for i in np.flatnonzero(steps > least):
        first, last = np.searchsorted(elapsed, [elapsed[i - 1] - _LASTING, elapsed[i] + _LASTING])
        if damaged[i] or lead[i:last].min() - lead[first:i].max() > least[i]:
            frames = round(steps[i] / usual) * usual  # exact, where the stamps are rounded
            pauses[i] = frames if abs(frames - steps[i]) <= _TICK else steps[i]
    return pauses
