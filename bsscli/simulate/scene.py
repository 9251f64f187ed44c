"""A simulated recording with its ground truth, and the steps that every kind of scene shares."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bsscli.arrays import Array
from bsscli.audio.documents import FORMAT
from bsscli.kernels.threads import each
from bsscli.simulate import checks
from bsscli.simulate.sources import Cast, rms

CEILING = 0.99  # no sample of a mixture or of a reference goes above this


@dataclass(frozen=True)
class Scene:
    """Without noise and distortion, the references sum to the mixture."""

    mixture: Array  # (channel, sample), float32
    sources: Array  # (source, sample): brought into line, and scaled as the mixture is
    responses: Array  # (source, channel, tap); an instantaneous mixture has one tap
    rate: int
    description: dict[str, Any]  # scene.json, but for the version and the names of files

    def reference(self, source: int) -> Array:
        """One source at every channel, (channel, sample)."""
        return convolve(self.sources[source], self.responses[source])

    @cached_property
    def references(self) -> Array:
        """(source, channel, sample)"""
        return np.stack([self.reference(k) for k in range(len(self.sources))])


@dataclass(frozen=True)
class Chance:
    """A scene's noise and random choices. Each use has its own stream, so fixing one leaves the others as they were."""

    seed: int
    snr: float | None

    @classmethod
    def of(cls, seed: int, snr: float | None) -> "Chance":
        checked = None if snr is None else checks.number("snr", snr, -100, 200)
        return cls(checks.whole("seed", seed, 0, 2**32 - 1), checked)

    def rng(self, use: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, *use.encode()])


def record(
    command: str,
    cast: Cast,
    responses: Array,
    chance: Chance,
    settings: dict[str, Any],
    measured: dict[str, Any],
    before: Callable[[Array], Array] | None = None,
    after: Callable[[Array], Array] | None = None,
) -> Scene:
    """gain · after(Σ responses * before(source) + noise), where the gain is 1 unless that would pass full scale."""
    sources, responses = cast.signals(), responses.astype(np.float32, copy=False)
    mixture, peak = np.zeros((responses.shape[1], cast.length), np.float32), 0.0
    for source, response in zip(sources, responses, strict=True):
        image = convolve(source, response)
        peak = max(peak, float(np.abs(image).max()))
        mixture += convolve(before(source), response) if before else image
    if chance.snr is not None:
        noise = chance.rng("noise").standard_normal(mixture.shape, np.float32)
        level = rms(mixture - mixture.mean(axis=1, keepdims=True))
        mixture += noise * (level / rms(noise) * 10 ** (-chance.snr / 20))
    mixture = after(mixture) if after else mixture
    gain = CEILING / max(peak, float(np.abs(mixture).max()), CEILING)
    mixture *= gain
    sources *= gain
    description = {
        "format": FORMAT,
        "command": command,
        "rate": cast.rate,
        "duration": cast.duration,
        "levels": cast.levels,
        **settings,
        "snr": chance.snr,
        "seed": chance.seed,
        "measured": {"samples": cast.length, "gain": gain, **measured},
    }
    return Scene(mixture, sources, responses, cast.rate, description)


def convolve(signal: Array, filters: Array) -> Array:
    """(sample,) through (channel, tap), cut to the signal's length: (channel, sample), by overlap-add."""
    filters = filters[:, : len(signal)]
    taps = filters.shape[1]
    if taps == 1:
        scaled: Array = filters * signal
        return scaled
    size = 1 << (min(max(4 * taps, 1 << 14), len(signal) + taps) - 1).bit_length()
    step, out = size - taps + 1, np.zeros((len(filters), len(signal)), signal.dtype)
    blocks = {at: np.fft.rfft(signal[at : at + step], size) for at in range(0, len(signal), step)}

    def channel(n: int) -> None:
        response = np.fft.rfft(filters[n], size)
        for at, block in blocks.items():
            out[n, at : at + size] += np.fft.irfft(block * response, size)[: len(signal) - at]

    each(channel, range(len(filters)))
    return out
