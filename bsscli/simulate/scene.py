"""A simulated recording with its ground truth, and the steps that every kind of scene shares."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bsscli.arrays import Array
from bsscli.audio.documents import FORMAT
from bsscli.audio.rttm import Turn
from bsscli.simulate.filters import convolve
from bsscli.simulate.sources import Cast
from bsscli.simulate.turns import turns_of

CEILING = 0.99  # no sample of a mixture or of a reference goes above this


@dataclass(frozen=True)
class Scene:
    """Without distortion, the references and the noise sum to the mixture."""

    mixture: Array  # (channel, sample), float32
    sources: Array  # (source, sample): dry, brought into line, and scaled as the mixture is
    responses: Array  # (source, channel, tap), before anything moves; an instantaneous mixture has one tap
    noise: Array  # (channel, sample), as it was added
    rate: int
    description: dict[str, Any]  # scene.json, but for the version and the names of files
    moved: dict[int, Array]  # the references that no fixed response gives

    def reference(self, source: int) -> Array:
        """One source at every channel, (channel, sample)."""
        moved = self.moved.get(range(len(self.sources))[source])
        return convolve(self.sources[source], self.responses[source]) if moved is None else moved

    @cached_property
    def references(self) -> Array:
        """(source, channel, sample)"""
        return np.stack([self.reference(k) for k in range(len(self.sources))])

    @cached_property
    def turns(self) -> list[Turn]:
        """When each source sounds. They are named source_1, source_2 and so on."""
        return turns_of(self.sources, self.rate)


def record(
    command: str,
    cast: Cast,
    sources: Array,
    responses: Array,
    noise_for: Callable[[Array], Array | None],
    settings: dict[str, Any],
    measured: dict[str, Any],
    moved: dict[int, Array],
    before: Callable[[Array], Array] | None = None,
    after: Callable[[Array], Array] | None = None,
) -> Scene:
    """gain · after(Σ responses * before(source) + noise), where the gain is 1 unless that would pass full scale."""
    responses = responses.astype(np.float32, copy=False)
    mixture, peak = np.zeros((responses.shape[1], cast.length), np.float32), 0.0
    for k, (source, response) in enumerate(zip(sources, responses, strict=True)):
        image = moved[k] if k in moved else convolve(source, response)
        peak = max(peak, float(np.abs(image).max()))
        mixture += convolve(before(source), response) if before else image
    if (noise := noise_for(mixture)) is not None:
        mixture += noise
    mixture = after(mixture) if after else mixture
    gain = CEILING / max(peak, float(np.abs(mixture).max()), CEILING)
    for part in (mixture, sources, noise, *moved.values()):
        if part is not None:
            part *= gain
    description = {
        "format": FORMAT,
        "command": command,
        **cast.settings,
        **settings,
        "seed": cast.chance.seed,
        "measured": {"samples": cast.length, "gain": gain, **measured},
    }
    noise = np.zeros(mixture.shape, np.float32) if noise is None else noise
    return Scene(mixture, sources, responses, noise, cast.rate, description, moved)
