"""Bringing sources of different rates, lengths, levels and channel counts into line."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bsscli import limits
from bsscli.arrays import Array
from bsscli.audio.resample import resampled
from bsscli.dsp.signal import InMemory, Signal
from bsscli.errors import InputError, UsageError
from bsscli.simulate import checks

_log = logging.getLogger("bsscli")
Sources = Sequence[ArrayLike | Signal] | Array  # each is (sample,) or (channel, sample), or knows its own rate


@dataclass(frozen=True)
class Cast:
    """The checked sources of a scene. Nothing is read until `signals` is called."""

    originals: list[Signal]
    rate: int
    duration: float | None
    levels: list[float] | None  # RMS in dBFS

    @classmethod
    def of(cls, sources: Sources, rate: int, duration: float | None, levels: ArrayLike | None) -> "Cast":
        rate = checks.whole("rate", rate, limits.MIN_RATE, limits.MAX_RATE)
        originals = as_signals("source", sources, rate)
        if duration is not None:
            duration = checks.number("duration", duration, limits.MIN_SECONDS, 86_400)
        if levels is None:
            return cls(originals, rate, duration, None)
        each = checks.numbers("levels", np.atleast_1d(np.asarray(levels, object)).tolist(), (None,), "dBFS", -120, 0)
        if len(each) not in (1, len(originals)):
            raise UsageError(f"there are {len(each)} levels for {len(originals)} sources; give one, or one for each")
        return cls(originals, rate, duration, np.broadcast_to(each, len(originals)).tolist())

    def __len__(self) -> int:
        return len(self.originals)

    @property
    def length(self) -> int:
        """The duration asked for, or else the longest source's, in samples."""
        seconds = self.duration or max(source.length / source.rate for source in self.originals)
        return max(1, round(seconds * self.rate))

    def signals(self) -> Array:
        """(source, sample), float32. A source that ends early is followed by silence."""
        signals = np.zeros((len(self), self.length), np.float32)
        for k, original in enumerate(self.originals):
            name = name_of(original, "source", k)
            signal = _mono(read(original, name, self.rate, self.length), name)
            if self.levels:
                signal = signal * (10 ** (self.levels[k] / 20) / rms(signal))
            signals[k, : len(signal)] = signal
        return signals


def as_signals(what: str, given: Sources, rate: int) -> list[Signal]:
    """One signal for each source; arrays are taken to be at `rate`."""
    if not isinstance(given, Sequence) and not np.ndim(given):
        raise UsageError(f"the {what}s must be a list or an array, not {type(given).__name__}")
    if not 1 <= len(given) <= limits.MAX_SOURCES:
        hint = f"; an array must be ({what}, sample)" if isinstance(given, np.ndarray) else ""
        raise UsageError(f"a scene takes 1 to {limits.MAX_SOURCES} {what}s, not {len(given)}{hint}")
    signals: list[Signal] = []
    for k, item in enumerate(given):
        if hasattr(item, "read"):
            signals.append(item)  # type: ignore[arg-type]
            continue
        x = np.asarray(item)
        if x.dtype.kind not in "fi" or x.ndim not in (1, 2) or not x.size or x.size > limits.MAX_CHANNELS * x.shape[-1]:
            raise InputError(f"{what} {k + 1} must be real samples, (sample,) or (channel, sample)")
        x = np.atleast_2d(x / 2.0 ** (8 * x.itemsize - 1) if x.dtype in (np.int16, np.int32) else x)
        if len(x) > limits.MAX_CHANNELS:
            raise InputError(f"{what} {k + 1} has {len(x)} channels; it must be (channel, sample)")
        signals.append(InMemory(x, rate))
    return signals


def name_of(signal: Signal, what: str, index: int) -> str:
    return str(getattr(signal, "path", f"{what} {index + 1}"))


def read(signal: Signal, name: str, rate: int, most: int) -> Array:
    """Up to `most` samples at `rate`, (channel, sample), float32, finite and not silent."""
    x = signal.read(0, min(signal.length, (most + 1000) * signal.rate // rate))  # the resampler looks ahead
    peak = float(np.abs(x).max(initial=0.0))
    if not peak < 1e12:
        raise InputError(f"{name}: holds samples that are not finite, or are far beyond full scale")
    if peak < 1e-12:
        raise InputError(f"{name}: the part that the scene would use is silent")
    converted = resampled(InMemory(x.astype(np.float32, copy=False), signal.rate), rate)
    return converted.read(0, min(converted.length, most))


def rms(x: Array) -> float:
    return float(np.sqrt(np.mean(np.square(x), dtype=float))) or 1e-30


def _mono(x: Array, name: str) -> Array:
    """The mean of the channels, unless they cancel in it."""
    if len(x) == 1:
        return x.ravel()
    mean: Array = x.mean(axis=0)
    if rms(mean) ** 2 >= rms(x) ** 2 / (2 * len(x)):  # half of what unrelated channels would leave
        _log.info("%s: using the mean of its %d channels", name, len(x))
        return mean
    loudest = int(np.argmax([rms(channel) for channel in x]))
    _log.warning("%s: its channels cancel each other; using channel %d alone", name, loudest + 1)
    return np.asarray(x[loudest])
