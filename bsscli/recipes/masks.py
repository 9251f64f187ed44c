"""From rough masks (class, frame, bin) to those of a spatial clustering in every bin. Class 0 is the background."""

import numpy as np

from bsscli.arrays import Array, shares
from bsscli.bss.cacgmm import cluster
from bsscli.dsp.regress import whitened
from bsscli.dsp.smooth import smoothed
from bsscli.recipes.background import Background

_NEAR_BINS, _WIDE_BINS = 21, 121  # over which masks are smoothed for a new start, and for a prior
_BY_TURNS = 0.05  # the turns' weight in that prior


def refined(
    z: Array, masks: Array, activity: Array, active: Array, background: Background, passes: int, held: int = 0
) -> Array:
    """Of z (row, frame, bin). A class's `activity` is its share of each frame; it is ruled out unless `active`.

    The first `held` bins get one pass only.
    """
    above = background.above(2)

    def with_background(parts: Array) -> Array:
        parts = parts * active[..., None] + np.float32(1e-4)
        parts[0] *= background.babble
        parts = shares(parts) * above
        parts[0] += 1 - above
        return parts

    masks = with_background(masks)
    if len(masks) > 2 or background.babble:
        turns, z = with_background(activity[..., None]) * _BY_TURNS, whitened(z)[0]
        for i in range(passes):  # the neighbours' masks pull a bin out of a poor optimum
            prior = smoothed(masks, frames=1, bins=_WIDE_BINS) + turns
            found = cluster(
                z, smoothed(masks, frames=1, bins=_NEAR_BINS) if i else masks, 2, prior=prior, active=active
            )
            found[..., : held * bool(i)] = masks[..., : held * bool(i)]
            masks = found
    masks[0] *= background.babble
    return masks
