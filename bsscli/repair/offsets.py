"""One file for each microphone, as one recording."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from bsscli.arrays import Array
from bsscli.audio.recording import Recording, display_name
from bsscli.audio.resample import resampled
from bsscli.dsp import delays
from bsscli.dsp.signal import InMemory, Picked, Signal, Window, pieces
from bsscli.repair import links
from bsscli.repair.envelope import envelope_of
from bsscli.repair.parts import Part, moved_stamp, stamped_gap
from bsscli.repair.views import Stacked

_RATE = 4000  # at which the tracks are compared
_EXCERPT_SECONDS = 900
_REACHES = (500, 40, 4)  # seconds by which starts may differ; a narrower search finds a fainter sound
_PROBES, _PROBE_SECONDS = 16, 3
_CLOSE_LOOK_SECONDS = 20
_NEAR_SECONDS = 0.01
_LATEST_ECHO_SECONDS = 1.5  # of a call over a bad line
_HINT = 0.1  # the `Sides.balance` that moves a track for whose place neither stamps nor length speak

Match = tuple[float, float, float]  # a time in one track, how much later its sound is in the other, and their drift


def line_up(tracks: Sequence[Recording], align: bool) -> tuple[Signal, int | None, list[Part], list[str]]:
    """From the earliest start to the latest end, at the highest rate; with its time reference, parts and warnings."""
    first, rate = tracks[0], max(track.rate for track in tracks)
    starts, warnings = _starts(tracks) if align else ([0.0] * len(tracks), [])
    warnings += [f"{display_name(t.path)} was resampled from {t.rate} to {rate} Hz" for t in tracks if t.rate != rate]

    signals, places = [resampled(track, rate) for track in tracks], [round(start * rate) for start in starts]
    begin, end = min(places), max(place + signal.length for place, signal in zip(places, signals, strict=True))
    # An overhang that is only an acoustic delay or rounding leaves the first track's timing as it is.
    begin = 0 if -begin < _NEAR_SECONDS * rate else begin
    end = signals[0].length if end - signals[0].length < _NEAR_SECONDS * rate else end
    placed = [Window(signal, begin - place, end - place) for place, signal in zip(places, signals, strict=True)]
    numbers = accumulate((track.channels for track in tracks), initial=1)
    parts = [
        Part.of(track, place - begin, tuple(range(number, number + track.channels)))
        for track, place, number in zip(tracks, places, numbers, strict=False)
    ]
    if (stamp := first.time_reference) is not None:
        timed = any(track.time_reference for track in tracks)  # else a stamp of 0 is no time of day
        stamp = moved_stamp(round(stamp * rate / first.rate), begin, rate) if timed or not begin else None
    return Stacked(placed[0], placed[1:]), stamp, parts, warnings


def _starts(tracks: Sequence[Recording]) -> tuple[list[float], list[str]]:
    """In seconds after the first track's; and warnings."""
    first, starts, warnings = tracks[0], [0.0], []
    for index, track in enumerate(tracks[1:], 1):
        guides = dict.fromkeys([0, index - 1])
        found = (starts[g] + gap for g in guides if (gap := _heard_gap(tracks[g], track)) is not None)
        name, start = display_name(track.path), next(found, None)
        if start is None and (start := _stamped_gap(first, track)) is None and not _alike(first, track):
            warnings.append(f"{name} shares no sound with the other tracks; it is taken to start with the first")
        elif start:
            side = "after" if start > 0 else "before"
            warnings.append(f"{name} starts {abs(start):.3f} s {side} the first track; it was lined up")
        starts.append(start or 0)
    return starts, warnings


def _alike(first: Recording, second: Recording) -> bool:
    return (first.rate, first.length) == (second.rate, second.length)


def _stamped_gap(first: Recording, second: Recording) -> float | None:
    """Seconds from one start to the other by the BWF stamps, if they make the tracks overlap."""
    earliest, latest = -second.length / second.rate, first.length / first.rate
    gap = stamped_gap(first, second, (earliest + latest) / 2)
    return gap if gap is not None and earliest < gap < latest else None


def _heard_gap(first: Recording, second: Recording) -> float | None:
    """The same by the sound. The stamps, or equal starts, stand unless neither a room nor an echo explains the lag."""
    stamped = _stamped_gap(first, second)
    vouched = stamped is not None or _alike(first, second)
    for gap in dict.fromkeys([stamped or 0, 0]):  # the clocks of two recorders may have been set apart
        for time, lag, slope in _candidates(first, second, gap):
            if len(seen := _talker_lags(first, second, time + max(gap, 0), lag - gap)):
                seen += lag - slope * time
                lag = delays.centre_of(seen)
                if abs(lag) < (delays.ACOUSTIC_SECONDS if vouched else _NEAR_SECONDS) or seen.min() < 0 < seen.max():
                    return gap
                return gap if _is_echo(_overlap(first, second, gap - lag), lag, slope, vouched) else gap - lag
    return None


