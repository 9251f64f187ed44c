"""The azimuth of each separated track, for an array of known shape.

At an onset the direct sound arrives before its reflections. So the recording's phase differences are summed over the
points at which it has just grown louder and one track holds most of it, and the plane wave that fits them best is
searched for: the steered response power with the phase transform. It needs nothing of the method behind the tracks.
"""

from typing import Any

import numpy as np

from bsscli.arrays import TINY, Array, decibels, power
from bsscli.dsp.stft import Stft

_SOUND = 343.0  # metres a second
_FRAME_SECONDS = 0.016  # short, so that an onset's frame holds few reflections
_PIECE_SECONDS = 4  # transformed at once
_LOW_HZ, _TOP_HZ = 200, 7500
_MOST_WAVELENGTHS = 3  # between a pair; beyond that, the curve of a near talker's wave matters
_PAST = 3, 4, 6, 8  # frames back, each a quarter of a window, above which a point must have risen
_RISE_DB = 3, 13  # at which it starts to count, and counts in full
_DOMINANCE = 4  # the power to which a track's share of a point is raised
_THIN = 0.3  # a bin with this share of the mean weight counts half
_FLAT_METRES = 0.002  # an array has no extent along an axis on which it is thinner
_STEP_DEGREES, _LAGS = 2, 512
_LEAST_FIT = 0.6  # the mean cosine between the points' phases and the wave's; talkers in rooms have 0.62 to 0.98
_RIVAL_DEGREES, _RIVAL_FIT = 30, 0.97  # an azimuth so far away that has this share of the best fit leaves it open


def line_of(positions: Array) -> float | None:
    """Where an array (channel, 3) is a line as seen from above: that line's azimuth, from -45 to 135 degrees."""
    axes = _axes(positions[:, :2])
    return float((np.degrees(np.arctan2(*axes[0, ::-1])).round() + 45) % 180 - 45) if len(axes) == 1 else None


class Directions:
    """Takes a recording and its tracks block by block, and keeps only sums."""

    def __init__(self, positions: Array, rate: int) -> None:
        self.positions, self._rate, self._stft = positions, rate, Stft.lasting(_FRAME_SECONDS, rate)
        hertz = self._stft.hertz(rate)
        self._bins = np.flatnonzero((hertz > _LOW_HZ) & (hertz < min(_TOP_HZ, 0.47 * rate)))
        self._moments: Any = 0.0  # (source, bin, channel, channel)

    def add(self, x: Array, tracks: Array, mixture: Array) -> None:
        """The next block of the array's channels, of each track, and of the recording at that track's microphone."""
        for at in range(0, x.shape[1], step := _PIECE_SECONDS * self._rate):
            z, own, mixed = (self._stft.forward(a[:, at : at + step])[..., self._bins] for a in (x, tracks, mixture))
            share = power(own) / (power(own) + power(mixed - own) + TINY)
            weights = _rises(power(z).sum(axis=0)) * share**_DOMINANCE
            phases = (z / (np.abs(z) + TINY)).transpose(2, 0, 1)
            self._moments += np.array([phases * w.T[:, None] @ phases.conj().mT for w in weights], complex)

    def azimuths(self) -> list[float | None]:
        """Degrees counter-clockwise from the X axis; on a line's left. None where no one direction fits."""
        if not len(_axes(self.positions[:, :2])):
            return [None] * len(self._moments)
        azimuths, elevations = self._grid()
        around, up = np.radians([azimuths, elevations])
        ways = np.stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)])
        found: list[float | None] = []
        for fit in self._fits(ways):
            best = azimuths[fit.argmax()]
            rivals = fit[np.abs((azimuths - best + 180) % 360 - 180) >= _RIVAL_DEGREES]
            clear = fit.max() > max(_LEAST_FIT, rivals.max() / _RIVAL_FIT)
            found.append(float(best % 360) if clear else None)
        return found

    def _grid(self) -> list[Array]:
        """The azimuths and elevations that the array tells apart. A line takes every source to be level with it."""
        line, level = line_of(self.positions), np.ptp(self.positions[:, 2]) < _FLAT_METRES
        azimuths = np.arange(0, 360, _STEP_DEGREES) if line is None else line + np.arange(0, 181, _STEP_DEGREES)
        elevations = np.arange(0 if level else -90, 91, 2 * _STEP_DEGREES) if len(_axes(self.positions)) > 1 else [0]
        return [axis.ravel() for axis in np.meshgrid(azimuths, elevations)]

    def _fits(self, ways: Array) -> Array:
        """(source, way), for unit vectors (3, way) towards the source."""
        hertz, longest = self._stft.hertz(self._rate)[self._bins], np.linalg.norm(np.ptp(self.positions, axis=0))
        lags = np.linspace(-longest, longest, _LAGS) / _SOUND
        waves = np.exp(-2j * np.pi * hertz[:, None] * lags)
        weights = np.einsum("kfcc->kf", self._moments).real / len(self.positions)
        evened = 1 / (weights + _THIN * weights.mean(axis=1, keepdims=True) + TINY)  # bins count alike
        fits, total = np.zeros((len(weights), ways.shape[1])), TINY
        for a, b in zip(*np.triu_indices(len(self.positions), 1), strict=True):
            apart = (self.positions[a] - self.positions[b]) / _SOUND
            used = evened * (hertz * np.linalg.norm(apart) <= _MOST_WAVELENGTHS)
            fits += [np.interp(apart @ ways, lags, row) for row in (used * self._moments[..., a, b] @ waves).real]
            total += (used * weights).sum(axis=1, keepdims=True)
        return fits / total


def _rises(p: Array) -> Array:
    """How far each point of a spectrogram (frame, bin) stands above its past and the noise, from 0 to 1."""
    before = np.pad(p, [(max(_PAST), 0), (0, 0)], constant_values=p.max())
    past = np.max([before[max(_PAST) - lag : -lag] for lag in _PAST], axis=0) + 2 * np.quantile(p, 0.1, axis=0)
    return np.asarray(np.interp(decibels(p) - decibels(past), _RISE_DB, [0, 1]), np.float32)


def _axes(positions: Array) -> Array:
    """The directions in which positions extend, the longest first."""
    axes = np.linalg.svd(positions - positions.mean(axis=0), full_matrices=False)[2]
    return np.asarray(axes[np.ptp(positions @ axes.T, axis=0) > _FLAT_METRES])
