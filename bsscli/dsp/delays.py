"""How far one channel lags another, from the sound that both hear.

The cross-correlation of two microphones has a peak for each talker, and around it the fine pattern of the room's
reflections. A talker who moves, or who hands over to another, shifts the peak and changes the pattern. A clock that
slips shifts the peak and keeps the pattern.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bsscli.arrays import TINY, Array, unit
from bsscli.dsp.signal import Signal, padded

MAX_DRIFT = 1.2e-3  # crystals differ by 1e-4 or less; video's pull-down is 1e-3
ACOUSTIC_SECONDS = 0.03  # sound covers 10 m; a longer lag is not the room's doing
_TOP_HZ, _LOW_HZ = 4000, 150  # the band that is compared; below it lie hum and rumble
_CLEAR = 7  # standard deviations; chance reaches about 5
_EVEN_SECONDS, _PAUSE = 0.02, 0.3  # the blocks that are made equally loud, but for those below this share of the mean
_PATTERN_SECONDS = 0.002, 0.06  # from the peak; what lies nearer is the microphones' own response
_HIGHEST = 4  # times a pattern's mean size; what is higher may be another talker's peak
ALIKE = 0.27  # the cosine between two patterns; those of different places stay below 0.2
_BATCH = 1 << 21  # samples that are compared at once
_SPREAD_SECONDS = 0.006  # how far the lags of different talkers may lie from a common line


@dataclass(frozen=True)
class Sightings:
    """The moments at which two channels clearly hear the same sound."""

    times: Array  # seconds, in the first channel
    lags: Array  # seconds by which the second is later
    patterns: Array  # (sighting, lag), of unit length

    @classmethod
    def joined(cls, parts: Sequence["Sightings"]) -> "Sightings":
        return cls(*map(np.concatenate, zip(*((part.times, part.lags, part.patterns) for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, which: Array | slice) -> "Sightings":
        return Sightings(self.times[which], self.lags[which], self.patterns[which])

    def alike(self) -> Array:
        """(early, late): whether two sightings are of a source in one place, whatever their lags."""
        return np.triu(self.patterns @ self.patterns.T > ALIKE, 1)


class Probes:
    """Stretches of `span` samples from `starts` on, in which any two channels can be compared by GCC-PHAT.

    They are taken at about twice `top_hz`. If `exact`, at twice that, for aliasing costs up to 20 µs in a lag.
    """

    def __init__(
        self, signal: Signal, starts: Array, span: int, reach: int, top_hz: int = _TOP_HZ, exact: bool = False
    ) -> None:
        step = max(1, signal.rate // ((4 if exact else 2) * top_hz))
        self._rate, self._span, self._reach = signal.rate / step, span // step, -(-reach // step)
        self._times = (starts + span / 2) / signal.rate
        self._top, count, firsts = top_hz, step * (self._span + 2 * self._reach), starts - self._reach * step
        self._x = np.stack(
            [peak_normalised(block_means(padded(signal, at, at + count), step)) for at in firsts], axis=1
        )
        self._size = _size(self._span + 2 * self._samples(_PATTERN_SECONDS[1]))
        self._near = lru_cache(1)(lambda channel: self._weighted(self._cut(channel, slice(None), 0), self._size))

    def between(self, first: int, second: int) -> Sightings:
        """Probes without a clear peak within `reach` are left out."""
        size, near = self._size, self._near(first)
        correlations = np.fft.irfft(self._spectra(self._cut(second, slice(None), 0), size) * near, size)
        best, clear = _peaks(correlations, size, self._span)
        best, moves = (best + size // 2) % size - size // 2, np.zeros_like(best)
        clear &= np.abs(best) <= min(self._samples(ACOUSTIC_SECONDS), self._reach)
        # Only where no room's lag shows is the whole reach searched; a loop's repeats then do not count.
        # There pauses count in full, for a faint echo is heard in them.
        if len(rows := np.flatnonzero(~clear)):
            wide, count = _size(self._x.shape[2]), 2 * self._reach + 1
            cross = self._spectra(self._x[second, rows], wide, 0) * self._weighted(self._cut(first, rows, 0), wide, 0)
            lags, clear[rows] = _peaks(np.fft.irfft(cross, wide), count, self._span + count)
            best[rows], moves[rows] = 0, lags - self._reach
        for row in rows[clear[rows]]:
            again = self._spectra(self._cut(second, slice(row, row + 1), moves[row]), size)
            correlations[row] = np.fft.irfft(again * near[row], size)
        fine, patterns = self._around(correlations[clear], best[clear])
        return Sightings(self._times[clear], ((best + moves)[clear] + fine) / self._rate, patterns)

    def _around(self, correlations: Array, best: Array) -> tuple[Array, Array]:
        """How far each peak lies from the sample `best`, and the pattern around it."""
        inner, outer = map(self._samples, _PATTERN_SECONDS)
        half = _size(outer)
        lags = best[:, None] + np.fft.ifftshift(np.arange(-half, half))
        cross = np.fft.rfft(np.take_along_axis(correlations, lags % self._size, axis=1))
        quarters, peaks = strongest_lags(cross * _turns(-2, half), 8 * half, either_sign=True, among=17)
        fine = quarters / 4 - 2
        # The odd part has neither the peak nor the ghosts of it that a voice's pitch puts on both sides.
        odd = np.fft.irfft(1j * (cross * _turns(fine[:, None], half)).imag)[:, inner:outer] * np.sign(peaks)[:, None]
        most = _HIGHEST * np.abs(odd).mean(axis=1, keepdims=True)
        return fine, unit(odd.clip(-most, most), axis=1).astype(np.float32)

    def _samples(self, seconds: float) -> int:
        return round(seconds * self._rate)

    def _cut(self, channel: int, rows: Array | slice, move: int) -> Array:
        return self._x[channel, rows, self._reach + move : self._reach + move + self._span]

    def _weighted(self, x: Array, size: int, pause: float = _PAUSE) -> Array:
        hertz = np.fft.rfftfreq(size, 1 / self._rate).astype(np.float32)
        band = np.minimum(hertz / _LOW_HZ, 1) * np.cos(np.pi / 2 * np.minimum(hertz / self._top, 1))
        return np.asarray(self._spectra(x, size, pause).conj() * band)

    def _spectra(self, x: Array, size: int, pause: float = _PAUSE) -> Array:
        """Flat spectra, of sound that is first made more even in time too: loud syllables would match by chance."""
        block = min(self._samples(_EVEN_SECONDS), x.shape[1] - 1)
        blocks = np.diff(x)[:, : (x.shape[1] - 1) // block * block].reshape(len(x), -1, block)
        levels = np.sqrt(np.vecdot(blocks, blocks))[..., None]
        blocks = blocks / (levels + pause * levels.mean(axis=1, keepdims=True) + 1e-6)
        spectra = np.fft.rfft(blocks.reshape(len(x), -1), size)
        return np.asarray(spectra * (1 / (np.abs(spectra) + np.float32(TINY))))


def _size(samples: int) -> int:
    return 1 << (samples - 1).bit_length()


def _peaks(correlations: Array, among: int, spread: int) -> tuple[Array, Array]:
    """The highest of the first `among` lags in each row, and whether it is clear. Chance fills `spread` lags."""
    heights = np.abs(correlations[:, :among])
    chance = np.sqrt(np.vecdot(correlations, correlations) / spread)
    return heights.argmax(axis=1), heights.max(axis=1) > _CLEAR * chance + TINY


def probe(pair: Signal, starts: Array, span: int, reach: int, top_hz: int = _TOP_HZ, exact: bool = False) -> Sightings:
    """The sightings between two channels, for any number and size of probes."""
    count = max(1, _BATCH // (span + 2 * reach))
    batches = (Probes(pair, starts[at : at + count], span, reach, top_hz, exact) for at in range(0, len(starts), count))
    return Sightings.joined([probes.between(0, 1) for probes in batches])


def block_means(x: Array, step: int) -> Array:
    """(channel, sample) at a lower rate, cheaply. What the means alias is weak, and does not share a delay's phases."""
    if step == 1:
        return x
    with np.errstate(all="ignore"):
        return np.asarray(
            x[:, : x.shape[1] // step * step].reshape(len(x), -1, step) @ np.full(step, 1 / step, x.dtype)
        )


def _turns(samples: Array | float, half: int) -> Array:
    """What advances the spectrum of 2 `half` samples by `samples`."""
    return np.asarray(np.exp(1j * np.pi / half * samples * np.arange(half + 1)))


def strongest_lags(
    cross: Array, steps: int, *, either_sign: bool = False, among: int | None = None
) -> tuple[Array, Array]:
    """Where the correlations of cross-spectra (..., bin) peak, in `steps` to a period, and their heights there.

    Only the first `among` steps are searched. A lag lies between steps, at the top of the cosine through three.
    """
    correlations = np.fft.irfft(cross, steps) * (steps / 2)
    best = (np.abs(correlations) if either_sign else correlations)[..., :among].argmax(axis=-1)[..., None]
    left, peak, right = (np.take_along_axis(correlations, (best + side) % steps, -1)[..., 0] for side in (-1, 0, 1))
    pitch = np.arccos(np.clip((left + right) / (2 * peak + TINY), -0.999, 0.99999))
    return best[..., 0] + np.arctan((right - left) / (2 * np.sin(pitch) * peak + TINY)) / pitch, peak


def slope_of(seen: Sightings) -> float | None:
    """The drift that most sightings agree on, if no arrangement of talkers in a room could explain it."""
    times, lags, (first, second) = seen.times, seen.lags, np.triu_indices(len(seen), 1)
    if len(times) < 5:
        return None
    slopes = (lags[second] - lags[first]) / np.maximum(times[second] - times[first], 1e-4)
    misses = lags - lags[first, None] - slopes[:, None] * (times - times[first, None])
    near = np.abs(misses) < _SPREAD_SECONDS
    on = near[near.sum(axis=1).argmax()]
    steps = np.sort(lags[on])[1:-1]
    if on.mean() < 0.6 or len(steps) < 3 or np.ptp(steps) - np.diff(steps).max() < 2 * _SPREAD_SECONDS:
        return None  # one jump between two lags is a change of talker
    return float(np.polyfit(times[on], lags[on], 1)[0])


def centre_of(lags: Array) -> float:
    """Midway between the talkers' lags, which is as near to the clocks' difference as sound can tell."""
    return float(np.quantile(lags, [0.1, 0.9], method="nearest").mean())


def peak_normalised(x: Array) -> Array:
    """Finite float32 without an offset and with a peak of 1 along the last axis, from any level."""
    x = np.nan_to_num(x / 4, posinf=0, neginf=0)
    x = x - x[..., :1]
    x = (x / np.maximum(np.abs(x).max(axis=-1, keepdims=True), np.finfo(x.dtype).tiny)).astype(np.float32)
    return np.asarray(x - x.mean(axis=-1, keepdims=True))
