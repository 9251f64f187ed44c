"""Steps of separation by sparsity in time and frequency. Equation numbers are those of Wang and Ohtsuki 2019.

The methods whiten their points first, which the papers do not. That spreads close columns apart, and keeps a quiet
source among the strongest points.
"""

from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np

from bsscli.arrays import TINY, Array, herm, power, unit
from bsscli.bss.lasso import lasso
from bsscli.dsp.sampling import evenly, in_pieces, largest
from bsscli.options import option

_STRONGEST = 3000
_CODED = 1000  # of the strongest points, so that coding costs the same at any length
_NEIGHBOURS = 16
_PIECE = 1 << 14  # points that stay in the cache


def threshold_option() -> Any:
    return option(0.05, "least level of a usable point, against the strongest of its frame", high=1)


def penalty_option() -> Any:
    return option(1e-3, "weight of the l1 norm in sparse coding", low=1e-6, high=0.5)


def above_threshold(energies: Array, threshold: float) -> Array:
    """Eq. 10 and 23: which points are strong beside the strongest along the last axis."""
    kept: Array = energies >= threshold**2 * energies.max(axis=-1, keepdims=True)
    return kept


def without_phase(points: Array) -> Array:
    """The real vectors nearest to complex `points` (N, point), once each is turned by a common phase."""
    real: Array = (points * np.exp(-0.5j * np.angle(np.square(points).sum(axis=0)))).real
    return real


def single_source_lines(spectra: Array, threshold: float, penalty: float) -> Array:
    """Real unit vectors (N, line) at which one source seems to be alone, from spectra (N, frame, bin).

    Each strong point is coded on its nearest others (eq. 24). If it lies on a source's line, one of them is enough.
    """
    energies = reduce(np.add, map(power, spectra))
    energies = (energies * above_threshold(energies, threshold)).ravel()
    strongest = np.sort(largest(energies, _STRONGEST))
    chosen = evenly(strongest[energies[strongest] >= min(energies.max(), TINY)], _CODED)
    points = spectra.reshape(len(spectra), -1)[:, chosen]
    lines = unit(np.concatenate([points.real, points.imag], axis=1).astype(float)).T

    likeness = np.abs(lines @ lines.T)
    np.fill_diagonal(likeness, -1)  # c_ii = 0
    neighbours = largest(likeness, min(_NEIGHBOURS, len(lines) - 1))
    codes = np.abs(lasso(lines[neighbours], lines, penalty))
    sparsity = codes.max(axis=1) / np.maximum(codes.sum(axis=1), 1e-12)
    return lines[np.argsort(sparsity, kind="stable")[len(lines) // 2 :]].T


def most_active(channels: int, sources: int) -> int:
    """Assumption 2: sources that may share a point. With enough channels, all may."""
    return sources if sources <= channels else channels - 1


def recover(points: Array, mixing: Array, active: int) -> Array:
    """Eq. 25 to 27: sources (..., K, point), by least squares on the `active` columns that explain a point best.

    `points` is (..., N, point), and `mixing` is (..., N, K).
    """
    subsets = [list(subset) for subset in combinations(range(mixing.shape[-1]), active)]
    adjoint = herm(mixing).astype(points.dtype)
    solvers = [np.linalg.pinv(mixing[..., subset], 1e-3).astype(points.dtype) for subset in subsets]

    def piece(x: Array) -> Array:
        matches = adjoint @ x
        sources, best = np.zeros_like(matches), np.full_like(matches.real[..., :1, :], -1)
        for subset, solver in zip(subsets, solvers, strict=True):
            fitted = solver @ x
            explained = (matches[..., subset, :].conj() * fitted).real.sum(axis=-2, keepdims=True)
            better, best = explained > best, np.maximum(explained, best)
            sources *= ~better
            sources[..., subset, :] += fitted * better
        return np.asarray(sources)

    return in_pieces(piece, points, _PIECE)
