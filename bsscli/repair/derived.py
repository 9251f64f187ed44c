"""Channels that a device made from the others, with gains that move: a recorder's mix, an array's enhanced voice.

Such a channel hears nothing of its own, and no fixed filter relates it to the rest, so it misleads every separator.
"""

from collections.abc import Callable

import numpy as np

from bsscli.arrays import TINY, Array, herm, power
from bsscli.bss.mixing_kind import delay_evidence
from bsscli.dsp.covariance import coherences, diagonal
from bsscli.dsp.sampling import largest
from bsscli.dsp.signal import Signal, padded
from bsscli.dsp.stft import spectra_of, window_size
from bsscli.repair.envelope import Envelope
from bsscli.repair.links import Survey
from bsscli.repair.steps import LEAST_SECONDS

_FRAME_SECONDS, _LOW_HZ, _TOP_HZ = 0.032, 200, 3500
_FRAMES, _BINS = 160, 24  # from which a processed channel is predicted; the louder half serves to find a mix
_LATENCY_SECONDS = 0.005  # a longer lag is taken out first
_EXACT, _OWN = 0.003, 0.03  # the share of a mix's power that its parts leave unexplained: in most frames, and in all
_FADERS = 10  # times what they leave at fixed gains
_IN_PHASE = 0.15  # radians, the median error; microphones this alike are as exact in their levels
_GAIN_MOVES = 1.4  # the error in log level over that in phase; noise gives 1 or less
_UNRELATED = 0.1  # the correlation between tracks without bleed


