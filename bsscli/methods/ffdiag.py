"""FFDIAG (Ziehe, Laskov, Nolte and Müller 2004): the demixing matrix makes all local covariances diagonal at once."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bsscli.arrays import Array, unit
from bsscli.bss import domains
from bsscli.bss.diagonalise import diagonaliser
from bsscli.bss.model import Model, Problem
from bsscli.dsp.covariance import whitened_covariances
from bsscli.options import iterations_option, tolerance_option


@dataclass(frozen=True)
class Options(domains.CovarianceOptions):
    iterations: int = iterations_option(100)
    tolerance: float = tolerance_option(1e-4)


def ffdiag(
    covariances: Array, sources: int, iterations: int = Options.iterations, tolerance: float = Options.tolerance
) -> Array:
    """The mixing matrix (..., N, K) from noise-free local covariances (..., frame, N, N), for K <= N."""
    white, back = whitened_covariances(covariances, sources)
    return unit(back @ np.linalg.inv(diagonaliser(white, iterations, tolerance)))


def separate(problem: Problem, options: Options) -> Model:
    estimate = partial(ffdiag, iterations=options.iterations, tolerance=options.tolerance)
    return domains.from_covariances(problem, options, estimate)
