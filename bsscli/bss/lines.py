"""K-means of lines through the origin: unit vectors, real or complex, whose sign or phase means nothing."""

import numpy as np

from bsscli.arrays import TINY, Array, herm, power, unit
from bsscli.bss.iteration import converge

_STARTS = 8


def cluster_lines(lines: Array, count: int, seed: int, iterations: int = 30, tolerance: float = 1e-6) -> Array:
    """Unit centres (..., N, count) of the columns of `lines` (..., N, point): the best of several k-means++ starts.

    A column's length is its weight, so a column of zeros is ignored.
    """
    weights = np.linalg.norm(lines, axis=-2, keepdims=True)
    tried, costs = [], []
    for draws in np.random.default_rng(seed).random((_STARTS, count)):
        centres = converge(_move, [_seeds(lines, weights, draws)], [lines], iterations, tolerance)
        tried.append(centres)
        costs.append(-np.abs(herm(centres) @ lines).max(axis=-2).sum(axis=-1))
    best: Array = np.take_along_axis(np.array(tried), np.argmin(costs, axis=0)[None, ..., None, None], axis=0)[0]
    return best


def _seeds(lines: Array, weights: Array, draws: Array) -> Array:
    """Each is drawn with a chance that grows with its squared distance from the nearest one before it."""
    seeds, chances = [], weights
    for draw in draws:
        total = np.cumsum(chances, axis=-1)
        seeds.append(unit(np.take_along_axis(lines, (total > draw * total[..., -1:]).argmax(-1, keepdims=True), -1)))
        chances = np.minimum(chances, np.maximum(weights - np.abs(herm(seeds[-1]) @ lines), 0))
    return np.concatenate(seeds, axis=-1)


def _move(centres: Array, lines: Array) -> tuple[Array, Array]:
    """Each centre goes to the mean of its lines, turned to its own phase. One without lines stays."""
    products = herm(centres) @ lines
    closeness = np.abs(products)
    phases = products * ((closeness == closeness.max(axis=1, keepdims=True)) / (closeness + TINY))
    moved = unit(lines @ herm(phases) + 1e-9 * centres)
    return moved, power(moved - centres).sum(axis=1).max(axis=1)