def find(signal: Signal, found: Envelope, survey: Survey) -> dict[int, str]:
    """The derived channels, each with what it is. At least two others stay."""
    size = window_size(_FRAME_SECONDS, signal.rate)
    bins = slice(max(size * _LOW_HZ // signal.rate, 1), min(size * _TOP_HZ // signal.rate, size // 2))
    if signal.channels < 3 or signal.length < _FRAMES * size // 2 or bins.stop - bins.start < 2 * signal.channels:
        return {}
    lags = np.array(_latencies(survey))
    moves = np.rint(lags * signal.rate).astype(int)
    starts = found.loudest_in_turns(_FRAMES, size)

    def spectra(move: int) -> Array:
        frames = np.stack([padded(signal, start + move, start + move + size) for start in starts], axis=1)
        return spectra_of(frames)[..., bins].astype(complex)

    as_is = spectra(0)
    lined_up = as_is.copy()
    for move in set(moves) - {0}:
        lined_up[moves == move] = spectra(move)[moves == move]
    loud = as_is[:, largest(power(as_is).sum(axis=(0, 2)), _FRAMES // 2)]  # in pauses, rounding hides a mix
    mixes = _peeled(list(range(signal.channels)), lambda rows: _mix(loud[rows]))
    rest = [c for c in range(signal.channels) if c not in mixes]
    some = lined_up[..., :: max(1, lined_up.shape[-1] // _BINS)]
    processed = _peeled(rest, lambda rows: _processed(some[rows], lags[rows]))
    if mixes or processed:
        # The sources of a panned mix also give each channel as the others at changing gains.
        x = np.hstack([signal.read(at, at + size) for at in starts])[[c for c in rest if c not in processed]]
        related = np.abs(coherences(x @ x.T, TINY) - np.eye(len(x))).max() > _UNRELATED
        if related and delay_evidence(x, signal.rate).instantaneous:
            return {}
    what = dict.fromkeys(mixes, "is a mix of other channels, with moving faders")
    return what | dict.fromkeys(processed, "is a processed version of other channels")


def _latencies(survey: Survey) -> list[float]:
    """For each channel, that of its lags behind the first which recurs most among all channels; 0 if it is short."""
    seen = [survey.between(0, c).lags for c in range(1, survey.channels)]
    support = [(np.abs(lags[:, None] - np.concatenate(seen)) < LEAST_SECONDS).sum(axis=1) for lags in seen]
    usual = [lags[votes.argmax()] if len(lags) > 1 else 0 for lags, votes in zip(seen, support, strict=True)]
    return [0, *(lag if abs(lag) > _LATENCY_SECONDS else 0 for lag in usual)]


def _peeled(rows: list[int], worst: Callable[[list[int]], int | None]) -> list[int]:
    """Those of `rows` that `worst` points to, one by one; none unless two or more are then left beyond suspicion."""
    left = list(rows)
    while len(left) > 1 and (index := worst(left)) is not None:
        left.pop(index)
    return [row for row in rows if row not in left] if len(left) > 1 else []


def _mix(spectra: Array) -> int | None:
    """The channel of (channel, frame, bin) that is a sum of others in nearly every frame, at that frame's gains."""
    z = spectra / (power(spectra).sum(axis=0) + TINY) ** 0.25  # so that high bins, where microphones differ, count
    heard = z.all(axis=0).any(axis=1)
    z, energies = z[:, heard].swapaxes(0, 1), power(spectra[:, heard]).sum(axis=2).T
    if len(z) < _FRAMES // 8:
        return None
    correlations = coherences((z @ herm(z)).real, TINY) + 1e-9 * np.eye(len(spectra))

    def miss(unexplained: Array, channel: int) -> float:
        overall = np.average(unexplained, weights=energies[:, channel])
        return float(max(np.median(unexplained) / _EXACT, overall / _OWN))

    moving, fixed = (1 / diagonal(np.linalg.inv(r)) for r in (correlations, correlations.mean(axis=0)))
    suspects = [c for c, own in enumerate(moving.T) if miss(own, c) < 1 and fixed[c] > _FADERS * np.median(own)]
    # A part is as well explained by the mix and the other parts, but only by subtracting those.
    misses = {c: miss(_unexplained_by_sums(correlations, c), c) for c in suspects}
    return min((c for c in misses if misses[c] < 1), key=lambda c: misses[c], default=None)


def _unexplained_by_sums(correlations: Array, channel: int) -> Array:
    """In each frame, by least squares from which the channel with the most negative weight is dropped until none is."""
    frames, count, _ = correlations.shape
    used = np.tile(np.arange(count) != channel, (frames, 1))
    for _ in range(count):
        products = correlations[:, channel] * used
        among = np.where(used[:, None] & used[..., None], correlations, np.eye(count))
        weights = np.linalg.solve(among, products[..., None])[..., 0]
        used[np.arange(frames), weights.argmin(axis=1)] &= weights.min(axis=1) >= 0
    return np.asarray(1 - np.vecdot(weights, products))


def _processed(spectra: Array, lags: Array) -> int | None:
    """The channel of (channel, frame, bin) whose phase a fixed filter of the others predicts, but not its level."""
    z = (spectra / (np.sqrt(power(spectra).mean(axis=(1, 2), keepdims=True)) + TINY)).transpose(2, 0, 1)
    energies = power(z) / (power(z).sum(axis=2, keepdims=True) + TINY)
    z = z / (np.sqrt(power(z).sum(axis=1, keepdims=True)) + TINY)
    inverses = np.linalg.inv(z @ herm(z) + 1e-9 * np.eye(len(spectra)))
    ratios = z * (z - inverses @ z / diagonal(inverses)[..., None]).conj()  # each channel, against its prediction
    levels = np.log((power(z) + TINY) / (np.abs(ratios) + TINY))
    phases = np.abs(np.angle(ratios)) + np.pi * (ratios == 0)
    errors = np.abs(levels - np.median(levels, axis=2, keepdims=True))
    moves = np.quantile(errors, 0.7, axis=(0, 2)) / (np.quantile(phases, 0.7, axis=(0, 2)) + TINY)
    # A microphone's own talker is out of phase, however seldom heard. And nothing comes before what it is made of.
    overall = (energies * phases).sum(axis=2).mean(axis=0)
    moves *= (
        (np.median(phases, axis=(0, 2)) < _IN_PHASE)
        & (overall < 2 * _IN_PHASE)
        & (lags > lags.max() - _LATENCY_SECONDS)
    )
    return int(moves.argmax()) if moves.max() > _GAIN_MOVES else None
