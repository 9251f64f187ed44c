"""Symmetric FastICA (Hyvärinen 1999; for complex samples, Bingham and Hyvärinen 2000).

After whitening, each row of a unitary W follows the fixed point w ← E[g(y) zᴴ] - E[g'(y)] w, with y = w z.
"""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import Array, herm, power, unit
from bsscli.bss import domains
from bsscli.bss.iteration import converge
from bsscli.bss.model import Model, Problem
from bsscli.dsp.covariance import whitened_samples
from bsscli.kernels.eigen import nearest_unitary
from bsscli.options import iterations_option, tolerance_option

_OFFSET = 0.1  # a in the complex contrast log(a + |y|²)


@dataclass(frozen=True)
class Options(domains.SpectralOptions):
    iterations: int = iterations_option(200)
    tolerance: float = tolerance_option(1e-6)


def _score(y: Array) -> tuple[Array, Array]:
    """g(y) and the mean of its derivative, for the contrast log cosh y, or log(a + |y|²) if y is complex."""
    if np.iscomplexobj(y):
        weights = 1 / (_OFFSET + power(y))
        return y * weights, _OFFSET * np.vecdot(weights, weights) / y.shape[-1]
    g = np.tanh(y, out=y)
    return g, 1 - np.vecdot(g, g) / y.shape[-1]


def _fixed_point(w: Array, z: Array) -> tuple[Array, Array]:
    g, slope = _score(w.astype(z.dtype) @ z)
    new = nearest_unitary(g @ herm(z) / z.shape[-1] - slope[..., None] * w)
    return new, np.abs(1 - np.abs(np.vecdot(w, new))).max(axis=-1)


def fastica(x: Array, sources: int, options: Options, seed: int = 0) -> Array:
    """The mixing matrix (..., N, K) from samples (..., N, sample), for K <= N."""
    z, back = whitened_samples(x if np.iscomplexobj(x) else x - x.mean(axis=-1, keepdims=True), sources)
    start = nearest_unitary(np.random.default_rng(seed).standard_normal((sources, sources))).astype(back.dtype)
    start = np.broadcast_to(start, (*x.shape[:-2], sources, sources))
    w = converge(_fixed_point, [start], [z], options.iterations, options.tolerance)
    return unit(back @ herm(w))


def separate(problem: Problem, options: Options) -> Model:
    return domains.from_samples(problem, options, lambda x, k: fastica(x, k, options, problem.seed))
