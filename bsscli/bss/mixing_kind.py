"""Whether the channels differ by gains alone, or by delays and echoes too.

Under real gains, the imaginary part of x xᴴ at a time-frequency point comes only from the chance phases of different
sources, so it is unrelated from one frame to another. A delay or an echo gives it a sign that each bin keeps.
So do a desk's reverb and the partials that instruments share, but those phases stay small beside the spread of levels.
"""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import TINY, Array, herm, power
from bsscli.dsp.stft import spectra_of, window_size

_SECONDS = 0.064
_FRAMES = 96  # the loudest ones; more add little
_LEAST_FRAMES = 24  # a short clip gets a shorter window
_TOP_HERTZ = 8000
_CLEAR = 0.4  # an agreement that repeats do not reach
_MARGIN = 1.25  # times chance, which phases need where levels tell of a panned mix; more would hide close microphones
_TWO_HALVES, _FOR_A_HALF = 12, 4  # seconds from which each half is also judged, and the times chance that it needs
_FINEST = 0.002  # radians; a point at a smaller angle has less than a vote
_NEGLIGIBLE = 1e-4  # phase differences of about a degree, as between analogue channels
_SMALL_SINE = 0.25  # the median sine of the phase differences: up to 0.2 in a panned mix, from 0.35 in a room
_MOSTLY_LEVELS = 1.15  # the spread of levels in nepers over that of phases: below 1 in a room, however small the array


@dataclass(frozen=True)
class Evidence:
    instantaneous: bool
    why: str  # a sentence for the report
    panned: bool = False  # phases persist, but it is levels that set the sources apart


def delay_evidence(x: Array, rate: int) -> Evidence:
    """The verdict on a clip (channel, sample). A loud jingle from a desk must not hide the room in its other half."""
    whole = _evidence(x, rate, margin=1)
    if whole.instantaneous and len(x) > 1 and x.shape[1] > _TWO_HALVES * rate:
        halves = (_evidence(half, rate, margin=_FOR_A_HALF) for half in np.array_split(x, 2, axis=1) if half.any())
        return next((half for half in halves if not half.instantaneous and not half.panned), whole)
    return whole


def _evidence(x: Array, rate: int, margin: float) -> Evidence:
    if len(x) == 1:
        return Evidence(True, "The channels differ only in gain, so there is one source.")
    spectra = _loud_spectra(x, rate)
    frames = spectra.shape[-1]
    # Under a short clip's short window, successive frames agree whatever the mixing.
    chances = 0.002 + 0.45 / frames, 0.003 + 0.22 / np.sqrt(frames) if frames > 1.5 * _LEAST_FRAMES else 1
    agreement, chance = max(zip(_agreements(spectra), chances, strict=True), key=lambda pair: pair[0] / pair[1])
    if chance < agreement < _CLEAR and (once := _one_pass(x, rate)) is not None:
        return _evidence(once, rate, margin)  # a loop's repeats would pass for persistence
    figure = f"(agreement {max(agreement, 0):.3f}; chance gives up to {chance:.3f})"
    if agreement > margin * chance:
        if not (panned := _panned(spectra)) or agreement > _MARGIN * chance:
            why = f"Phase differences between channels persist {figure}, so there are delays or echoes."
            return Evidence(False, why, panned)
        return Evidence(
            True, f"The channels differ in gain, and hardly in phase {figure}, so the mixing is instantaneous."
        )
    return Evidence(True, f"No phase difference between channels persists {figure}, so the mixing is instantaneous.")


def _panned(spectra: Array) -> bool:
    level = power(spectra).sum(axis=1)
    usual = level.mean(axis=1, keepdims=True)
    weights = ((level > usual / 2) * usual**0.15).ravel() + TINY
    ratios = np.moveaxis((spectra[:, 1:] + 1e-9) / (spectra[:, :-1] + 1e-9), 1, 0).reshape(-1, len(weights))
    sines = np.abs(ratios.imag / np.abs(ratios)).mean(axis=0)
    middle, high = np.quantile(sines, [0.5, 0.8], weights=weights, method="inverted_cdf")
    if middle > _SMALL_SINE:
        return False
    levels = np.quantile(np.log(np.abs(ratios)), [0.1, 0.9], axis=1, weights=weights, method="inverted_cdf")
    return bool(np.mean(levels[1] - levels[0]) / 2 > _MOSTLY_LEVELS * high)


