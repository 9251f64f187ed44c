"""How far one channel lags another, from the sound that both hear."""

import numpy as np

from bsscli.arrays import TINY, Array
from bsscli.dsp.signal import Signal, padded

MAX_DRIFT = 1.2e-3  # crystals differ by 1e-4 or less; video's pull-down is 1e-3
ACOUSTIC_SECONDS = 0.03  # sound covers 10 m; a longer lag is not the room's doing
_TOP_HZ = 2000  # above this, the drift within one probe may blur the peak
_CLEAR = 7  # standard deviations; chance reaches about 5
_SPREAD_SECONDS = 0.006  # how far the lags of different talkers may lie from a common line


def probe(pair: Signal, starts: Array, span: int, reach: int, top_hz: int = _TOP_HZ) -> tuple[Array, Array]:
    """Times, and the lags of the second channel there, in samples, by GCC-PHAT within `reach`.

    Each probe is `span` samples long. Those without a clear peak are left out.
    """
    size = 1 << (span + 2 * reach).bit_length()
    coarse = 1 << max(0, (pair.rate // (4 * top_hz)).bit_length() - 1)  # samples to a step of the correlation
    band = np.hanning(min(size * top_hz // pair.rate, size // 2)).astype(np.float32)
    found = []
    for start in starts:
        near = padded(pair, start, start + span)[0]
        far = padded(pair, start - reach, start + span + reach)[1]
        cross = _whitened(far, size, pair.rate)[: len(band)] * _whitened(near, size, pair.rate)[: len(band)].conj()
        lag, height = strongest_lags(cross * band, size // coarse, either_sign=True, among=2 * reach // coarse + 1)
        if abs(height) > _CLEAR * np.linalg.norm(cross * band) * np.sqrt(size / (2 * span + 4 * reach)) + TINY:
            found.append((start + span / 2, lag * coarse - reach))
    times, lags = np.reshape(found, (-1, 2)).T
    return times, lags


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


def slope_of(times: Array, lags: Array, rate: int) -> float | None:
    """The drift that most probes agree on, if no arrangement of talkers in a room could explain it."""
    first, second = np.triu_indices(len(times), 1)
    if len(times) < 5:
        return None
    slopes = (lags[second] - lags[first]) / np.maximum(times[second] - times[first], 1)
    misses = lags - lags[first, None] - slopes[:, None] * (times - times[first, None])
    near = np.abs(misses) < _SPREAD_SECONDS * rate
    on = near[near.sum(axis=1).argmax()]
    steps = np.sort(lags[on])[1:-1]
    if on.mean() < 0.6 or len(steps) < 3 or np.ptp(steps) - np.diff(steps).max() < 2 * _SPREAD_SECONDS * rate:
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


def _whitened(x: Array, size: int, rate: int) -> Array:
    """A flat spectrum, of sound that is first made even in time too: loud syllables would match by chance."""
    x, block = np.diff(peak_normalised(x)), rate // 50
    blocks = np.pad(x, (0, -len(x) % block)).reshape(-1, block)
    spectrum = np.fft.rfft((blocks / (blocks.std(axis=1, keepdims=True) + 1e-7)).ravel(), size)
    return np.asarray(spectrum / (np.abs(spectrum) + TINY))