def _is_echo(lined_up: Signal, lag: float, drift: float, vouched: bool) -> bool:
    """Whether only the later channel hears the other, and no later than an echo comes."""
    if abs(lag) > (_LATEST_ECHO_SECONDS if vouched else links.REACH_SECONDS):
        return False
    sides = links.sides(lined_up, envelope_of(lined_up), 0, drift)
    return sides.balance < (links.MUTUAL if vouched else _HINT) and (sides.first > sides.second) == (lag > 0)


def _overlap(first: Recording, second: Recording, gap: float) -> Signal:
    """The first channels of two tracks, for as long as both run, if the second starts `gap` seconds later."""
    rate = min(first.rate, second.rate)
    one, other = (resampled(Picked(track, [0]), rate) for track in (first, second))
    start, skip = max(round(gap * rate), 0), max(round(-gap * rate), 0)
    length = max(min(one.length - start, other.length - skip, _EXCERPT_SECONDS * rate), rate)
    return Stacked(Window(one, start, start + length), [Window(other, skip, skip + length)])


def _candidates(first: Recording, second: Recording, gap: float) -> Iterator[Match]:
    """First of all, that `gap` is right as it is."""
    yield 0, 0, 0
    yield from _search(_excerpt(first, gap), _excerpt(second, -gap))


def _excerpt(track: Recording, skip: float) -> Array:
    low = resampled(Picked(track, [0]), _RATE)
    start = min(max(round(skip * _RATE), 0), low.length)
    part = Window(low, start, min(start + _EXCERPT_SECONDS * _RATE, low.length))
    return np.concatenate([low.read(0, 0), *pieces(part)], axis=1).ravel()


def _search(first: Array, second: Array) -> Iterator[Match]:
    """The lags on which several probes agree, the likeliest first."""
    if len(second) < len(first):  # probes from the shorter track are likelier to be in the other
        yield from ((time + lag, -lag, -slope) for time, lag, slope in _search(second, first))
    elif (span := min(_PROBE_SECONDS * _RATE, len(first) // 2)) >= _RATE // 2:
        pair = InMemory(np.stack([np.pad(first, (0, len(second) - len(first))), second]), _RATE)
        starts = np.unique(
            envelope_of(InMemory(first[None], _RATE)).loudest(min(_PROBES, 3 * len(first) // span), span)
        )
        matches = []
        for reach in dict.fromkeys(min(seconds * _RATE, pair.length) for seconds in _REACHES):
            seen = delays.probe(pair, starts, span, reach, _RATE // 2)
            slope = delays.slope_of(seen) or 0
            at_start = seen.lags - slope * seen.times
            together = np.unique(np.abs(at_start - at_start[:, None]) < delays.ACOUSTIC_SECONDS, axis=0)
            for agreed in sorted(together, key=np.count_nonzero, reverse=True)[:3]:
                time = seen.times[agreed][0]
                match = time, np.median(at_start[agreed]) + slope * time, slope
                if 2 * agreed.sum() > len(starts):  # the widest search first: within it, what does not loop decides
                    yield match
                else:
                    matches.append((agreed.sum(), -reach, match))
        yield from (match for *_, match in sorted(matches, reverse=True))


def _talker_lags(first: Recording, second: Recording, time: float, lag: float) -> Array:
    """What the talkers' own lags add to `lag` around `time`, from the whole band. Empty if `lag` is wrong."""
    rate = min(first.rate, second.rate)
    start = max(round((time - _CLOSE_LOOK_SECONDS / 2) * rate), 0)
    stop, shift = start + _CLOSE_LOOK_SECONDS * rate, round(lag * rate)
    one, other = (resampled(Picked(track, [0]), rate) for track in (first, second))
    pair = Stacked(Window(one, start, stop), [Window(other, start + shift, stop + shift)])
    reach = round(2 * delays.ACOUSTIC_SECONDS * rate)
    seen = delays.probe(pair, np.arange(0, pair.length, rate // 2), rate, reach).lags
    # A lag that is seldom seen is a reflection's, the voice's pitch, or chance.
    support = (np.abs(seen - seen[:, None]) < 4e-4).sum(axis=1)
    return np.asarray(seen[support >= max(3, support.max(initial=0) / 3)] + shift / rate - lag)
