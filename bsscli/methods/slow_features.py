"""Nonlinear separation of smooth sources by their slowness, after Harmeling, Ziehe, Kawanabe and Müller 2003.

A source changes more slowly than its harmonics and than its products with other sources, so it is among the slowest
directions of a kernel's feature space. So are some of those others, but only the sources can rebuild the mixture.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from bsscli.arrays import Array
from bsscli.bss.features import FeatureOptions, at_channels, features
from bsscli.bss.model import Model, Notes, Problem
from bsscli.dsp.covariance import inverse_root
from bsscli.dsp.sampling import evenly
from bsscli.kernels.threads import each
from bsscli.options import option

_SPARE = 6  # candidates beyond the number of sources
_RANK = 1e-14  # of the largest eigenvalue: anything smaller is rounding
_BEAM = 8  # subsets that the search keeps
_PIECE = 1 << 12
_SAMPLES = 2000  # on which a choice of candidates is judged


@dataclass(frozen=True)
class Options(FeatureOptions):
    radius: float = option(1.0, "norm of the largest sample in the kernel", low=1e-3, high=10)


def separate(problem: Problem, options: Options) -> Model:
    candidates = slowest(features(problem.x, options, options.radius, problem.rng()), problem.sources + _SPARE)
    chosen = rebuilding(evenly(candidates, _SAMPLES), evenly(problem.x, _SAMPLES), problem.sources)
    signals = np.zeros((problem.sources, problem.length))  # a small basis may have too few directions
    signals[: len(chosen)] = candidates[chosen]
    return at_channels(problem.x, signals, Notes())


def slowest(mapped: Array, count: int) -> Array:
    """The uncorrelated combinations (count, sample) of unit power that change least from one sample to the next."""
    whiten = inverse_root(mapped @ mapped.T / mapped.shape[1], _RANK)

    def change(start: int) -> Array:
        steps = whiten @ np.diff(mapped[:, start : start + _PIECE + 1])
        return np.asarray(steps @ steps.T)

    changes = np.sum(each(change, range(0, mapped.shape[1], _PIECE)), axis=0)
    slow: Array = np.linalg.eigh(changes)[1][:, :count].T @ whiten @ mapped
    return slow


def rebuilding(candidates: Array, x: Array, count: int) -> list[int]:
    """The `count` candidates of which x is most nearly a cubic polynomial, by a beam search."""

    def error(subset: tuple[int, ...]) -> float:
        factors = np.vstack([np.ones(x.shape[1]), candidates[list(subset)]])
        terms = factors[list(combinations_with_replacement(range(len(factors)), 3))].prod(axis=1)
        fitted = x @ terms.T @ np.linalg.pinv(terms @ terms.T, hermitian=True) @ terms
        return float(np.sum((x - fitted) ** 2))

    beam: list[tuple[int, ...]] = [()]
    for _ in range(min(count, len(candidates))):
        grown = sorted({tuple(sorted({*kept, new})) for kept in beam for new in range(len(candidates))} - set(beam))
        beam = [grown[i] for i in np.argsort(each(error, grown))[:_BEAM]]
    return list(beam[0])
