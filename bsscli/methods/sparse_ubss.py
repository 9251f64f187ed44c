"""Underdetermined separation by sparse coding (Zhen, Peng, Yi, Xiang and Chen 2017).

Sparse coding finds the points with one source, hierarchical clustering groups them into the columns of the mixing
matrix, and least squares recovers the few sources of each point.
"""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import Array
from bsscli.bss import domains, sparse
from bsscli.bss.model import Model, Problem
from bsscli.dsp.covariance import whitened_samples
from bsscli.kernels.eigen import principal_axis


@dataclass(frozen=True)
class Options(domains.SpectralOptions):
    threshold: float = sparse.threshold_option()
    penalty: float = sparse.penalty_option()


def separate(problem: Problem, options: Options) -> Model:
    domain = domains.Domain(problem, options)
    plane = domain.points.shape[1:]
    white, back = whitened_samples(domain.points.reshape(problem.channels, -1), problem.sources, real=True)
    lines = sparse.single_source_lines(white.reshape(-1, *plane), options.threshold, options.penalty)
    columns = agglomerate(lines, problem.sources)
    sources = sparse.recover(white, columns, sparse.most_active(problem.channels, problem.sources))
    return domain.model(back @ columns, sources.reshape(-1, *plane))


def agglomerate(lines: Array, count: int) -> Array:
    """The main axes (N, count) of the most distinct groups of unit `lines` (N, line), by average linkage.

    A plain cut of the tree would spend groups on stray lines. So a merge counts by its distance times the size of
    its smaller side, and the count - 1 that count most are undone.
    """
    from scipy.cluster.hierarchy import linkage

    size = lines.shape[1]
    sines = np.sqrt(np.maximum(1 - (lines.T @ lines) ** 2, 0))
    tree = linkage(sines[np.triu_indices(size, 1)], "average")
    sides, sizes = tree[:, :2].astype(int), np.concatenate([np.ones(size), tree[:, 3]])
    undone = set(np.argsort(-tree[:, 2] * sizes[sides].min(axis=1))[: count - 1])
    members, groups = [[i] for i in range(size)], []
    for merge, pair in enumerate(sides):
        smaller, larger = sorted((members[side] for side in pair), key=len)
        if merge in undone:
            groups.append(smaller)
        members.append(larger if merge in undone else larger + smaller)
    axes = [principal_axis(lines[:, group] @ lines[:, group].T) for group in [*groups, members[-1]]]
    return np.stack(axes, axis=1)[:, np.arange(count) % len(axes)]
