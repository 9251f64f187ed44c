"""TIFROM, time-frequency ratios of mixtures (Abrard and Deville 2005).

Where one source is alone, the ratio of two channels does not change from frame to frame, and is the ratio of its gains.
"""

from bsscli.arrays import Array, power
from bsscli.bss import domains
from bsscli.bss.model import Model, Problem

Options = domains.ZoneOptions


def steady_ratios(zones: Array, reference: Array) -> tuple[Array, Array]:
    """The mean ratio of each channel to the reference, (..., N), and the ratios' variance (...)."""
    ratios = zones * (reference.conj() / (power(reference) + 1e-12))
    means = ratios.mean(axis=-1)
    return means, power(ratios - means[..., None]).mean(axis=(-2, -1))


def separate(problem: Problem, options: Options) -> Model:
    return domains.from_zones(problem, options, steady_ratios)
