"""Separators in the stft domain that read each column from a zone, a few frames of one bin, with a lone source."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bsscli.arrays import Array, power, unit
from bsscli.bss.domains.domain import Domain, SpectralOptions
from bsscli.bss.model import Model, Problem
from bsscli.dsp.covariance import half_overlapping
from bsscli.options import option

# Zones (..., N, frame) and their loudest channels (..., 1, frame), to columns (..., N) and impurities (...).
Detector = Callable[[Array, Array], tuple[Array, Array]]


@dataclass(frozen=True)
class ZoneOptions(SpectralOptions):
    zone: int = option(12, "STFT frames in a zone", low=2)
    separation: float = option(15.0, "least angle between two columns, in degrees", high=90)


def from_zones(problem: Problem, options: ZoneOptions, detect: Detector) -> Model:
    domain = Domain(problem, options)
    frames = domain.spectra.shape[1]
    edge = min(
        domain.stft.size // domain.stft.hop // 2 + 1, frames // 4
    )  # a cut is a click, which looks like one source
    length = min(options.zone, frames - 2 * edge)

    def describe(x: Array) -> tuple[Array, Array]:
        zones = half_overlapping(x[..., edge : frames - edge], length).copy()
        energies = np.vecdot(zones, zones).real
        reference = np.take_along_axis(zones, energies.argmax(axis=-1)[..., None, None], axis=-2)
        columns, impurities = detect(zones, reference)
        silent = power(reference).min(axis=(-2, -1)) <= 1e-12  # the recording has unit level
        return columns, np.where(silent, np.inf, impurities)

    columns, impurities = domain.over_bins(describe)
    columns = unit(columns.real.reshape(-1, problem.channels), axis=1)
    return domain.unmixed(_distinct(columns, impurities.ravel(), problem.sources, options.separation))


def _distinct(columns: Array, impurities: Array, count: int, degrees: float) -> Array:
    """The mixing matrix from the purest of `columns` (zone, N), passing over any that is close to one already taken.

    If all that remain are close, the farthest of them is next.
    """
    found, closeness = [], np.zeros(len(columns))
    for _ in range(count):
        left = np.where(closeness < np.cos(np.radians(degrees)), impurities, np.inf)
        found.append(left.argmin() if left.min() < np.inf else np.where(columns.any(axis=1), closeness, 2).argmin())
        closeness = np.maximum(closeness, np.abs(columns @ columns[found[-1]]))
    return columns[found].T.astype(np.float64)
