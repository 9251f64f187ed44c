"""Finding clock drift: the rate at which one channel slips against another.

Drift slides the pattern of a room's reflections (see `dsp/delays.py`), steadily. A slip that no move could give shows
in a survey. A smaller one is measured between short segments, with the peaks taken out of their cross-correlations.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bsscli.arrays import TINY, Array, power
from bsscli.dsp import delays
from bsscli.dsp.signal import Signal
from bsscli.dsp.stft import spectra_of, window_size
from bsscli.repair.envelope import Envelope
from bsscli.repair.links import groups, phases_of, staggered
from bsscli.repair.steps import LEAST_SECONDS

MIN_SECONDS = 2.0
_FRAME_SECONDS = 0.064
_TOP_HZ, _ROUGH_HZ = 6000, 2000  # above the second, a strong drift blurs the peak within one probe
_SEGMENTS = 24
_SEGMENT_FRAMES = 14  # half overlapping
_PRECISION = 1e-5  # seconds to which a shift is measured; a slip of under three times this is left alone
_STRIDE_SECONDS = 3e-3  # a metre of path: no pattern survives a move that shifts it so far
_FAR = 0.4  # of the recording, over which a pattern must last
_STEADIER = 1.25  # what a correction must bring; less is no more than a slow move gives
_CHANCE = 0.22  # the likeness that patterns of different places reach


@dataclass(frozen=True)
class Trend:
    """What a survey shows of two clocks, from the pairs of sightings that are of a source in one place."""

    drift: float
    span: float  # seconds between the pair that lies furthest apart
    straight: bool  # whether the drift explains every pair

    @classmethod
    def of(cls, seen: delays.Sightings) -> "Trend | None":
        slips, gaps = seen.lags - seen.lags[:, None], seen.times - seen.times[:, None]
        alike = seen.alike()
        alike = (alike if alike.any() else np.abs(slips) < _PRECISION) & (gaps > 0)  # without a room, only a lag recurs
        if not alike.any():
            return None
        slips, gaps = slips[alike], gaps[alike]
        on = np.abs(slips - np.quantile(slips / gaps, 0.5, method="lower") * gaps) < LEAST_SECONDS
        drift = float(slips[on] @ gaps[on] / (gaps[on] @ gaps[on]))
        return cls(drift, gaps[on].max(), bool(on.all())) if on.sum() > 2 or not on.all() else None

    def in_step(self, seconds: float) -> bool:
        """Whether the two plainly keep time, in a recording of this length."""
        return self.straight and self.span > seconds / 3 and abs(self.drift) * seconds < 2 * _PRECISION


def measure(pair: Signal, found: Envelope, seen: delays.Sightings) -> tuple[float, float]:
    """The second channel's lag at the start, in seconds, and its drift; each is 0 where nothing shows one."""
    trend = Trend.of(seen)
    if trend and trend.in_step(pair.length / pair.rate):
        return _lag(seen, 0), 0
    if trend and trend.straight and abs(trend.drift) * trend.span > LEAST_SECONDS:
        lag, rough, sure = _lag(seen, trend.drift), trend.drift, abs(trend.drift) < delays.MAX_DRIFT
    else:
        lag, rough, sure = _rough_line(pair, found) or (_lag(seen, 0), 0, False)
    fine = _refined(pair, found, lag, rough)
    drift = rough * sure if fine is None else fine
    return lag if drift or not rough else _lag(seen, 0), drift


def _lag(seen: delays.Sightings, drift: float) -> float:
    """That of most sightings, at the start."""
    return next(map(delays.centre_of, groups(seen.lags - drift * seen.times)), 0)


def _rough_line(pair: Signal, found: Envelope) -> tuple[float, float, bool] | None:
    """(lag, drift, whether it is beyond doubt) by the peaks alone, where they slip by more than a frame can span."""
    rate, reach = pair.rate, round(delays.MAX_DRIFT * pair.length)
    if reach < _FRAME_SECONDS * rate / 2:
        return None
    starts, reach = found.loudest(_SEGMENTS, 2 * rate), reach + round(_FRAME_SECONDS * rate)
    seen = delays.probe(pair, starts, rate, reach, _ROUGH_HZ)
    if not (slope := delays.slope_of(seen)):
        return None
    # Steps too lie along a line, but the lag stands still between them.
    then = delays.probe(pair, starts + rate, rate, reach, _ROUGH_HZ)
    _, before, after = np.intersect1d(np.rint(seen.times * rate) + rate, np.rint(then.times * rate), True, True)
    if 2 * np.count_nonzero(np.abs(then.lags[after] - seen.lags[before]) < abs(slope) / 3) > len(after):
        return None
    far = abs(slope) * pair.length > 2 * delays.ACOUSTIC_SECONDS * rate  # further than any walk shifts the lag
    return _lag(seen, slope), slope, far


