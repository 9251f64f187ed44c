"""What a recording holds, as plain data. It is surveyed clip by clip, in time that is linear in its length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import ceil, log

import numpy as np

from bsscli import limits
from bsscli.analysis import count_flat
from bsscli.analysis.excerpts import Sitting, clip_seconds, sittings
from bsscli.analysis.places import Place
from bsscli.analysis.points import BAND, FRAME_SECONDS, STFT, Points, is_silent, narrowed
from bsscli.analysis.seats import Seat, seat_all
from bsscli.analysis.survey import survey, told
from bsscli.analysis.talkers import talkers
from bsscli.analysis.voices import speech_logit
from bsscli.arrays import Array
from bsscli.audio.rttm import Turn
from bsscli.bss.mixing_kind import Evidence
from bsscli.dsp.splice import gather
from bsscli.repair.recording import Repaired

CLIP_SECONDS = 45  # that are surveyed at once, at most
_SURE = 2.2  # log odds, or 90%, that a seat of a long recording needs in its best clip
_ANY = 1, limits.MAX_SOURCES


@dataclass(frozen=True)
class Analysis:
    channels: int
    mixing: Evidence
    sources: int  # that were found, or that the user named where they were not counted
    bounds: tuple[int, int] = _ANY  # on the tracks that the user wants
    counted: bool = False
    seats: Sequence[Seat] = ()  # where the recording was surveyed
    owners: Array = field(default_factory=lambda: np.zeros(0, int))  # (seat,): its source
    swaps: Sequence[tuple[float, int, int]] = ()  # at this time in seconds, these two sources exchange their seats
    babble: Place | None = None
    instruments: dict[int, float] = field(default_factory=dict)  # see `Survey`
    turns: Sequence[Turn] | None = None  # from elsewhere; seat k is then their k-th speaker
    missed: float = 0  # the odds that a source was overlooked
    points: Points | None = None  # of a recording that is one clip
    sittings: Sequence[Sitting] = ()  # of a long recording, for the methods that need an anchor
    warnings: Sequence[str] = ()
    overlap: float = 0  # the share of the turns' time in which a second source has a real part


def mixing_of(recording: Repaired) -> Evidence:
    """Music that differs mostly in level was panned on a desk. Speech that does so was taken by a coincident pair."""
    if not recording.mixing.panned:
        return recording.mixing
    first = max(recording.length - CLIP_SECONDS * recording.rate, 0) // 2
    x = narrowed(recording.read(first, recording.length - first)[:1], recording.rate)
    if speech_logit(np.abs(STFT.forward(x, bins=BAND)[0])) > 0:
        return replace(recording.mixing, panned=False)
    why = "The channels differ mostly in gain, as in a panned mix with reverb or with shared notes."
    return Evidence(True, why, panned=True)


def analyse(
    recording: Repaired,
    bounds: tuple[int, int] | None,
    turns: Sequence[Turn] | None,
    guided: bool,
    selective: bool,
    progress: Callable[[float], None],
) -> Analysis:
    """`guided` says that the method will want the seats, and `selective` that it wants the true count whatever the
    bounds. `progress` is told the share that is done.
    """
    least, most = bounds or _ANY
    found = Analysis(recording.channels, recording.mixing, least, (least, most), counted=least < most, turns=turns)
    if recording.channels == 1:
        return found
    long = recording.length > clip_seconds(recording, least if least == most else recording.channels) * recording.rate
    if guided or long or (found.counted and not recording.mixing.instantaneous):
        found = _surveyed(recording, found, progress)
    if long and not guided:
        found = replace(found, sittings=sittings(recording, found.seats, found.owners, found.swaps, found.sources))
    if recording.mixing.instantaneous and not guided and (found.counted or selective):
        x = gather(recording, found.sittings[0].excerpt) if long else recording.read(0, recording.length)
        found = replace(found, sources=count_flat.count(x, recording.rate, most), missed=0)
    return found


def _surveyed(recording: Repaired, found: Analysis, progress: Callable[[float], None]) -> Analysis:
    frames = ceil(recording.length / recording.rate / FRAME_SECONDS)
    edges = np.linspace(0, frames, ceil(frames * FRAME_SECONDS / CLIP_SECONDS) + 1).astype(int).tolist()
    seats, babble, bands, missed, overlaps = list[Seat](), None, [], [], []
    points = None
    for start, stop in pairwise(edges):
        first, last = (min(round(at * FRAME_SECONDS * recording.rate), recording.length) for at in (start, stop))
        if is_silent(x := narrowed(recording.read(first, last), recording.rate)):
            continue
        points = Points.of(x)
        if found.turns:
            clip = told(points, active_in(found.turns, start, len(points.weights)))
        else:
            clip = survey(x, points, found.bounds if len(edges) == 2 else _ANY)
        seat_all(seats, start, clip.places, clip.heard, np.eye(len(seats)) if found.turns else None)
        babble = babble + clip.babble if babble and clip.babble else babble or clip.babble
        bands += [clip.instruments] * bool(clip.instruments)
        if clip.heard or clip.instruments or len(edges) == 2:  # a long pause has no say
            missed.append(clip.missed)
            overlaps.append(clip.overlap if clip.heard else 0)
        progress(stop / frames)
    found = replace(
        found,
        babble=babble,
        overlap=float(np.mean(overlaps or [0])),
        missed=float(np.median(missed or [0])),
        points=points if len(edges) == 2 else None,
    )
    if 2 * len(bands) > len(missed):
        channels = sorted({channel for band in bands for channel in band})
        instruments = {c: float(np.mean([band[c] for band in bands if c in band])) for c in channels}
        return replace(found, sources=len(instruments), instruments=instruments, counted=True, missed=0)
    if found.turns:
        return replace(found, seats=seats, owners=np.arange(len(seats)))
    if len(edges) > 2:  # among many clips, some will show a source that is not there
        asked = sorted((seat.log_odds for seat in seats), reverse=True)[: found.bounds[0]]
        seats = [seat for seat in seats if seat.log_odds >= min([max(log(len(edges) - 1) / 2, _SURE), *asked])]
    who = talkers(seats, frames, found.bounds)
    sources = max(len(set(who.owners)), 1)
    return replace(
        found, sources=sources, counted=True, seats=seats, owners=who.owners, swaps=who.swaps, warnings=who.warnings
    )


def active_in(turns: Sequence[Turn], start: int, frames: int) -> Array:
    """(speaker, frame) from the frame `start` on, with the speakers in the order of their names."""
    speakers = sorted({turn.speaker for turn in turns})
    active = np.zeros((len(speakers), frames), np.float32)
    for speaker, begin, end in turns:  # others' turns are a little late and end before the room is quiet
        first, last = (max(round(at / FRAME_SECONDS) - start, 0) for at in (begin - 0.15, end + 0.25))
        active[speakers.index(speaker), first:last] = 1
    return active
