"""A place that sound comes from, as it is remembered from one clip of a recording to the next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bsscli.analysis.clusters import Clusters
from bsscli.analysis.cues import fingerprint_cues
from bsscli.analysis.voices import differences, voices
from bsscli.arrays import Array
from bsscli.weights import perceptron, sigmoid, weights


@dataclass(frozen=True)
class Place:
    shapes: Array  # (fold, bin, N, N), at the recording's channels
    masses: Array  # (fold, bin): the points behind each shape
    voice: Array

    @classmethod
    def each_of(cls, clusters: Clusters) -> list["Place"]:
        """Of all clusters but the first."""
        shapes, masses = clusters.points.coloured(clusters.found.shapes(ridge=0.5)), clusters.found.masses
        return [
            cls(shapes[:, c], masses[:, c], voices(clusters.amplitudes[c]).sum(axis=0))
            for c in range(1, masses.shape[1])
        ]

    def __add__(self, other: "Place") -> "Place":
        mine, theirs = ((p.masses + 0.5) / np.einsum("hfii->hf", p.shapes).real for p in (self, other))
        shapes = self.shapes * mine[..., None, None] + other.shapes * theirs[..., None, None]
        return Place(shapes, self.masses + other.masses, self.voice + other.voice)


def link_cues(some: Sequence[Place], others: Sequence[Place]) -> Array:
    """(one of some, one of others, cue), for places from different clips."""
    places = [*some, *others]
    masses = np.stack([place.masses for place in places], axis=1)
    own, pairs = fingerprint_cues(np.stack([place.shapes for place in places], axis=1), masses)
    each = np.stack([*own[:4], own[5], np.log1p(masses.sum(axis=(0, 2)))], axis=-1)
    first, second = each[: len(some), None], each[None, len(some) :]
    unlike = differences(np.stack([a.voice for a in some])[:, None], np.stack([b.voice for b in others]))
    channels = np.full((len(some), len(others), 1), np.log(some[0].shapes.shape[-1]))
    between = np.stack(pairs, axis=-1)[: len(some), len(some) :]
    return np.concatenate([between, np.minimum(first, second), np.maximum(first, second), unlike, channels], axis=-1)


def link_odds(some: Sequence[Place], others: Sequence[Place]) -> Array:
    """That one of `some` and one of `others` are the same place."""
    return sigmoid(perceptron(weights("linking"), link_cues(some, others)))