def _one_pass(x: Array, rate: int) -> Array | None:
    """The longest stretch from one copy of the clip's loudest quarter second to the next; None if it is heard once."""
    wave, width = np.diff(x[0]).astype(np.float64), rate // 4  # without the bass, a held note is no copy of itself
    total = np.cumsum(np.square(wave))
    energies = total[width:] - total[:-width]
    if len(energies) < rate:
        return None
    start, size = energies.argmax() + 1, 1 << len(wave).bit_length()
    products = np.fft.irfft(np.fft.rfft(wave, size) * np.fft.rfft(wave[start : start + width], size).conj())
    (copies,) = np.nonzero(products[: len(energies)] > 0.9 * energies.max())
    gaps = np.diff(copies)
    if gaps.max(initial=0) < rate // 2:
        return None
    return x[:, copies[gaps.argmax()] : copies[gaps.argmax() + 1]]


def _agreements(spectra: Array) -> tuple[float, float]:
    """The mean cosine between Im(x xᴴ) of two frames in one bin: 0 for gains alone, 1 for one delayed source.

    First over all pairs of frames; then over successive ones, because sources in mirrored places cancel in the first.
    """
    level = power(spectra).sum(axis=1)
    own = np.sqrt(np.maximum(level**2 - power((spectra * spectra).sum(axis=1)), 0) / 2)  # |Im(x xᴴ)|
    # Loud points get one vote each, however small their angle: bleed into a close microphone turns it very little.
    votes = 1 / ((own + _FINEST * level) * (1 + 0.1 * level.mean(axis=1, keepdims=True) / (level + TINY)) + TINY)
    z, own, level = spectra * np.sqrt(votes)[:, None], own * votes, level * votes

    squares = np.square(own).sum(axis=1)
    every = np.square((z @ herm(z)).imag).sum(axis=(1, 2)) - squares
    every /= own.sum(axis=1) ** 2 - squares + _NEGLIGIBLE * level.sum(axis=1) ** 2 + TINY
    now, then = z[..., :-1], z[..., 1:]
    near = (power((now * then.conj()).sum(axis=1)) - power((now * then).sum(axis=1))).sum(axis=1) / 2
    near /= np.vecdot(own[:, :-1], own[:, 1:]) + _NEGLIGIBLE * np.vecdot(level[:, :-1], level[:, 1:]) + TINY

    spectrum = power(spectra).mean(axis=(1, 2))
    weights = np.maximum(spectrum - 1.1 * np.sort(spectrum)[len(spectrum) // 3], 0.001 * spectrum) ** 0.25  # over hiss
    weights /= weights.sum() + TINY
    return float(weights @ every), float(weights @ near)


def _loud_spectra(x: Array, rate: int) -> Array:
    """Spectra (bin, channel, frame) of the loudest disjoint frames, with the channels at one level."""
    size = window_size(min(_SECONDS, x.shape[1] / rate / _LEAST_FRAMES), rate)
    frames = x[:, : x.shape[1] // size * size].reshape(len(x), -1, size)
    energy = np.einsum("nts,nts->nt", frames, frames)
    scale = (energy.mean(axis=1) / size + TINY) ** -0.5
    loudest = np.sort(np.argsort(scale**2 @ energy)[-_FRAMES:])
    spectra = spectra_of(frames[:, loudest])
    kept = spectra[..., 1 : max(min(size * _TOP_HERTZ // rate, size // 2), 8)] * scale[:, None, None]
    return np.ascontiguousarray(kept.transpose(2, 0, 1), np.complex128)
