"""A start for the clusters of a clip, with more of them than there are sources."""

import numpy as np

from bsscli.analysis import onsets
from bsscli.analysis.clusters import FOLD_FRAMES, Clusters
from bsscli.analysis.direct import steering
from bsscli.analysis.points import FRAME_SECONDS, HERTZ, MOST_CHANNELS, Points
from bsscli.arrays import TINY, Array, shares, unit
from bsscli.bss.cacgmm import cluster, isotropic, random_masks
from bsscli.bss.permutation import alignment, reordered
from bsscli.dsp.regress import filtered, mean_power, spatial_covariances
from bsscli.dsp.sampling import evenly
from bsscli.dsp.smooth import smoothed
from bsscli.kernels.algebra import packed

_SPREAD = 0.3  # the share of a direction's shape that comes from all round
_ANCHOR = 8.0  # points by which a direction holds its cluster; in the bass, activity alone would lead it astray
_SPARE = 3  # stretches that are tried beyond the number of directions
_CLOSE_DB = 2.5  # the spread of level differences between the channels from which each may have a source of its own


def seeded(x: Array, points: Points) -> tuple[Clusters, Array]:
    """Clusters of a clip (channel, sample), and the evidence (direction, frame) of its onsets for each direction.

    The directions of onsets find talkers who never pause for each other. Stretches with fingerprints of their own find
    two seats in one direction. Levels find a source at each close microphone.
    """
    directions, evidence = _directions(x[evenly(np.arange(len(x)), MOST_CHANNELS)], points)
    shapes = np.concatenate([isotropic(1, points.z)[0], directions])
    anchors = _ANCHOR * shapes / np.einsum("ciif->cf", shapes)[:, None, None]
    first = Clusters.shaped(points, shapes[None], np.ones((len(shapes), len(points.weights))), anchors).refined(4)
    stretches = _stretches(points, len(directions) + _SPARE)
    more = [Clusters.seeded(points, np.vstack([0.01 + 0 * stretches[:1], stretches + 1e-4])).shapes[:, 1:]]
    more.append(np.broadcast_to(close := _close_microphones(points), (2, *close.shape)))
    shapes = np.concatenate([first.shapes, *more], axis=1)
    added = [(0, shapes.shape[1] - len(anchors))]
    priors, anchors = np.pad(first.priors, [*added, (0, 0)], constant_values=0.1), np.pad(anchors, added + [(0, 0)] * 3)
    clusters = Clusters.shaped(points, shapes, priors, anchors).refined(3).living().refined(3).living()
    return clusters.refined(1, posteriors=True), evidence


def blind(points: Points, count: int) -> Clusters:
    """So many clusters, for sources that neither onsets nor turns tell apart: each bin is clustered on its own."""
    heard = filtered(points.z, [0], points.colour.conj().transpose(1, 2, 0))
    masks = cluster(points.z, random_masks(np.random.default_rng(0), count, *points.z.shape[1:]), 10)
    for _ in range(2):  # the neighbours' masks pull a bin out of a poor optimum
        masks = reordered(masks, alignment(masks, heard, HERTZ))
        prior = 0.7 * smoothed(masks, frames=1, bins=61) + 0.3 * masks.mean(axis=2, keepdims=True)
        masks = cluster(points.z, smoothed(masks, frames=1, bins=21), 3, prior=prior)
    return Clusters.masked(points, np.concatenate([0 * masks[:1], masks]))


def _directions(x: Array, points: Points) -> tuple[Array, Array]:
    gains = onsets.balance(x)
    heard = onsets.Onsets.of(x * gains)
    moments, evidence = onsets.locate(heard)
    frames, by_frame = points.z.shape[1], np.zeros((len(evidence), points.z.shape[1]), np.float32)
    if not len(evidence):
        return np.asarray(isotropic(0, points.z)[0]), by_frame
    lead = np.maximum(evidence - np.sort(np.pad(evidence, [(1, 0), (0, 0)]), axis=0)[-2], 0)
    np.add.at(by_frame.T, np.minimum(np.rint(heard.seconds / FRAME_SECONDS + 0.3).astype(int), frames - 1), lead.T)
    a = unit(np.linalg.inv(points.colour) @ (steering(moments) / gains[:, 0]).transpose(1, 2, 0))
    outer = a.transpose(2, 0, 1)[..., None] * a.transpose(2, 0, 1)[..., None, :].conj()
    return packed(outer + _SPREAD * np.eye(len(x))), by_frame


def _stretches(points: Points, count: int) -> Array:
    """Frames (cluster, frame) of stretches whose phases and levels are alike at all frequencies."""
    channels, frames, _ = points.z.shape
    z, weights = unit(points.z[..., ::2], axis=0), points.weights[:, ::2]
    starts, weighted = np.arange(0, frames, FOLD_FRAMES), z * weights
    products = np.concatenate([weighted[gap:] * z[: channels - gap].conj() for gap in range(min(channels, 3))])
    prints, masses = np.add.reduceat(products, starts, axis=1), np.add.reduceat(weights, starts)
    prints -= masses * (prints.sum(axis=1, keepdims=True) / (masses.sum(axis=0) + 1e-9))
    prints = np.ascontiguousarray(prints.swapaxes(0, 1)).view(np.float32).reshape(len(starts), -1)
    prints /= np.linalg.norm(masses, axis=1, keepdims=True) + 1
    values, vectors = np.linalg.eigh(prints @ prints.T * (1 - np.eye(len(starts), dtype=np.float32)))
    places = vectors[:, -count:] * np.sqrt(np.maximum(values[-count:], 0))
    sizes = np.linalg.norm(places, axis=1)
    places[sizes == 0] = 0  # their squares may only have underflowed
    alike, explained, chosen = (unit(places, axis=1) @ unit(places, axis=1).T) ** 3, np.zeros(len(starts)), []
    for _ in range(count):  # each stands for as many others as it can
        chosen.append((np.maximum(alike - explained, 0) @ sizes).argmax())
        explained = np.maximum(explained, alike[chosen[-1]])
    members = alike[np.unique(chosen)]
    return np.repeat((members == members.max(axis=0)) & (members > 0.125), FOLD_FRAMES, axis=1)[:, :frames].astype(
        np.float32
    )


def _close_microphones(points: Points) -> Array:
    """A shape for each channel, from the points where it is much the loudest."""
    if points.level_cues[0] < _CLOSE_DB:
        return np.asarray(isotropic(0, points.z)[0])
    own = shares(
        smoothed(points.channel_powers[evenly(np.arange(len(points.levels)), MOST_CHANNELS)], frames=3, bins=3)
    )
    return np.asarray(
        spatial_covariances(points.z, own**4 * points.weights / (mean_power(points.z) + TINY))
        + isotropic(1, points.z)[0] * 0.1
    )
