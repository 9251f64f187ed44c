"""The clustering-based algorithm: section III of Fu, Ma, Huang and Sidiropoulos 2015.

A frame in which one source is alone has a covariance of rank one, whose eigenvector is that source's column.
"""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import TINY, Array, unit
from bsscli.bss import domains
from bsscli.bss.lines import cluster_lines
from bsscli.bss.model import Model, Problem
from bsscli.dsp.covariance import audible, trace, whitened_covariances
from bsscli.kernels.eigen import eigenvalues, eigh
from bsscli.options import iterations_option, option, tolerance_option

_FEWEST = 16  # frames for each source
_SHARE, _SHARE_IF_CROWDED = 0.6, 0.2  # more sources than channels need purer frames


@dataclass(frozen=True)
class Options(domains.CovarianceOptions):
    share: float | None = option(
        None, "share of the frames, those nearest to rank one, to cluster", kind=float, low=1e-4, high=1
    )
    iterations: int = iterations_option(30)
    tolerance: float = tolerance_option(1e-6)


def cluster(covariances: Array, sources: int, options: Options, seed: int = 0) -> Array:
    """The mixing matrix (..., N, K) from noise-free local covariances (..., frame, N, N)."""
    white, back = whitened_covariances(covariances, sources)
    heard = audible(white)
    purity = heard * eigenvalues(white)[..., 0] / (np.abs(trace(white)) + TINY)  # step i
    share = options.share or (_SHARE if sources <= covariances.shape[-1] else _SHARE_IF_CROWDED)
    wanted = np.maximum(share * heard.sum(axis=-1, keepdims=True), _FEWEST * sources)
    purest = np.argsort(-purity, axis=-1)[..., : int(wanted.max())]
    used = np.take_along_axis(heard, purest, axis=-1) & (np.arange(purest.shape[-1]) < wanted.astype(int))
    lines = eigh(np.take_along_axis(white, purest[..., None, None], axis=-3))[1][..., 0] * used[..., None]  # step ii
    return unit(back @ cluster_lines(lines.mT.copy(), sources, seed, options.iterations, options.tolerance))  # step iii


def separate(problem: Problem, options: Options) -> Model:
    return domains.from_covariances(problem, options, lambda r, k: cluster(r, k, options, problem.seed))
