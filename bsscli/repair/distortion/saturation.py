"""Finding and undoing a smooth saturating curve on each channel.

The inverse curve g is monotone and piecewise linear. It is fitted by maximum likelihood: it lowers the volume of the
local covariances while the mean of log g' stays 0.
"""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import TINY, Array
from bsscli.repair.distortion.bursts import Bursts
from bsscli.repair.distortion.lbfgs import minimise

_SEGMENTS = 32
_SMOOTHNESS = 1e-3  # the weight of the second differences of log g'
_STEPS = 60
_MOST_LOG_SLOPE = 4
_RARE = 0.003  # of the samples: a segment with fewer moves at about the full pace
_STRETCH = 0.3  # by which the trial raises a channel's peak
_LEAST_GAIN = 0.01  # in log-likelihood for each sample
_STEEP = 8.0  # where g' exceeds this, a sample tells little more than that it is large
_FAR = 1e3  # beyond the peaks that were seen, the curve goes on this far with unit slope


@dataclass(frozen=True)
class Curves:
    """Each channel's curve passes through the points (knots, values), which are both (channel, knot)."""

    knots: Array
    values: Array

    def apply(self, x: Array) -> Array:
        rows = [np.interp(row, *curve) for row, *curve in zip(x, self.knots, self.values, strict=True)]
        return np.array(rows, np.float32)

    def limits(self) -> Array:
        """The lower and upper value (2, channel) beyond which the saturation is as good as clipping."""
        steep = np.diff(self.values) > _STEEP * np.diff(self.knots)
        starts, ends = self.values[:, :-1], self.values[:, 1:]
        lower = np.where(steep & (ends < 0), ends, -np.inf).max(axis=1)
        return np.array([lower, np.where(steep & (starts > 0), starts, np.inf).min(axis=1)])


def worth_fitting(bursts: Bursts) -> bool:
    """A quick trial: stretch the peaks of each channel where that raises the likelihood, and see what it gains."""
    frames = bursts.frames
    squares = np.square(frames / (np.abs(frames).max(axis=(1, 2), keepdims=True) + TINY))
    volume, gradient = bursts.volume(frames)
    helps = (gradient * frames * squares).sum(axis=(1, 2)) < 3 * squares.mean(axis=(1, 2))
    squares *= _STRETCH * helps[:, None, None]
    stretched, jacobian = frames * (1 + squares), np.log1p(3 * squares).mean(axis=(1, 2)).sum()
    return bool(
        jacobian > 0
        and volume - bursts.volume(stretched)[0] + jacobian > _LEAST_GAIN
        and bursts.coherence_gain(stretched) > _LEAST_GAIN / 3
    )


def fit_curves(bursts: Bursts) -> Curves:
    """Curves with g(0) = 0 and g'(0) = 1, so that quiet sound keeps its level."""
    samples = bursts.frames.reshape(len(bursts.frames), -1)
    low, high = samples.min(axis=1, keepdims=True), samples.max(axis=1, keepdims=True) + 1e-3
    knots = low + (high - low) * np.sin(np.linspace(0, np.pi / 2, _SEGMENTS + 1)) ** 2  # Chebyshev's: dense at the ends
    slopes = _slopes(bursts, samples, knots)
    middles = (knots[:, 1:] + knots[:, :-1]) / 2
    slopes /= [[np.interp(0, *curve)] for curve in zip(middles, slopes, strict=True)]
    points = np.array([knots, (slopes[:, None] @ _ramps(knots, knots))[:, 0]])
    extended = np.concatenate([points[..., :1] - _FAR, points, points[..., -1:] + _FAR], axis=-1)
    return Curves(*(extended * bursts.scales[:, None]))


def _ramps(samples: Array, knots: Array) -> Array:
    """(channel, segment, sample): how much of each segment lies between 0 and the sample. g = slopes @ ramps."""
    starts, ends = (edges[..., None].astype(samples.dtype) for edges in (knots[:, :-1], knots[:, 1:]))
    ramps: Array = np.clip(samples[:, None], starts, ends) - np.clip(0, starts, ends)
    return ramps


def _slopes(bursts: Bursts, samples: Array, knots: Array) -> Array:
    """g' (channel, segment), by L-BFGS on its logarithm."""
    ramps = _ramps(samples, knots)
    shares = np.array([np.histogram(*pair)[0] for pair in zip(samples, knots, strict=True)]) / samples.shape[1]
    pace = (_RARE / (shares + _RARE)) ** 0.5  # evens out the curvature

    def cost(parameters: Array) -> tuple[float, Array]:
        logs = parameters.reshape(shares.shape) * pace
        slopes, bends = np.exp(logs - np.vecdot(shares, logs)[:, None]), np.diff(logs, 2)
        volume, by_sample = bursts.volume((slopes[:, None].astype(np.float32) @ ramps).reshape(bursts.frames.shape))
        by_log = slopes * (ramps @ by_sample.reshape(len(logs), -1, 1).astype(np.float32))[..., 0]
        by_log -= shares * by_log.sum(axis=1, keepdims=True)
        by_log += 2 * _SMOOTHNESS * np.diff(np.pad(bends, ((0, 0), (2, 2))), 2)
        return volume + _SMOOTHNESS * float(np.sum(bends**2)), (by_log * pace).ravel()

    limit = (_MOST_LOG_SLOPE / pace).ravel()
    slopes: Array = np.exp(minimise(cost, np.zeros(shares.size), limit, _STEPS).reshape(shares.shape) * pace)
    return slopes
