"""Sources from a known mixing matrix by one linear filter, for no more sources than channels."""

import numpy as np

from bsscli.arrays import TINY, Array, herm, power
from bsscli.dsp.covariance import diagonal, trace
from bsscli.kernels.eigen import eigenvalues

_LEAST_NOISE = 1e-9  # of the power: keeps a singular mixing matrix harmless
_TOO_LOUD = 2  # times the recording's power


def mmse(mixing: Array, covariance: Array, noise: Array) -> Array:
    """The linear unmixing (..., K, N) of least error, (Aᴴ A + σ² D⁻¹)⁻¹ Aᴴ, with the powers D that fit `covariance`.

    σ² is `noise`, or what lies outside the sources' subspace if that is more. Sources far louder than their sum
    betray a wrong, nearly singular A: then whatever its inverse has amplified so much counts as noise too.
    """
    channels, sources = mixing.shape[-2:]
    gram, eye, level = herm(mixing) @ mixing, np.eye(sources), trace(covariance)[..., None] + TINY
    if channels > sources:
        noise = np.maximum(noise, eigenvalues(covariance)[..., sources:].mean(axis=-1))
    inverse = np.linalg.solve(gram + _LEAST_NOISE * eye, herm(mixing))
    powers = diagonal(inverse @ (covariance - noise[..., None, None] * np.eye(channels)) @ herm(inverse))
    total, gain = powers.sum(axis=-1), power(inverse).sum(axis=(-2, -1)) + TINY
    noise = noise + np.where(total > _TOO_LOUD * level[..., 0], total / gain, 0)
    ridge = noise[..., None] / np.clip(powers, _LEAST_NOISE * level, level) + _LEAST_NOISE
    return np.linalg.solve(gram + ridge[..., None] * eye, herm(mixing))
