"""What a recording holds, as plain data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bsscli.analysis import count_flat, count_room
from bsscli.analysis.places import Places, exemplars, survey
from bsscli.analysis.talkers import seats_by_talker
from bsscli.analysis.voices import Voice
from bsscli.arrays import Array
from bsscli.bss.mixing_kind import Evidence
from bsscli.dsp.signal import Signal
from bsscli.dsp.splice import gather, snippets
from bsscli.repair.recording import Repaired

_MEMORY = 500 << 20  # bytes for one fit
_SHORTEST, _LONGEST = 20, 60  # seconds of a fit: less is too little to learn a room from, and more is no better
_VOICE_SECONDS = 20


@dataclass(frozen=True)
class Sitting:
    """A period in which nobody changes seat. All times are whole seconds of the recording."""

    start: int
    stop: int
    exemplars: Array  # (talker, second)
    anchor: Array  # the exemplars, then snippets for the sources that have no seat
    excerpt: Array  # the anchor, then more snippets


@dataclass(frozen=True)
class Analysis:
    channels: int
    mixing: Evidence
    sources: int
    counted: bool
    clip_seconds: int  # the longest fit
    sittings: Sequence[Sitting]  # none where one fit covers the recording
    why: Sequence[str]


def analyse(recording: Repaired, sources: int | None, progress: Callable[[float], None]) -> Analysis:
    """`progress` is told the share of a long recording that has been surveyed."""
    seconds, sittings, why = _clip_seconds(recording, sources or recording.channels), [], []
    if recording.length > seconds * recording.rate:
        places = survey(recording, progress)

        def voice(seat: int) -> Voice:
            led = snippets(places.levels, np.flatnonzero(places.leads[seat]), _VOICE_SECONDS)
            return Voice.of(gather(recording, led), recording.rate)

        seats = seats_by_talker(places, sources, voice)
        seconds = max(_clip_seconds(recording, sources or max(len(seats), recording.channels)), 2 * len(seats) + 4)
        moves = [1 + int(second) for second in np.flatnonzero(np.diff(seats).any(axis=0))]
        sittings = [_sitting(places, seconds, a, b, seats[:, a]) for a, b in pairwise([0, *moves, seats.shape[1]])]
        why = [f"The recording is long, so it was separated {seconds} s at a time."]
        why += [f"A talker was followed to another seat at about {at // 60}:{at % 60:02d}." for at in moves]
    count = sources or 1
    if not sources and recording.channels > 1:
        x = gather(recording, sittings[0].excerpt) if sittings else recording.read(0, recording.length)
        count = (count_flat if recording.mixing.instantaneous else count_room).count(x, recording.rate)
    return Analysis(recording.channels, recording.mixing, count, not sources, seconds, sittings, why)


def _clip_seconds(signal: Signal, sources: int) -> int:
    # A spectrogram takes 16 bytes a sample. A fit holds about three for each channel and five for each source.
    bytes_per_second = 16 * signal.rate * (3 * signal.channels + 5 * sources)
    return min(max(_MEMORY // bytes_per_second, _SHORTEST), _LONGEST)


def _sitting(places: Places, seconds: int, start: int, stop: int, seats: Array) -> Sitting:
    elsewhere = np.sqrt(np.delete(places.heard, seats, axis=0).sum(axis=0))  # a talker from a seat that is empty now
    count = max(seconds // (4 * max(len(seats), 1)), 1)  # seconds for each talker
    best = np.array([exemplars(places, seat, count, elsewhere) for seat in seats], int).reshape(-1, count)
    chosen = [best.ravel()]
    for size in (max(seconds // 3, best.size + 2), seconds):
        others = np.setdiff1d(np.arange(start, stop), chosen[-1])
        chosen.append(np.append(chosen[-1], snippets(places.levels, others, size - len(chosen[-1]))))
    return Sitting(start, stop, best, *chosen[1:])
