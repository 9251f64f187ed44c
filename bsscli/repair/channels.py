"""Channels that add nothing: dead, stuck, only hiss, or made of the others."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bsscli.arrays import TINY, Array, power, unit
from bsscli.dsp.delays import peak_normalised
from bsscli.dsp.signal import Picked, Signal
from bsscli.dsp.stft import spectra_of, window_size
from bsscli.repair import dropouts
from bsscli.repair.envelope import Envelope

_INAUDIBLE = 1e-9  # of the loudest channel's swing
_STEADY = 2.5  # noise never keeps up more than this many times its usual swing
_STRETCHES, _FRAMES, _BAND = 24, 4, 16  # what is listened to for hiss, and the bins that are pooled
_NOTE_BINS, _NOTES = 128, 0.07  # up to 2 kHz, a note's partials last from frame to frame by more than this correlation
_EXACT = 1e-9  # the share of a channel's power that float arithmetic leaves unexplained in a mix of others
_ROUNDED = 3e-3  # the most that is put down to rounding to integers


def useless(signal: Signal, found: Envelope, levels: Array) -> dict[int, str]:
    """The channels that hold no sound worth having, each with what it is. `levels` is their RMS in `signal`."""
    aside = _lifeless(found, levels)
    if not (live := [c for c in range(signal.channels) if c not in aside]):
        return aside
    aside |= dict.fromkeys(_hissing(signal, found, live), "holds only hiss")
    live = [c for c in live if c not in aside]
    gaps = dropouts.find(Picked(signal, live), found.only(live))
    return aside | {live[c]: f"drops out for {gaps[c].mean():.0%} of the time" for c in dropouts.too_patchy(gaps)}


def _lifeless(found: Envelope, levels: Array) -> dict[int, str]:
    amplitudes = found.sustained if found.sustained.any() else found.amplitudes.max(axis=1)
    stuck = np.abs(found.offsets) > found.amplitudes.max(axis=1)
    return {
        int(c): "is stuck at one value" if stuck[c] else "is silent"
        for c in np.flatnonzero((amplitudes <= _INAUDIBLE * amplitudes.max()) | (levels < _INAUDIBLE**2))
    }


def _hissing(signal: Signal, found: Envelope, live: list[int]) -> list[int]:
    """Those of `live` that hold steady noise and nothing of what the others hear."""
    usual = {c: np.sort(found.amplitudes[c])[-(np.count_nonzero(found.amplitudes[c]) + 1) // 2] for c in live}
    lively = [c for c in live if found.sustained[c] / _STEADY > usual[c]]
    suspects = [c for c in live if lively and c not in lively and not _follows(found, c, lively)]
    size = window_size(0.064, signal.rate)
    count = min(_STRETCHES, signal.length // (_FRAMES * size))
    if not suspects or count < 4:
        return []
    starts = found.only(lively).loudest(count, _FRAMES * size)
    x = peak_normalised(np.hstack([signal.read(start, start + _FRAMES * size) for start in starts]))
    spectra = spectra_of(sliding_window_view(x, size, axis=1)[:, ::size])[..., 2:]
    flickers = {c for c in suspects if len(np.unique([found.lows[c], found.highs[c]])) <= 3}  # the last bit
    return [
        c for c in suspects if (c in flickers or _is_noise(spectra[c])) and not _coherent(spectra[c], spectra[lively])
    ]


def _follows(found: Envelope, channel: int, others: list[int]) -> bool:
    """Whether a channel swells with one of the others, which spares the look at its spectrum."""
    amplitudes = found.amplitudes[[channel, *others]]
    amplitudes = amplitudes[:, amplitudes.all(axis=0)]
    if amplitudes.shape[1] < 100:
        return False
    changes = np.diff(np.log(amplitudes))
    changes = unit(np.clip(changes, -0.5, 0.5), axis=1)
    return bool((changes[1:] @ changes[0]).max() > 0.2)


def _is_noise(spectra: Array) -> bool:
    """Whether (frame, bin) keeps its bands' power from stretch to stretch, and holds no notes. Hum is no note."""
    powers = power(spectra[:, : spectra.shape[1] // _BAND * _BAND]).reshape(len(spectra) // _FRAMES, _FRAMES, -1)
    if len(powers := powers[powers.max(axis=2).min(axis=1) > 0]) < 2:  # without digital silence
        return True
    bands = powers.reshape(len(powers), _FRAMES, -1, _BAND).mean(axis=(1, 3))
    partials = np.log(powers[..., :_NOTE_BINS] + TINY)
    partials -= partials.mean(axis=(0, 1))
    lasting = np.mean(partials[:, 1:] * partials[:, :-1]) / (np.mean(partials**2) + TINY)
    return bool(np.mean(np.log(bands + TINY).std(axis=0) > 0.35) < 0.1 and lasting < _NOTES)


def _coherent(spectra: Array, others: Array) -> bool:
    """Whether (frame, bin) shares more with any of (channel, frame, bin) than chance gives."""
    own, theirs = power(spectra), power(others)
    shared = power((others * spectra.conj()).sum(axis=1))
    beyond_chance = shared > 6 * (theirs * own.mean(axis=0)).sum(axis=1)  # by chance, in one bin of 400
    return bool((beyond_chance.mean(axis=1) > 0.03).any() or (beyond_chance @ own.sum(axis=0) > own.sum() / 2).any())


def independent(correlation: Array, live: list[int], noise: Callable[[], Array]) -> list[int]:
    """What is left of `live` without copies and mixes. `noise` gives the share of each one's power that is rounding."""
    kept = list(live)
    while len(kept) > 1:
        inverse = np.linalg.inv(correlation[np.ix_(kept, kept)] + 1e-12 * np.eye(len(kept)))
        unexplained = 1 / np.abs(np.diag(inverse))
        if unexplained.min() > _ROUNDED:
            break
        weights = -inverse * unexplained[:, None]  # row c rebuilds channel c from the rest; its own weight is -1
        allowed = np.minimum(_EXACT + weights**2 @ noise()[kept], _ROUNDED)
        if not (redundant := unexplained <= allowed).any():
            break
        # Any channel of a dependent set could go. Prefer one that is rebuilt without large weights, then one that is
        # a sum rather than a difference, as a recorder's own mix is; then a far coarser one; then the last.
        easy = np.flatnonzero(redundant & (unexplained <= 30 * unexplained[redundant].min()))
        negative = np.round(-1 - np.minimum(weights, 0).sum(axis=1), 1)
        coarse = (noise()[kept] > 30 * noise()[kept].min() + _EXACT) & (unexplained > _EXACT)
        kept.pop(max(easy, key=lambda c: (-negative[c], coarse[c], c)))
    return kept


def rounding_noise(signal: Signal, found: Envelope, gain: float) -> Array:
    """The power, over gain², that rounding with dither gives each channel at the finest step seen in it."""
    span = min(512, signal.length // 8)
    x = np.hstack([signal.read(start, start + span) for start in found.loudest(8, span)])
    steps = np.diff(np.sort(x.astype(float) / gain), axis=1)
    finest = np.where(steps > 0, steps, np.inf).min(axis=1)
    return np.asarray(np.where(np.count_nonzero(steps, axis=1) > 15, finest, 0) ** 2 / 3)
