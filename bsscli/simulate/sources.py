"""Bringing sources of different rates, lengths, levels and channel counts into line."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bsscli import limits
from bsscli.arrays import Array
from bsscli.audio.resample import resampled
from bsscli.dsp.signal import InMemory, Signal, Window
from bsscli.errors import InputError, UsageError
from bsscli.simulate import checks
from bsscli.simulate.chance import Chance, Rng
from bsscli.simulate.turns import Conversation, Phrase

_log = logging.getLogger("bsscli")
Sources = Sequence[ArrayLike | Signal] | Array  # each is (sample,) or (channel, sample), or knows its own rate


@dataclass(frozen=True)
class Cast:
    """The checked sources of a scene, and when they sound. Nothing is read until it is needed."""

    originals: list[Signal]
    rate: int
    duration: float | None
    levels: list[float] | None  # RMS in dBFS
    chance: Chance
    excerpts: bool
    margin: float  # seconds of quiet at each end
    conversation: Conversation | None

    @classmethod
    def of(
        cls,
        sources: Sources,
        rate: int,
        duration: float | None,
        levels: ArrayLike | None,
        seed: int,
        excerpts: bool,
        margin: float | None,
        turns: bool = False,
        shares: ArrayLike | None = None,
        overlap: float | None = None,
    ) -> "Cast":
        rate = checks.whole("rate", rate, limits.MIN_RATE, limits.MAX_RATE)
        originals = as_signals("source", sources, rate)
        duration = checks.optional("duration", duration, limits.MIN_SECONDS, checks.DAY)
        return cls(
            originals,
            rate,
            duration,
            None if levels is None else checks.for_each("levels", levels, len(originals), "dBFS", -120, 0),
            Chance.of(seed),
            checks.flag("excerpts", excerpts),
            checks.optional("margin", margin, 0, ((duration or checks.DAY) - limits.MIN_SECONDS) / 2) or 0,
            Conversation.of(len(originals), turns, shares, overlap),
        )

    def __len__(self) -> int:
        return len(self.originals)

    @property
    def settings(self) -> dict[str, Any]:
        """For scene.json."""
        turns = {"turns": True, **asdict(self.conversation)} if self.conversation else {}
        timing = {"excerpts": self.excerpts, "margin": self.margin}
        usual = {"rate": self.rate, "duration": self.duration, "levels": self.levels}
        return usual | {name: value for name, value in timing.items() if value} | turns

    @property
    def length(self) -> int:
        """In samples: the duration asked for, or else the margins and the longest source or the whole conversation."""
        if self.conversation and not self.duration:
            return max(start + len(samples) for _, start, samples in self._turns) + 2 * self._quiet
        return self._span + 2 * self._quiet

    def signals(self) -> Array:
        """(source, sample), float32. A source that ends early is followed by silence."""
        signals = np.zeros((len(self), self.length), np.float32)
        inner = signals[:, self._quiet : self.length - self._quiet]
        for k, start, samples in self._turns or (Phrase(k, 0, self._clip(k)) for k in range(len(self))):
            place = inner[k, start : start + len(samples)]
            place[:] = samples[: len(place)]
        return signals

    @property
    def _quiet(self) -> int:
        return round(self.margin * self.rate)

    @property
    def _span(self) -> int:
        """The most samples that are taken of a clip."""
        if self.duration:
            return max(1, round(self.duration * self.rate) - 2 * self._quiet)
        return max(1, round(max(source.length / source.rate for source in self.originals) * self.rate))

    @cached_property
    def _turns(self) -> list[Phrase]:
        if not self.conversation:
            return []
        checks.check_size(0, len(self), self._span)
        clips, length = [self._clip(k) for k in range(len(self))], self._span if self.duration else None
        return list(self.conversation.phrases(clips, self.rate, length, self.chance.rng("turns")))

    def _clip(self, k: int) -> Array:
        original, name = self.originals[k], name_of(self.originals[k], "source", k)
        if self.excerpts:
            rng = self.chance.rng(f"part {k}")
            clip = np.resize(excerpt(original, name, self.rate, self._span, rng), self._span)
            if self.conversation:  # which uses only a part of it, and would always use the first
                clip = np.roll(clip, rng.integers(self._span))
        else:
            clip = _mono(read(original, name, self.rate, self._span), name)
        return clip * (10 ** (self.levels[k] / 20) / rms(clip)) if self.levels else clip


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


def excerpt(signal: Signal, name: str, rate: int, most: int, rng: Rng) -> Array:
    """Up to `most` samples in one channel, from a random start."""
    spare = max(0, signal.length - ceil(most * signal.rate / rate))
    return _mono(read(Window(signal, int(rng.integers(spare + 1)), signal.length), name, rate, most), name)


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
