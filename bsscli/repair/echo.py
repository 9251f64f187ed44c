"""Taking out bleed that comes too late for a separator's filters: a call's echo, or what headphones leak.

Each channel with an echo is predicted from the late sound of its sources, in every bin, by least squares that count
each point by the inverse of its power. So the filter is learnt where the channel's own talker pauses.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bsscli.arrays import Array, decibels, power
from bsscli.dsp import delays
from bsscli.dsp.regress import filtered, fit_filters
from bsscli.dsp.signal import InMemory, Picked, Signal
from bsscli.dsp.smooth import smoothed
from bsscli.dsp.stft import Stft
from bsscli.repair import steps
from bsscli.repair.drift import Trend
from bsscli.repair.envelope import Envelope, envelope_of
from bsscli.repair.links import Survey, groups
from bsscli.repair.views import processed

_FRAME_SECONDS, _OVERLAP = 0.096, 3
_TAPS = range(-1, 11)  # frames: a third of a second of a loudspeaker's room
_FLOORS = 1, 0.03, 0.001  # in each round, no point counts as quieter than this share of its bin's mean
_TURNS = 3  # that channels take which echo each other
_MOST_PATHS = 3  # into one channel
_TOP_HZ = 4000  # up to which a filter is judged
_PIECE_SECONDS, _MARGIN_SECONDS = 30, 2  # each piece has a filter of its own, since people move
_ANCHORS, _ANCHOR_SECONDS = 3, 3  # stretches with echo that join every fit, in case the piece has little


@dataclass(frozen=True)
class Path:
    source: int
    target: int
    lag: int  # samples, at the start
    jumps: tuple[steps.Step, ...] = ()  # as a call's buffers make

    def lags(self, times: Array) -> Array:
        """At these samples of the target."""
        totals = np.cumsum([self.lag, *(jump.size for jump in self.jumps)])
        return totals[np.searchsorted([jump.second for jump in self.jumps], times)]

    def late(self, row: Array, times: Array) -> Array:
        """A stretch of the source, as late as its echo."""
        return np.pad(row, 1).take(np.arange(1, len(row) + 1) - self.lags(times), mode="clip")


def remove(signal: Signal, found: Envelope, survey: Survey) -> tuple[Signal, list[Path]]:
    """The signal without its late echoes, at the same times, and the paths that they took."""
    if not (paths := _paths(survey, signal)):
        return signal, []
    rate, short = signal.rate, signal.length <= _PIECE_SECONDS * signal.rate
    span = signal.length if short else _ANCHOR_SECONDS * rate
    sources = (found.only([c]) for c in sorted({path.source for path in paths}))
    starts = [0] if short else [at for source in sources for at in source.loudest(_ANCHORS, span)]
    trial, times = np.hstack([signal.read(at, at + span) for at in starts]), np.add.outer(starts, range(span)).ravel()
    if not (paths := [path for path in paths if _pays(trial, times, rate, path)]):
        return signal, []
    rest = InMemory(_cancelled(trial, times, rate, paths), rate)  # a strong echo may have hidden a weak one
    known = {(path.source, path.target) for path in paths}
    more = [path for path in _paths(Survey(rest, envelope_of(rest))) if (path.source, path.target) not in known]
    more = [path for path in more if _pays(rest.samples, times, rate, path)]
    if short:
        return replace(rest, samples=_cancelled(trial, times, rate, paths + more)) if more else rest, paths + more

    def work(x: Array, start: int) -> Array:
        return _cancelled(np.hstack([x, trial]), np.append(start + np.arange(x.shape[1]), times), rate, paths + more)

    return processed(signal, work, _PIECE_SECONDS * rate, _MARGIN_SECONDS * rate), paths + more


def _paths(survey: Survey, signal: Signal | None = None) -> list[Path]:
    """The late lags between two channels, the most frequent first. With `signal`, also their jumps."""
    rooms: list[int] = []  # for each channel, the first of those that it shares a room with
    for channel in range(survey.channels):
        rooms.append(next((k for k in sorted(set(rooms)) if survey.together(k, channel)), channel))
    pairs = [(a, b) for b in range(survey.channels) for a in range(b) if rooms[a] != rooms[b] or a == rooms[b]]
    counted = [entry for pair in pairs for entry in _between(survey, *pair, signal)]
    best = [path for _, path in sorted(counted, key=lambda entry: -entry[0])]
    return [path for n, path in enumerate(best) if sum(p.target == path.target for p in best[:n]) < _MOST_PATHS]


def _between(survey: Survey, first: int, second: int, signal: Signal | None) -> Iterator[tuple[int, Path]]:
    # In one room, a high late peak may be a wall's or a held note's. So there it must be later, and recur.
    both, factor = survey.between(first, second), 1 + survey.together(first, second)
    for sign, ends in (1, [first, second]), (-1, [second, first]):
        seen = both[sign * both.lags > factor * delays.ACOUSTIC_SECONDS]
        jumpy = signal and (trend := Trend.of(seen)) and not trend.straight
        path = Path(ends[0], ends[1], 0, tuple(steps.find(Picked(signal, ends))) if signal and jumpy else ())
        for lags in groups(sign * seen.lags - path.lags(seen.times * survey.rate) / survey.rate, factor):
            yield len(lags), replace(path, lag=round(lags.min() * survey.rate))


def _pays(x: Array, times: Array, rate: int, path: Path) -> bool:
    """Whether a filter that is fitted to three quarters of each second makes the last quarter quieter."""
    stft = Stft.lasting(_FRAME_SECONDS, rate, _OVERLAP)
    target, source = stft.forward(np.array([[x[path.target]], [path.late(x[path.source], times)]]), padded=True)
    fitted = np.arange(target.shape[1]) * stft.hop % rate < 3 * rate / 4
    judged = np.ix_(~fitted, stft.hertz(rate) < min(_TOP_HZ, rate / 2))
    gains = decibels(_variance(target)[judged] / _variance(target - _echo(target, source, fitted))[judged])
    return bool(gains.sum() > 0)


def _cancelled(x: Array, times: Array, rate: int, paths: list[Path]) -> Array:
    stft, y = Stft.lasting(_FRAME_SECONDS, rate, _OVERLAP), x.copy()
    targets = {path.target for path in paths}
    for _ in range(_TURNS if any(path.source in targets for path in paths) else 1):
        for target in sorted(targets):
            # What a channel sends on may lack the echo that it took in. So that echo is an input too, once known.
            inputs = [(path, x[path.source]) for path in paths if path.target == target]
            inputs += [(path, taken) for path, row in inputs if (taken := row - y[path.source]).any()]
            spectra = stft.forward(np.array([x[target], *(path.late(row, times) for path, row in inputs)]), padded=True)
            echo = _echo(spectra[:1], spectra[1:])
            # Where a gate or a mute has already taken the echo out, subtracting would put it back.
            echo[power(spectra[:1] - echo).sum(axis=2) > 2 * power(spectra[:1]).sum(axis=2)] = 0
            y[target] = (x[target] - stft.inverse(echo, x.shape[1])[0]) * (x[target] != 0)
    return y


def _echo(target: Array, inputs: Array, frames: Array | bool = True) -> Array:
    """What `inputs` predict of `target` (1, frame, bin), by a filter that is fitted to `frames` or to all."""
    echo, counts = np.zeros_like(target), np.asarray(target.any(axis=(0, 2)) & frames)
    for floor in _FLOORS:
        variance = _variance(target - echo)
        mean = variance.mean(axis=0)
        weights = counts[:, None] * mean / (variance + floor * mean)
        echo = filtered(inputs, _TAPS, fit_filters(target, inputs, _TAPS, weights))
    return echo


def _variance(spectra: Array) -> Array:
    return np.asarray(smoothed(power(spectra), frames=3, bins=5)[0] + np.float32(1e-20))
