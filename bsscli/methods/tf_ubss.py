"""TF-UBSS (Aïssa-El-Bey et al. 2007), in the form that section III of Wang and Ohtsuki 2019 gives it.

If one source is alone at each time-frequency point, the points lie on the columns of the mixing matrix.
"""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import Array, power, unit
from bsscli.bss import domains, sparse
from bsscli.bss.lines import cluster_lines
from bsscli.bss.model import Model, Problem
from bsscli.dsp.covariance import whitened_samples
from bsscli.dsp.sampling import evenly

_CLUSTERED = {"stft": 10_000, "convolutive": 256}  # points, of the whole plane or of one bin


@dataclass(frozen=True)
class Options(domains.SpectralOptions):
    threshold: float = sparse.threshold_option()


def _strong(energies: Array, threshold: float) -> Array:
    """Eq. 10 for (frame, bin), but a quiet frame is held to the mean frame's peak.

    Against its own peak, nearly all the noise of a pause would pass, and outnumber the points of a talker.
    """
    loud = energies >= threshold**2 * energies.max(axis=1).mean()
    strong: Array = sparse.above_threshold(energies, threshold) & loud
    return strong


def separate(problem: Problem, options: Options) -> Model:
    domain, most = domains.Domain(problem, options), _CLUSTERED[problem.domain]

    def split(x: Array, sources: int) -> tuple[Array, Array]:
        white, back = whitened_samples(x, sources, real=not domain.per_bin)
        energies = power(white).sum(axis=-2, keepdims=True)
        if domain.per_bin:
            lines = evenly(white * sparse.above_threshold(energies, options.threshold), most)
        else:
            strong = _strong(energies.reshape(-1, domain.stft.bins), options.threshold)
            lines = sparse.without_phase(white[:, evenly(np.flatnonzero(strong), most)])
        columns = cluster_lines(unit(lines), sources, problem.seed)  # eq. 11
        return back @ columns, sparse.recover(white, columns, 1)  # eq. 12

    return domains.from_points(problem, options, split)
