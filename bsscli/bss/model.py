"""What a method is given, and what it returns."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from bsscli.arrays import Array, shares
from bsscli.bss.guide import Guide


@dataclass(frozen=True)
class Problem:
    """A clip that fits in memory, already repaired: finite, centred, of about unit level, without useless channels."""

    x: Array  # (channel, sample), float32
    rate: int
    sources: int
    domain: str  # "time", "stft" or "convolutive"
    seed: int = 0
    guide: Guide | None = None  # for the recipes for rooms

    @property
    def channels(self) -> int:
        return len(self.x)

    @property
    def length(self) -> int:
        return int(self.x.shape[1])

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


@dataclass(frozen=True)
class Notes:
    """The options that a method settled for itself, and its reasons."""

    fft_size: int | None = None
    hop: int | None = None
    frame: int | None = None
    taps: int | None = None
    radius: float | None = None
    dimension: int | None = None
    warnings: tuple[str, ...] = ()
    why: tuple[str, ...] = ()

    @property
    def options(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if not isinstance(value, tuple | None)}


class Model(Protocol):
    """Separated sources, which can be heard at any channel."""

    @property
    def mixing(self) -> Array | None:
        """The real matrix (channel, source), where the model is instantaneous."""

    @property
    def notes(self) -> Notes: ...

    def images(self, channels: Array) -> Array:
        """The sources as these channels (m,) heard them, (source, m, sample)."""


class Unguided(Model, Protocol):
    """A model that knows nothing of the analysis, and so must say itself where its sources are loud."""

    def powers(self) -> Array:
        """The power of each source at each channel, (source, channel), up to one common factor."""


@dataclass(frozen=True)
class Unchanged:
    """The clip as its one source, or as none."""

    x: Array
    sources: int = 1
    notes: Notes = field(default_factory=Notes)
    mixing: None = None

    def images(self, channels: Array) -> Array:
        return self.x[channels][None][: self.sources]


@dataclass(frozen=True)
class Instantaneous:
    """x ≈ mixing @ signals."""

    mixing: Array  # (channel, source)
    signals: Array  # (source, sample)
    notes: Notes = field(default_factory=Notes)

    def powers(self) -> Array:
        levels: Array = self.mixing.T**2 * np.einsum("kt,kt->k", self.signals, self.signals)[:, None]
        return levels

    def images(self, channels: Array) -> Array:
        gains = self.mixing.T[:, channels].astype(np.float32)
        images: Array = gains[:, :, None] * self.signals[:, None].astype(np.float32, copy=False)
        return images


def best_channels(powers: Array) -> Array:
    """For each source, the first channel within 3 dB of that of whose power it has the largest share."""
    owned = shares(powers)
    return (owned >= owned.max(axis=1, keepdims=True) / 2).argmax(axis=1)  # type: ignore[no-any-return]
