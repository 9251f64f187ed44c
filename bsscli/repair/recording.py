"""A recording made fit for separation, in passes whose memory does not grow with its length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bsscli import limits
from bsscli.arrays import Array
from bsscli.bss.mixing_kind import Evidence, delay_evidence
from bsscli.dsp.delays import block_means
from bsscli.dsp.signal import Signal, View
from bsscli.errors import InputError
from bsscli.repair import derived, dropouts, echo, faults, sync
from bsscli.repair.account import Account, samples
from bsscli.repair.centre import centred
from bsscli.repair.clock import Clock, retimed
from bsscli.repair.distortion import diagnose
from bsscli.repair.envelope import Envelope, envelope_of
from bsscli.repair.fill import filled
from bsscli.repair.links import Survey
from bsscli.repair.parts import Assembled
from bsscli.repair.selection import SILENT, TWO_NEEDED, select

_STRETCHES, _STRETCH_SECONDS = 10, 2  # of a long recording, on which its mixing and distortion are judged
_MIXING_RATE = 16_000  # holds all that the mixing is judged by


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
    clocks: list[Clock]  # of all channels; `to_own` takes a result back to a channel's samples as they were recorded

    def read(self, start: int, stop: int) -> Array:
        return self.signal.read(start, stop)

    def completed(self, images: Array, at: Array, powers: Array, start: int) -> Array:
        """`images` (source, m, sample) from `start` on, with each source's share of what was withheld in dropouts.

        `at` (m,) are their channels, and `powers` (source, channel) is as a model gives it.
        """
        if not isinstance(self.signal, dropouts.Withholding):
            return images
        return np.asarray(images + self.signal.shared_out(powers, at, start, start + images.shape[-1]))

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
    in_sync, rate = isinstance(signal, Assembled) and signal.in_sync, signal.rate
    signal, everywhere, broken, spikes = faults.mend(signal)
    if not everywhere.amplitudes.any():
        raise InputError("the recording holds only NaN or infinities, and no sound" if broken.any() else SILENT)
    whole = centred(signal, everywhere)
    chosen = select(whole, everywhere, [f"channel {number}" for number in numbers])
    survey = Survey(chosen.of(whole), found := everywhere.only(chosen.kept))
    if more := derived.find(chosen.of(whole), found, survey):
        chosen = chosen.without(more)
        survey = Survey(chosen.of(whole), found := everywhere.only(chosen.kept))
    clean: Signal = chosen.of(whole)

    own = [Clock()] * clean.channels if in_sync else sync.clocks(clean, found, survey)
    clocks = [own[n] for n in np.abs(chosen.shares).argmax(axis=1)]  # a copy has its original's
    if set(own) != {Clock()}:
        signal, clean = retimed(signal, clocks), retimed(clean, own)
        found = found if found.amplitudes.all() and not any(k.lag or k.steps for k in own) else envelope_of(clean)
        survey = Survey(clean, found)
    gaps = dropouts.find(clean, found)
    clean, paths = echo.remove(clean, found, survey)
    clean, left = filled(clean, found, gaps)
    account = Account(numbers, rate, broken, spikes, chosen, clocks, paths, gaps @ found.sizes, left @ found.sizes)

    def withheld(signal: Signal) -> Signal:
        return dropouts.Withholding(signal, left, found.cell) if left.any() else signal

    x, step, warnings = _excerpt(withheld(clean), found), max(rate // _MIXING_RATE, 1), account.warnings()
    mixing = delay_evidence(block_means(x, step), rate // step)
    if undistort and (distortion := diagnose(x, rate, mixing.instantaneous)):
        clean, warnings = distortion.undone(clean), [*warnings, distortion.description]
    clean, gain, facts = withheld(clean), chosen.of(whole).gain, account.facts()
    return Repaired(clean, signal, chosen.kept, chosen.expansion, gain, list(numbers), mixing, warnings, facts, clocks)


def _excerpt(signal: Signal, found: Envelope) -> Array:
    """All of a short recording, or the loudest stretch in each of several parts."""
    span = _STRETCH_SECONDS * signal.rate
    if signal.length <= 2 * _STRETCHES * span:
        return signal.read(0, signal.length)
    return np.hstack([signal.read(start, start + span) for start in found.loudest(_STRETCHES, span)])


def _check_size(signal: Signal) -> None:
    least = max(limits.MIN_SAMPLES, round(limits.MIN_SECONDS * signal.rate))
    if signal.channels < 2:
        raise InputError(f"the recording is mono, and {TWO_NEEDED}; with a file for each microphone, use --tracks")
    if signal.channels > limits.MAX_CHANNELS:
        raise InputError(
            f"{signal.channels} channels are over the limit of {limits.MAX_CHANNELS}; pick some with --channels"
        )
    if signal.length < least:
        raise InputError(f"the recording is too short: {samples(signal.length)}, where at least {least} are needed")
