"""A clip's points in clusters, each with a shape in every bin and one activity for all bins. Cluster 0 takes the rest.

The shapes of all bins together are a fingerprint of a place, in which the room's reflections tell apart what the
direct sound does not. Frames belong by turns to two folds, and each is judged by the other's shapes, so that a
cluster cannot live on its own errors.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bsscli.analysis.points import Points
from bsscli.arrays import Array, shares
from bsscli.bss.cacgmm import Expectation, expect, isotropic
from bsscli.dsp.smooth import running_mean

FOLD_FRAMES = 6
RIDGE = 3.0  # points from all directions in each shape
_ORDER = 4  # of the densities, at most: many channels do not make a point that much surer
_LEAST_PRIOR, _HEARD = 0.003, 0.06  # shares of a frame
_NEAR_FRAMES = 9
_LEAST_POINTS, _LEAST_SHARE = 100, 0.004  # a syllable has several hundred


@dataclass(frozen=True)
class Clusters:
    points: Points
    found: Expectation
    anchors: Array  # (cluster, N, N, bin): points that each shape has from the start, such as of its direct sound
    allowed: Array | float = 1.0  # (cluster, frame): 0 where a cluster is known to be silent

    @classmethod
    def seeded(cls, points: Points, frames: Array, allowed: Array | float = 1.0) -> "Clusters":
        """From each cluster's share (cluster, frame) of some frames."""
        shapes = isotropic(len(frames), points.z, folds=2)
        return cls(points, _expected(points, shapes, frames), 0 * shapes[0], allowed)

    @classmethod
    def masked(cls, points: Points, masks: Array) -> "Clusters":
        """From each cluster's share (cluster, frame, bin) of every point."""
        shapes = isotropic(len(masks), points.z, folds=2)
        return cls(points, _expected(points, shapes, np.ones(masks.shape[:2]), True, masks), 0 * shapes[0])

    @classmethod
    def shaped(
        cls, points: Points, shapes: Array, priors: Array, anchors: Array | None = None, *, posteriors: bool = False
    ) -> "Clusters":
        """From shapes (fold or 1, cluster, N, N, bin) by which to judge the frames, and a guess at their activity."""
        shapes = np.broadcast_to(shapes, (2, *shapes.shape[1:]))
        first = cls(points, _expected(points, shapes, priors), 0 * shapes[0] if anchors is None else anchors)
        return replace(first, found=_expected(points, shapes, first.priors, posteriors))

    @property
    def priors(self) -> Array:
        """None for a cluster that is not heard near a frame, which saves its time."""
        priors = shares(running_mean(self.found.counts, 3) + 1e-6)
        near = running_mean(priors > _HEARD, _NEAR_FRAMES) > 0
        near[0] = True
        return np.asarray((priors + _LEAST_PRIOR) * near * self.allowed)

    @property
    def shapes(self) -> Array:
        """For the frames of each fold, those of the other."""
        shapes = self.found.shapes(RIDGE)[::-1] + self.anchors
        shapes[:, 0] = isotropic(1, self.points.z)[0]
        return shapes

    @cached_property
    def amplitudes(self) -> Array:
        """What each cluster holds above the background, (cluster, frame, bin). It takes the posteriors."""
        return np.asarray(self.found.posteriors * np.sqrt(np.maximum(self.points.power - self.points.floor, 0)))

    def refined(self, rounds: int, *, posteriors: bool = False) -> "Clusters":
        clusters = self
        for left in range(rounds, 0, -1):
            clusters = replace(
                self, found=_expected(self.points, clusters.shapes, clusters.priors, posteriors and left == 1)
            )
        return clusters

    def pooled(self, targets: Array) -> "Clusters":
        """Cluster c becomes part of cluster targets[c], or of none for -1. The largest part's anchor stays."""
        members = (np.arange(targets.max() + 1)[:, None] == targets).astype(np.float32)
        scatters, masses = (np.einsum("dc,hc...->hd...", members, a) for a in self.found[:2])
        largest = (members * (1e-3 + self.found.counts.sum(axis=1)) * (0.1 + self.anchors.any(axis=(1, 2, 3)))).argmax(
            axis=1
        )
        found = Expectation(scatters, masses, members @ self.found.counts, self.found.posteriors[:0])
        return replace(self, found=found, anchors=self.anchors[largest])

    def living(self) -> "Clusters":
        """Without the clusters that have lost their points."""
        sizes = self.found.counts.sum(axis=1)
        alive = sizes >= min(max(_LEAST_POINTS, _LEAST_SHARE * sizes.sum()), sizes[1:].max(initial=0))
        alive[0] = True
        return self.pooled(np.where(alive, np.cumsum(alive) - 1, -1))


def _expected(
    points: Points, shapes: Array, priors: Array, posteriors: bool = False, local: Array | None = None
) -> Expectation:
    folds, order = np.arange(priors.shape[1]) // FOLD_FRAMES % 2, min(len(points.z), _ORDER)
    return expect(
        points.z, shapes, priors, local=local, weights=points.weights, folds=folds, order=order, posteriors=posteriors
    )
