"""One file for each microphone, as one recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bsscli.arrays import Array
from bsscli.audio.recording import Recording, display_name
from bsscli.audio.resample import resampled
from bsscli.dsp import delays
from bsscli.dsp.signal import InMemory, Picked, Signal, View, Window, pieces
from bsscli.repair.envelope import envelope_of

_RATE = 4000  # at which the tracks are compared
_EXCERPT_SECONDS = 900
_REACHES = (4, 40, 500)  # seconds by which starts may differ; each is tried if the one before finds nothing
_PROBES, _PROBE_SECONDS = 16, 3
_CLOSE_LOOK_SECONDS = 20
_NEAR_SECONDS = 0.01
_DAY = 86_400

Match = tuple[float, float, float]  # a time in one track, how much later its sound is in the other, and their drift


@dataclass(frozen=True)
class Stacked(View):
    """The channels of `signal`, then those of `others`."""

    others: Sequence[Signal]

    @property
    def channels(self) -> int:
        return self.signal.channels + sum(other.channels for other in self.others)

    def read(self, start: int, stop: int) -> Array:
        return np.concatenate([part.read(start, stop) for part in (self.signal, *self.others)])


def line_up(tracks: Sequence[Recording], align: bool) -> tuple[Signal, int | None, list[str]]:
    """From the earliest start to the latest end, at the highest rate; with its time reference, and warnings."""
    first, rate = tracks[0], max(track.rate for track in tracks)
    starts, warnings = [0.0], []  # in seconds after the first track's
    for index, track in enumerate(tracks[1:], 1):
        if not align:
            starts.append(0)
            continue
        guides = dict.fromkeys([0, index - 1])
        found = (starts[g] + gap for g in guides if (gap := _heard_gap(tracks[g], track)) is not None)
        name, start = display_name(track.path), next(found, None)
        if start is None and (start := _stamped_gap(first, track)) is None and not _alike(first, track):
            warnings.append(f"{name} shares no sound with the other tracks; it is taken to start with the first")
        elif start:
            side = "after" if start > 0 else "before"
            warnings.append(f"{name} starts {abs(start):.3f} s {side} the first track; it was lined up")
        starts.append(start or 0)
    warnings += [f"{display_name(t.path)} was resampled from {t.rate} to {rate} Hz" for t in tracks if t.rate != rate]

    signals, places = [resampled(track, rate) for track in tracks], [round(start * rate) for start in starts]
    begin, end = min(places), max(place + signal.length for place, signal in zip(places, signals, strict=True))
    # An overhang that is only an acoustic delay or rounding leaves the first track's timing as it is.
    begin = 0 if -begin < _NEAR_SECONDS * rate else begin
    end = signals[0].length if end - signals[0].length < _NEAR_SECONDS * rate else end
    placed = [Window(signal, begin - place, end - place) for place, signal in zip(places, signals, strict=True)]
    stamp = first.time_reference
    if stamp is not None and (stamp := round(stamp * rate / first.rate) + begin) < 0:
        stamp = stamp + _DAY * rate if first.time_reference else None
    return Stacked(placed[0], placed[1:]), stamp, warnings


def _alike(first: Recording, second: Recording) -> bool:
    return (first.rate, first.length) == (second.rate, second.length)


def _stamped_gap(first: Recording, second: Recording) -> float | None:
    """Seconds from one start to the other by the BWF stamps, if they make the tracks overlap."""
    if first.time_reference is None or second.time_reference is None:
        return None
    gap = (second.time_reference / second.rate - first.time_reference / first.rate + _DAY / 2) % _DAY - _DAY / 2
    return gap if -second.length / second.rate < gap < first.length / first.rate else None


def _heard_gap(first: Recording, second: Recording) -> float | None:
    """The same by the sound. The stamps, or equal starts, stand unless the lag is more than the room explains."""
    stamped = _stamped_gap(first, second)
    slack = delays.ACOUSTIC_SECONDS if stamped is not None or _alike(first, second) else _NEAR_SECONDS
    for gap in dict.fromkeys([stamped or 0, 0]):  # the clocks of two recorders may have been set apart
        for time, lag, slope in _candidates(first, second, gap):
            if len(seen := _talker_lags(first, second, time + max(gap, 0), lag - gap)):
                seen += lag - slope * time
                lag = delays.centre_of(seen)
                return gap if abs(lag) < slack or seen.min() < 0 < seen.max() else gap - lag
    return None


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
        for reach in dict.fromkeys(min(seconds * _RATE, pair.length) for seconds in _REACHES):
            times, seen = delays.probe(pair, starts, span, reach)
            slope = delays.slope_of(times, seen, _RATE) or 0
            at_start = seen - slope * times
            together = np.unique(np.abs(at_start - at_start[:, None]) < delays.ACOUSTIC_SECONDS * _RATE, axis=0)
            for agreed in sorted(together, key=np.count_nonzero, reverse=True)[:3]:
                time = times[agreed][0]
                yield time / _RATE, (np.median(at_start[agreed]) + slope * time) / _RATE, slope


def _talker_lags(first: Recording, second: Recording, time: float, lag: float) -> Array:
    """What the talkers' own lags add to `lag` around `time`, from the whole band. Empty if `lag` is wrong."""
    rate = min(first.rate, second.rate)
    start = max(round((time - _CLOSE_LOOK_SECONDS / 2) * rate), 0)
    stop, shift = start + _CLOSE_LOOK_SECONDS * rate, round(lag * rate)
    one, other = (resampled(Picked(track, [0]), rate) for track in (first, second))
    pair = Stacked(Window(one, start, stop), [Window(other, start + shift, stop + shift)])
    _, seen = delays.probe(
        pair, np.arange(0, pair.length, rate // 2), rate, round(2 * delays.ACOUSTIC_SECONDS * rate), 7000
    )
    # A lag that is seldom seen is a reflection's, the voice's pitch, or chance.
    support = (np.abs(seen - seen[:, None]) < 4e-4 * rate).sum(axis=1)
    return np.asarray((seen[support >= max(3, support.max(initial=0) / 3)] + shift) / rate - lag)
