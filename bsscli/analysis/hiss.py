"""The floor of sensor noise, which is independent between channels, from the patches where sources leave it bare."""

from dataclasses import dataclass, replace

import numpy as np

from bsscli.arrays import TINY, Array, power
from bsscli.dsp.covariance import coherences, diagonal, trace
from bsscli.dsp.patches import analysis, patches, real_covariances
from bsscli.dsp.sampling import thinned

_SECONDS = 0.064
_FRAMES, _BINS = 8, 16  # of a patch
_MOST_BANDS = 32
_MOST_TIMES = 48
_FLOOR = 1e-10  # of a channel's power: what a recording without noise is taken to have
_WHITE = 0.15  # the share of bands that may lie below white noise, as beyond a converter's filter
_FLAT = 1.35  # the floor is white if the band at _MIDDLE lies no more than this factor above the one at _WHITE
_MIDDLE = 0.4
_QUIETEST, _QUIET = 0.03, 0.2  # the quantiles of the patches that give the scales, and each band's level
_UNCORRELATED = 0.8  # of the least eigenvalue that independent noise would have
_LEAST_SOUND = 256  # samples, without which silence is not cut out
_FAINT = 0.003  # of a channel's power: a floor above this must also be uncorrelated to count as noise


@dataclass(frozen=True)
class Noise:
    """Channel n has the noise power `scales[n]² levels[b]` in band b. Bands are equally wide.

    `scales[n]²` itself is the least power that the other channels ever leave unexplained, which bounds white noise.
    A level is exact if some direction holds no source. Otherwise it may be the sound of a source.
    """

    scales: Array
    levels: Array
    bare: bool  # whether the lowest levels look like white sensor noise
    reverb: float = 0  # the share of each bin's recent power that comes back from all directions

    def by_bin(self, count: int) -> Array:
        centres = (np.arange(len(self.levels)) + 0.5) * count / len(self.levels)
        levels: Array = np.exp(np.interp(np.arange(count), centres, np.log(self.levels)))
        return levels

    def cautious(self) -> "Noise":
        """The white part alone, which sustained sound cannot pass for. Next to none unless the floor is bare."""
        level = np.quantile(self.levels, [_WHITE])
        return replace(self, levels=level if self.bare else level / 100)


def noise_floor(x: Array, rate: int) -> Noise:
    """Of a clip (channel, sample). Digital silence, in which no sample changes, says nothing about it."""
    moving = (x[:, 1:] != x[:, :-1]).any(axis=0)
    sound = x[:, 1:][:, moving] if _LEAST_SOUND < np.count_nonzero(moving) < 0.99 * len(moving) else x
    spectra = analysis(sound, rate, _SECONDS)
    points = patches(spectra, _FRAMES, max(_BINS, spectra.shape[2] // _MOST_BANDS))
    cells = real_covariances(thinned(points, _MOST_TIMES))
    powers = power(sound).mean(axis=1, dtype=np.float64) + TINY
    cells += np.diag(_FLOOR * powers)
    scales = np.sqrt(np.quantile(1 / diagonal(np.linalg.inv(cells)), _QUIETEST, axis=(0, 1)))
    cells /= np.outer(scales, scales)
    levels = np.quantile(np.linalg.eigvalsh(cells)[..., 0], _QUIET, axis=0) / _edge(len(x), points.shape[-1])
    lowest, middle = np.quantile(levels, [_WHITE, _MIDDLE])
    faint = lowest * np.mean(scales**2 / powers) < _FAINT
    return Noise(scales, levels, bool(middle < _FLAT * lowest and (faint or _uncorrelated(cells, points.shape[-1]))))


def _uncorrelated(cells: Array, points: int) -> bool:
    """Whether the channels are uncorrelated in the quietest patches (time, band, N, N) of any band."""
    quietest = np.argsort(trace(cells), axis=0)[: len(cells) // 8 + 1]
    floors = np.take_along_axis(cells, quietest[..., None, None], axis=0).mean(axis=0)
    least = np.linalg.eigvalsh(coherences(floors))[:, 0]
    return bool(least.max() > _UNCORRELATED * _edge(cells.shape[-1], points * len(quietest)))


def _edge(channels: int, points: int) -> float:
    """The least eigenvalue of the real covariance of this many points of white noise, after Marchenko and Pastur."""
    return float(max(1 - np.sqrt(channels / (2 * points)), 0.3) ** 2)
