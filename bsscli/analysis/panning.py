"""Columns of a real mixing matrix from the patches that one source has to itself, for any number of sources.

A patch's misfit to a direction is the share of its power that lies off that line. A direction earns its place by
the patches that it fits many times better than any other direction does. That needs no scale of angles or of noise.
"""

import numpy as np

from bsscli.analysis.hiss import Noise
from bsscli.arrays import TINY, Array, power
from bsscli.dsp.covariance import trace
from bsscli.dsp.patches import analysis, loud_cells
from bsscli.kernels.eigen import principal_axis

_SHAPES = ((0.064, 4, 2), (0.032, 2, 4))  # window in seconds, frames and bins
_LOUDEST = 2000  # patches for each second, of each shape
_KEPT = 12_000  # of those, at most
_PUREST = 6000  # patches of all shapes that are used
_CANDIDATES = 48  # directions that are tried for each new line
_LOUDNESS = 0.35  # a patch counts by this exponent of its power: lossy coding makes up the quietest first
_MARGIN = 5.0  # how many times better a direction must fit a patch
_LEAST_SHARE, _SURE_SHARE = 5e-5, 0.01  # of the power: a line that lossy coding makes up holds 0.005 at most
_FOLDS, _FOLD_HERTZ = 4, 62  # frequencies belong to the folds by turns, in bands this wide
_EXACT = 1e-3  # misfits below this are alike


class PurePatches:
    """The patches of a clip (channel, sample) that stand above the noise and are nearest to rank one."""

    def __init__(self, x: Array, rate: int, noise: Noise) -> None:
        self.scales = np.sqrt(power(x).mean(axis=1)) + np.float32(TINY)
        level, floor = x / self.scales[:, None], 2 * np.mean((noise.scales / self.scales) ** 2)
        most = _LOUDEST * x.shape[1] // rate
        found = [
            loud_cells(analysis(level, rate, seconds), frames, bins, floor, most, _KEPT)
            for seconds, frames, bins in _SHAPES
        ]
        cells, rises = np.concatenate([one.covariances for one in found]), np.concatenate([one.rises for one in found])
        hertz = np.concatenate([one.bins / shape[0] for one, shape in zip(found, _SHAPES, strict=True)])
        powers = trace(cells) + TINY
        cells /= powers[:, None, None]
        impurity = (1 - np.einsum("mij,mij->m", cells, cells)) / 2  # about the misfit to the patch's own direction
        # One dense source can fill the list of the purest, so the loudest join it.
        kept = np.union1d(np.argsort(impurity)[:_PUREST], np.argsort(-powers)[: _PUREST // 3])
        self.cells, self.impurity = cells[kept], np.maximum(impurity[kept], 0) + _EXACT
        self.shares = powers[kept] / powers.sum()
        self.folds = (hertz[kept] // _FOLD_HERTZ % _FOLDS)[:, None] == np.arange(_FOLDS)  # (patch, fold)
        self.weights = self.shares**_LOUDNESS * np.square(rises[kept]) + TINY  # a note's start holds least reverb
        self.diffuse = float(np.quantile(impurity[np.argsort(-powers)[: _PUREST // 3]].clip(0), 0.1))  # if loud
        self.weights /= self.weights.sum()

    def mixing(self, sources: int) -> Array:
        """The best columns (channel, source), of any length."""
        lines = np.empty((len(self.scales), 0))
        for _ in range(sources):
            lines = self.extended(lines)
        mixing: Array = self.scales[:, None] * self.refined(lines)
        return mixing

    def misfits(self, lines: Array) -> Array:
        """(line, patch), for unit columns (channel, line)."""
        outer = (lines[:, None] * lines).reshape(-1, lines.shape[1])
        misfits: Array = 1 + _EXACT - outer.T @ self.cells.reshape(len(self.cells), -1).T
        return misfits

    def merits(self, lines: Array) -> Array:
        """What each of two or more lines explains that the others do not; 0 if that holds next to no power."""
        misfits = self.misfits(lines)
        gains = self._gain(np.partition(misfits, 1, axis=0)[1] / misfits)
        by_fold = np.sort(gains * self.weights @ self.folds) * _FOLDS  # two held partials make a line in few of them
        held = (gains > 0) @ self.shares
        merits: Array = by_fold[:, 1] * (held > _LEAST_SHARE) * np.sqrt(np.minimum(held / _SURE_SHARE, 1))
        return merits

    def extended(self, lines: Array) -> Array:
        """The lines and the best one more, all refined."""
        misfit = self.misfits(lines).min(axis=0) if lines.size else 1.0
        hopes = np.cumsum(self._gain(misfit / self.impurity) * self.weights + 1e-12 * misfit)
        cells = self.cells[np.searchsorted(hopes, (np.arange(_CANDIDATES) + 0.5) / _CANDIDATES * hopes[-1])]
        candidates = principal_axis(cells).T
        best = np.argmax(self._gain(misfit / self.misfits(candidates)) @ self.weights)
        return self.refined(np.column_stack([lines, candidates[:, best]]))

    def refined(self, lines: Array, iterations: int = 4) -> Array:
        """Each line goes to the principal axis of its patches, weighted by how well they fit."""
        for _ in range(iterations):
            misfits = self.misfits(lines)
            weights = (misfits == misfits.min(axis=0)) * self.weights / misfits
            sums = np.tensordot(weights, self.cells, 1) + 1e-9 * lines.T[:, :, None] * lines.T[:, None]
            lines = principal_axis(sums).T
        return lines

    @staticmethod
    def _gain(ratios: Array) -> Array:
        gains: Array = np.log(np.maximum(ratios / _MARGIN, 1))
        return gains
