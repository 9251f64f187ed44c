"""The number of sources in an instantaneous mixture, whether or not they outnumber the channels."""

import numpy as np

from bsscli import limits
from bsscli.analysis.hiss import Noise, noise_floor
from bsscli.analysis.panning import PurePatches
from bsscli.arrays import TINY, Array
from bsscli.dsp.covariance import mean_covariance

_LEAST_MERIT = 0.003  # of a direction; chance gives about 0.001, and a talker among three others 0.1
_PLAIN_MERIT = 0.03
_APART = 0.03  # sin² of the angle to a neighbour below which more is asked: lossy coding scatters patches that far
_LEAST_POWER = 0.03  # of a principal axis, where each channel has unit power; lossy coding stays below it


def count(x: Array, rate: int, most: int = limits.MAX_SOURCES) -> int:
    """Of a clip (channel, sample): the directions that own patches, or the rank if that is higher.

    Any beyond the `most` that the user expects must be plain.
    """
    noise = noise_floor(x, rate)
    patches = PurePatches(x, rate, noise)
    lines = patches.extended(np.empty((len(x), 0)))
    while lines.shape[1] < limits.MAX_SOURCES:
        more = patches.extended(lines)
        gaps = 1 - np.square(more.T @ more - np.eye(more.shape[1])).max(axis=0)
        if (patches.merits(more) * np.minimum(gaps / _APART, 1) ** 2).min() < (
            _LEAST_MERIT if lines.shape[1] < most else _PLAIN_MERIT
        ):
            break
        lines = more
    return min(max(int(lines.shape[1]), _rank(x, noise)), limits.MAX_SOURCES)


def _rank(x: Array, noise: Noise) -> int:
    """The principal axes that stand well above the noise. They show sources that are never alone in a patch."""
    covariance = mean_covariance(x)
    scales = np.sqrt(np.diag(covariance)) + TINY
    clear = covariance - np.diag(3 * noise.scales**2 * noise.levels.mean())
    return int(np.count_nonzero(np.linalg.eigvalsh(clear / np.outer(scales, scales)) > _LEAST_POWER))