def _refined(pair: Signal, found: Envelope, lag: float, rough: float) -> float | None:
    """The drift by the patterns along a rough line; None if they do not recur."""
    size = window_size(_FRAME_SECONDS, pair.rate)
    span = size * (_SEGMENT_FRAMES + 1) // 2
    starts = found.loudest(min(_SEGMENTS, 2 * pair.length // span), span)
    lag *= abs(lag) > delays.ACOUSTIC_SECONDS or rough != 0
    moves = np.rint(lag * pair.rate + rough * starts).astype(int)
    frames = sliding_window_view(staggered(pair, starts, moves, span), size, axis=2)[:, :, :: size // 2]
    spectra = spectra_of(frames)[..., : min(size * _TOP_HZ // pair.rate, size // 2)]
    phases = phases_of(spectra[:, 0], spectra[:, 1])  # (segment, frame, bin)
    turn = np.pi * np.outer(np.arange(_SEGMENT_FRAMES) - (_SEGMENT_FRAMES - 1) / 2, np.arange(phases.shape[2]))

    def given(guess: float) -> float | None:
        """A strong drift blurs the pattern within a segment, unless a guess at it is taken out."""
        return _recurrence(phases * np.exp(1j * guess * turn).astype(np.complex64), starts, moves, size, pair.rate)

    guesses = [rough] if rough else [0, 0.6 * delays.MAX_DRIFT, -0.6 * delays.MAX_DRIFT]
    drift = next((drift for drift in map(given, guesses) if drift is not None), None)
    if not drift or not (drift := given(drift)):
        return drift

    def steadiness(slope: float) -> float:
        """How well the phases of the whole recording agree, once this drift is taken out."""
        slips = np.outer(slope * (starts + span / 2) - moves, np.arange(phases.shape[2]))
        within = (phases * np.exp(1j * slope * turn).astype(np.complex64)).sum(axis=1)
        return float(power((within * np.exp(2j * np.pi / size * slips)).sum(axis=0)).sum())

    return drift if steadiness(drift) > _STEADIER * steadiness(0) else 0


def _pattern(phases: Array) -> Array:
    """The spectrum (..., bin) of the cross-correlation without its peaks, from phases (..., frame, bin)."""
    bins = phases.shape[-1]
    correlation = np.fft.irfft(phases.mean(axis=-2), 1 << (2 * bins).bit_length())
    around = np.concatenate([correlation[..., -8:], correlation, correlation[..., :8]], axis=-1) ** 2
    nearby = sum(around[..., step : step + correlation.shape[-1]] for step in range(0, 17, 2)) / 9
    floor = 4 * np.abs(correlation).mean(axis=-1, keepdims=True) ** 2 + TINY
    return np.fft.rfft(correlation / (1 + nearby / floor), norm="ortho")[..., :bins]


def _peak(phases: Array) -> Array:
    """For a mix without a room, whose sources share one phase but for its sign. Squaring doubles any shift."""
    return np.asarray((phases**2).mean(axis=-2))


def _compare(early: Array, late: Array, period: float) -> tuple[Array, Array]:
    """By how many samples each late pattern has slid against the early one, and their likeness there, up to 1."""
    steps = 4 << early.shape[-1].bit_length()
    lags, heights = delays.strongest_lags(late * early.conj(), steps)
    norms = np.linalg.norm(early, axis=1) * np.linalg.norm(late, axis=1)
    return ((lags / steps + 0.5) % 1 - 0.5) * period, heights / (norms + TINY)


def _recurrence(phases: Array, starts: Array, moves: Array, size: int, rate: int) -> float | None:
    """The drift that pairs of segments show. `moves` is how much later the second channel's segments were cut."""
    span = size * (_SEGMENT_FRAMES + 1) // 2
    early, late = np.nonzero(starts[:, None] + span <= starts)
    gaps, moved = starts[late] - starts[early], moves[late] - moves[early]

    def vote(views: Array, period: float) -> float | None:
        shifts, likeness = _compare(views[early], views[late], period)
        alike = likeness > _CHANCE
        return _vote(gaps[alike] / rate, (shifts + moved)[alike] / rate, likeness[alike], np.ptp(starts) / rate)

    if (drift := vote(_pattern(phases), size)) is not None:
        return drift
    if drift := vote(peaks := _peak(phases), size / 2):
        # Unlike a talker's, the peak of a mix without a room starts from a lag of 0 and is nearly all there is.
        lag = drift * (starts + span / 2) - moves
        along = (peaks * np.exp(4j * np.pi / size * np.outer(lag, np.arange(peaks.shape[1])))).mean(axis=0)
        return drift if along.real.sum() > 0.9 * np.abs(along).sum() else None
    return drift


def _vote(gaps: Array, shifts: Array, likeness: Array, span: float) -> float | None:
    """The slope of shift over gap, both in seconds, that most pairs agree on; 0 if there is none to speak of.

    `span` is the gap between the first segment and the last.
    """
    if len(gaps) < 3:
        return None
    weights, slopes = (likeness - _CHANCE) * gaps, np.append(shifts / gaps, 0)[:, None]
    agree = np.abs(shifts - slopes * gaps) < _PRECISION + 0.04 * np.abs(slopes) * gaps
    on = agree[(agree @ weights).argmax()]
    if on.sum() < 3 or weights[on].sum() < 0.6 * weights.sum():
        return None
    slope, longest = float(weights[on] @ shifts[on] / (weights[on] @ gaps[on])), gaps[on].max()
    if abs(slope) * longest < 3 * _PRECISION:
        return 0
    # A slow move slides the pattern too, but the likeness fades with the distance; under drift it lasts.
    far = likeness[on & (gaps > max(longest / 2, _FAR * span))]
    best_far, best = (np.sort(some)[-4:].sum() / 4 for some in (far, likeness))
    lasts = best_far > max(0.82 * best, _CHANCE + 0.07) or abs(slope) * longest > _STRIDE_SECONDS
    return slope if lasts and abs(slope) < delays.MAX_DRIFT else None
