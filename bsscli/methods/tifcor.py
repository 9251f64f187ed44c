"""TIFCOR, time-frequency correlation, in its non-centred form (LI-TIFCORR-NC of Deville and Puigt 2007).

Where one source is alone, all channels are fully correlated, and their regression on one of them is its column.
"""

import numpy as np

from bsscli.arrays import TINY, Array
from bsscli.bss import domains
from bsscli.bss.model import Model, Problem

Options = domains.ZoneOptions


def correlated(zones: Array, reference: Array) -> tuple[Array, Array]:
    """Each channel's regression on the reference, (..., N), and the mean shortfall of its correlation from 1 (...)."""
    zones, reference = zones.astype(np.complex128), reference.astype(np.complex128)  # the shortfall can be 1e-9
    cross, own = np.vecdot(reference, zones), np.vecdot(reference, reference).real
    correlations = np.abs(cross) / np.sqrt(own * np.vecdot(zones, zones).real + TINY)
    return cross / (own + TINY), 1 - correlations.mean(axis=-1)


def separate(problem: Problem, options: Options) -> Model:
    return domains.from_zones(problem, options, correlated)
