"""Finding clock drift: the rate at which one channel slips against another.

The cross-correlation of two microphones has a peak for each talker, and around it the fine pattern of the room's
reflections. Drift slides all of it, steadily. A talker who moves, or who hands over to another, shifts the peak too,
but changes the pattern. So the peaks are taken out, and only a pattern that recurs with a shift counts.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bsscli.arrays import TINY, Array
from bsscli.dsp import delays
from bsscli.dsp.signal import Signal, padded
from bsscli.dsp.stft import spectra_of, window_size
from bsscli.repair.envelope import Envelope

MIN_SECONDS = 2.0
_FRAME_SECONDS = 0.064
_TOP_HZ = 6000
_SEGMENTS = 24
_SEGMENT_FRAMES = 14  # half overlapping
_GLANCE_FRAMES = 10
_PRECISION = 1e-5  # seconds to which a shift is measured; a slip of under three times this is left alone
_STRIDE_SECONDS = 3e-3  # a metre of path: no pattern survives a move that shifts it so far
_CHANCE = 0.22  # the likeness that patterns of different places reach


def in_step(signal: Signal, found: Envelope) -> Array:
    """A glance, (channel,): whether each plainly keeps time with the first, early and late in the recording."""
    size = window_size(_FRAME_SECONDS, signal.rate)
    starts = found.loudest(4 * _GLANCE_FRAMES, size).reshape(4, -1)[[0, 3]]
    frames = np.stack([signal.read(start, start + size) for start in starts.ravel()], axis=1)
    spectra = _spectra(frames.reshape(-1, *starts.shape, size), signal.rate)
    steady, phases = np.arange(signal.channels) == 0, _phases(spectra[0], spectra[1:])
    for view, period in (_pattern, size), (_peak, size / 2):
        if not steady.all():
            early, late = view(phases[~steady[1:]]).swapaxes(0, 1)
            shifts, likeness = _compare(early, late, period)
            steady[~steady] = (np.abs(shifts) < 2 * _PRECISION * signal.rate) & (likeness > 0.8 * _CHANCE)
    return np.asarray(steady)


def measure(pair: Signal, found: Envelope) -> tuple[float, float] | None:
    """The second channel's lag at the start, in samples, and its drift: (0, 0) in time, None where nothing tells."""
    lag, rough = _rough_line(pair, found)
    size = window_size(_FRAME_SECONDS, pair.rate)
    span = size * (_SEGMENT_FRAMES + 1) // 2
    starts = found.loudest(min(_SEGMENTS, 2 * pair.length // span), span)
    moves = np.rint(lag + rough * starts).astype(int)
    ends = zip(starts, starts + moves, strict=True)
    segments = np.array([(padded(pair, a, a + span)[0], padded(pair, b, b + span)[1]) for a, b in ends])
    spectra = _spectra(sliding_window_view(segments, size, axis=2)[:, :, :: size // 2], pair.rate)
    phases = _phases(spectra[:, 0], spectra[:, 1])  # (segment, frame, bin)
    turn = np.pi * np.outer(np.arange(_SEGMENT_FRAMES) - (_SEGMENT_FRAMES - 1) / 2, np.arange(phases.shape[2]))

    def given(guess: float) -> float | None:
        """A strong drift blurs the pattern within a segment, unless a guess at it is taken out."""
        return _recurrence(phases * np.exp(1j * guess * turn).astype(np.complex64), starts, moves, size, pair.rate)

    guesses = [rough] if rough else [0, 0.6 * delays.MAX_DRIFT, -0.6 * delays.MAX_DRIFT]
    if drift := next((drift for drift in map(given, guesses) if drift is not None), None):
        drift = given(drift)
    if drift is None and abs(rough) * pair.length > 2 * delays.ACOUSTIC_SECONDS * pair.rate:
        drift = rough  # no walk between two microphones shifts the lag so far
    if drift is None:
        return None
    return lag if drift and abs(lag) > delays.ACOUSTIC_SECONDS * pair.rate else 0, drift


def _rough_line(pair: Signal, found: Envelope) -> tuple[float, float]:
    """(lag, drift) where the channels slip by more than a frame can span; else (0, 0)."""
    reach, frame = round(delays.MAX_DRIFT * pair.length), round(_FRAME_SECONDS * pair.rate)
    if reach > frame // 2:
        starts = found.loudest(_SEGMENTS, pair.rate)
        times, seen = delays.probe(pair, starts, pair.rate, reach + frame)
        if slope := delays.slope_of(times, seen, pair.rate):
            return delays.centre_of(seen - slope * times), slope
    return 0, 0


def _spectra(frames: Array, rate: int) -> Array:
    size = frames.shape[-1]
    return spectra_of(frames)[..., : min(size * _TOP_HZ // rate, size // 2)]


def _phases(first: Array, second: Array) -> Array:
    cross = second * first.conj()
    return np.asarray(cross * (1 / (np.abs(cross) + np.float32(TINY))))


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
        return _vote(gaps[alike] / rate, (shifts + moved)[alike] / rate, likeness[alike])

    if (drift := vote(_pattern(phases), size)) is not None:
        return drift
    if drift := vote(peaks := _peak(phases), size / 2):
        # Unlike a talker's, the peak of a mix without a room starts from a lag of 0 and is nearly all there is.
        lag = drift * (starts + span / 2) - moves
        along = (peaks * np.exp(4j * np.pi / size * np.outer(lag, np.arange(peaks.shape[1])))).mean(axis=0)
        return drift if along.real.sum() > 0.9 * np.abs(along).sum() else None
    return drift


def _vote(gaps: Array, shifts: Array, likeness: Array) -> float | None:
    """The slope of shift over gap, both in seconds, that most pairs agree on; 0 if there is none to speak of."""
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
    best_far, best = (np.sort(some)[-4:].mean() for some in (likeness[on & (gaps > longest / 2)], likeness))
    lasts = best_far > max(0.82 * best, _CHANCE + 0.07) or abs(slope) * longest > _STRIDE_SECONDS
    return slope if lasts and abs(slope) < delays.MAX_DRIFT else None
