"""The background of a clip, from its quietest frames, and the fit of sources beside it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bsscli.arrays import Array
from bsscli.bss.fullrank import FullRank
from bsscli.dsp.regress import spatial_covariances
from bsscli.dsp.smooth import running_mean, smoothed
from bsscli.kernels.lanes import WIDTH

_WIDE_BINS = 81  # over which a frame is judged quiet
_AS_QUIET = 1.4  # times the power of the quietest fiftieth of the frames
_FEW, _ENOUGH = 0.02, 0.05  # shares of quiet frames: steady noise fills every pause, while speech has one lowest moment
_LEAST_TRUST = 0.05
_MARGIN = 1.3  # the quietest frames lie this far below the background's mean
_STEADY, _BABBLE = 3.0, 1.0  # dimensions of each point that the level counts for


@dataclass(frozen=True)
class Background:
    power: Array  # of the clip, (frame, bin), with a mean of 1 in every bin
    quiet: Array  # (frame, bin): 1 where there seems to be nothing else
    level: Array  # (bin,)
    babble: bool  # it comes and goes

    @classmethod
    def of(cls, p: Array, sustained: bool, babble: bool = False) -> "Background":
        """Under `sustained` sound, such as held notes, there is next to none."""
        wide, edge = smoothed(p[None], frames=3, bins=_WIDE_BINS)[0], min(3, len(p) // 8)
        inner = wide[edge : len(p) - edge]  # the frames at the ends are half empty
        least = np.repeat(np.sort(inner[:, WIDTH // 2 :: WIDTH], axis=0)[len(inner) // 50], WIDTH)
        quiet = np.zeros_like(p)
        quiet[edge : len(p) - edge] = inner <= _AS_QUIET * least
        share = quiet.mean(axis=0)
        level = np.einsum("tf,tf->f", p, quiet) / (len(p) * share + 1e-6)
        trust = np.clip((running_mean(share, _WIDE_BINS) - _FEW) / (_ENOUGH - _FEW), _LEAST_TRUST, 1)
        return cls(p, quiet, level * (1e-3 if sustained else trust) + np.float32(1e-7), babble)

    @cached_property
    def _ratio(self) -> Array:
        return np.asarray(self.level / (smoothed(self.power[None], frames=3, bins=3)[0] + 1e-12))

    def above(self, times: float) -> Array:
        """The share of each point that is more than so many times the background."""
        return np.clip(1 - times * self._ratio, 0.01, 0.999)

    def fit(self, z: Array, masks: Array, active: Array, iterations: int, tolerance: float, frames: int) -> FullRank:
        """Gaussian sources, from masks (class, frame, bin) of which the background's is the first."""
        above, level = self.above(3), _MARGIN * self.level
        weights = np.square(masks) * (above / np.sqrt(self.power + 1e-9))
        weights[0] += self.quiet / np.sqrt(level)
        variances = (masks + np.float32(1e-3)) * (self.power * above + 1e-9)
        variances[0] += level
        start, steadiness = (variances, spatial_covariances(z, weights)), _BABBLE if self.babble else _STEADY
        return FullRank.fit(
            z, *start, active, level, steadiness=steadiness, frames=frames, iterations=iterations, tolerance=tolerance
        )
