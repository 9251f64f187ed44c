"""A recording made fit for separation, in passes whose memory does not grow with its length."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from bsscli import limits
from bsscli.arrays import TINY, Array
from bsscli.bss.mixing_kind import Evidence, delay_evidence
from bsscli.dsp.signal import Picked, Signal, View
from bsscli.errors import InputError
from bsscli.repair import channels, clock, dropouts, faults
from bsscli.repair.centre import Centred, centred
from bsscli.repair.distortion import diagnose
from bsscli.repair.envelope import Envelope, envelope_of

_STRETCHES, _STRETCH_SECONDS = 10, 2  # of a long recording, on which its mixing and distortion are judged
_SILENT = "the recording is silent; there is nothing to separate"
_TWO_NEEDED = "separation needs two or more different channels"


@dataclass(frozen=True)
class Repaired(View):
    """The channels that are worth separating: float32, finite, centred, and of unit RMS under one common gain."""

    recording: Signal  # all channels, finite and on one clock, with their own level and offsets
    kept: list[int]  # the recording's channels that `read` gives
    expansion: Array  # (all channels, kept): rebuilds every channel from the kept ones; zeros for a useless one
    gain: float  # the recording's level over that of `read`
    numbers: list[int]  # of all channels, as the user knows them
    mixing: Evidence
    warnings: list[str]
    facts: dict[str, Any]

    def read(self, start: int, stop: int) -> Array:
        return self.signal.read(start, stop)

    def completed(self, images: Array, at: Array, powers: Array, start: int) -> Array:
        """`images` (source, m, sample) from `start` on, with each source's share of what was withheld in dropouts.

        `at` (m,) are their channels, and `powers` (source, channel) is as a model gives it.
        """
        if not isinstance(self.signal, dropouts.Withholding):
            return images
        shares = (powers / (powers.sum(axis=0) + TINY))[:, at].astype(np.float32)
        return np.asarray(images + shares[..., None] * self.signal.withheld(start, start + images.shape[-1])[at])

    def restore(self, x: Array) -> Array:
        """`x` back at the recording's level: in the recording's precision, or float64 where the level needs it."""
        precision = np.result_type(self.recording.read(0, 0), np.float32 if 1e-30 < self.gain < 1e30 else np.float64)
        if self.gain > 1e300:  # a source may peak above its mixture
            x = np.clip(x, np.float64(-1.79e308 / self.gain), np.float64(1.79e308 / self.gain))
        return np.asarray(np.multiply(x, self.gain, dtype=precision))

    def residual(self, explained: Array, start: int) -> Array:
        """The recording from `start` on, less `explained` (all channels, sample), which is at the level of `read`."""
        with np.errstate(over="ignore"):
            rest = self.recording.read(start, start + explained.shape[1]) - self.restore(explained)
        return np.asarray(np.nan_to_num(rest, copy=False))  # the largest float for an overflow


def repair(signal: Signal, numbers: Sequence[int], *, undistort: bool = False) -> Repaired:
    """Check and repair `signal`. Messages call its channels by `numbers`."""
    _check_size(signal)
    names = [f"channel {number}" for number in numbers]
    signal, found, broken, spikes = faults.mend(signal)
    if not found.amplitudes.any():
        raise InputError("the recording holds only NaN or infinities, and no sound" if broken.any() else _SILENT)
    whole = centred(signal, found)
    kept, expansion, aside, levels = _select(whole, found, names)
    gain = max(whole.gain * float(np.sqrt(np.mean(levels**2))), 5e-324)
    clean: Signal = replace(whole, signal=Picked(signal, kept), offsets=whole.offsets[kept], gain=gain)
    found = found.only(kept)

    lines = clock.clocks(clean, found)[np.abs(expansion).argmax(axis=1)]  # a copy has its original's clock
    lines[~expansion.any(axis=1)] = 0
    if lines.any():
        signal, clean = clock.Retimed(signal, lines), clock.Retimed(clean, lines[kept])
        found = found if found.amplitudes.all() else envelope_of(clean)  # any dropouts have moved
    gaps = dropouts.find(found, signal.rate)

    def withheld(signal: Signal) -> Signal:
        return dropouts.Withholding(signal, gaps, found.cell, levels) if gaps.any() else signal

    x, distorted = _excerpt(withheld(clean), found), []
    mixing = delay_evidence(x, signal.rate)
    if undistort and (distortion := diagnose(x, signal.rate, mixing.instantaneous)):
        clean, distorted = distortion.undone(clean), [distortion.description]
    clean = withheld(clean)

    drifts = {c: round(ppm, 2) for c, ppm in enumerate((lines[:, 1] * 1e6).tolist()) if ppm}
    missing = {c: n / signal.rate for c, n in zip(kept, (gaps @ found.sizes).tolist(), strict=True) if n}
    said = [
        *((c, f"had {_samples(n)} of NaN or infinity, now patched") for c, n in enumerate(broken) if n),
        *((c, f"had {_samples(n)} that spiked far above the rest, now patched") for c, n in enumerate(spikes) if n),
        *((c, f"{what}; it was set aside") for c, what in aside.items()),
        *((c, f"had a clock drift of {n:+.1f} ppm against {names[kept[0]]}, now corrected") for c, n in drifts.items()),
        *((c, f"drops out for {seconds:.2f} s; there the sound is left mixed") for c, seconds in missing.items()),
    ]
    by_channel: dict[str, dict[int, Any]] = {"set_aside": aside, "drift_ppm": drifts, "dropout_seconds": missing}
    facts: dict[str, Any] = {key: {str(numbers[c]): v for c, v in some.items()} for key, some in by_channel.items()}
    facts["patched_samples"] = int(broken.sum() + spikes.sum())
    warnings = [f"{names[c]} {what}" for c, what in said]
    return Repaired(clean, signal, kept, expansion, gain, list(numbers), mixing, warnings + distorted, facts)


def _excerpt(signal: Signal, found: Envelope) -> Array:
    """All of a short recording, or the loudest stretch in each of several parts."""
    span = _STRETCH_SECONDS * signal.rate
    if signal.length <= 2 * _STRETCHES * span:
        return signal.read(0, signal.length)
    return np.hstack([signal.read(start, start + span) for start in found.loudest(_STRETCHES, span)])


def _check_size(signal: Signal) -> None:
    least = max(limits.MIN_SAMPLES, round(limits.MIN_SECONDS * signal.rate))
    if signal.channels < 2:
        raise InputError(f"the recording is mono, and {_TWO_NEEDED}; with a file for each microphone, use --tracks")
    if signal.channels > limits.MAX_CHANNELS:
        raise InputError(
            f"{signal.channels} channels are over the limit of {limits.MAX_CHANNELS}; pick some with --channels"
        )
    if signal.length < least:
        raise InputError(f"the recording is too short: {_samples(signal.length)}, where at least {least} are needed")


def _select(whole: Centred, found: Envelope, names: list[str]) -> tuple[list[int], Array, dict[int, str], Array]:
    """The channels to keep, the expansion to all channels, what each of the others is, and the kept ones' RMS."""
    covariance = whole.covariance()
    levels = np.sqrt(np.abs(np.diag(covariance))) + TINY
    correlation = covariance / np.outer(levels, levels)
    aside = channels.useless(whole, found, levels)
    if not (live := [c for c in range(len(names)) if c not in aside]):
        raise InputError(_SILENT)
    noise = cache(lambda: channels.rounding_noise(whole.signal, found, whole.gain) / levels**2)
    kept = channels.independent(correlation, live, noise)

    shares = np.zeros((len(names), len(kept)))  # the expansion between channels of equal level
    shares[live] = np.linalg.solve(correlation[np.ix_(kept, kept)], correlation[np.ix_(kept, live)]).T
    shares[kept] = np.eye(len(kept))
    for c in set(live) - set(kept):
        parts = [names[k] for k, share in zip(kept, np.abs(shares[c]), strict=True) if share > 0.01]
        aside[c] = f"is a {'copy' if len(parts) == 1 else 'mix'} of {' and '.join(parts)}"
    aside = dict(sorted(aside.items()))
    if len(kept) == 1 and np.ptp(levels[live]) < 0.01 * levels[kept[0]]:  # else it is one panned source
        facts = "; ".join(f"{names[c]} {what}" for c, what in aside.items())
        cause = "the channels are identical" if len(live) > 1 else f"only {names[kept[0]]} holds sound"
        raise InputError(f"{cause}, so the recording is mono ({facts}); {_TWO_NEEDED}")
    return kept, shares * levels[:, None] / levels[kept], aside, levels[kept]


def _samples(count: int) -> str:
    return "1 sample" if count == 1 else f"{count} samples"
