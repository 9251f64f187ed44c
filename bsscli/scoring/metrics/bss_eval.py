"""BSS Eval (Vincent, Gribonval and Févotte, 2006; for images, Vincent et al., 2007), from correlations alone.

An estimate y is split by two orthogonal projections: P_k onto the delayed copies of reference k, and P onto those of
all references. The target is P_k y, the interference P y - P_k y, and the artefacts y - P y. The three are orthogonal,
so |y|², |P y|² and |P_k y|² settle every ratio, and no projection is ever formed as a signal.
"""

import numpy as np

from bsscli.arrays import Array
from bsscli.scoring.metrics.correlate import Correlations
from bsscli.scoring.metrics.measures import ratio_db

_RIDGE = 4e-15  # of the Gram matrix's norm: just above its rounding, so that dependent references do no harm


def bss_eval(found: Correlations) -> dict[str, Array]:
    """SDR, SIR and SAR in dB of every later track against every reference, each (..., track, reference).

    Tracks of several channels are images. They get ISR too, and their SDR forgives neither a filter nor a gain.
    """
    *batch, _, channels, lags, count, _ = found.lagged.shape
    auto, cross = found.lagged[..., :count, :, :, :, :], found.lagged[..., count:, :, :, :, :]
    cross = cross.reshape(*batch, -1, lags, count, channels)
    size = count * channels
    by_all = _projected(auto.reshape(*batch, size, lags, size), cross.reshape(*batch, -1, lags, size))
    by_each = _projected(np.einsum("...kitkj->...kitj", auto), np.moveaxis(cross, -2, -4))

    energies = found.energies.sum(axis=-1)
    true, whole = energies[..., None, :count], energies[..., count:, None]
    explained = by_all.reshape(*batch, -1, 1, channels).sum(axis=-1)
    target = by_each.reshape(*batch, count, -1, channels).sum(axis=-1).mT
    figures = {
        "sdr": ratio_db(target, whole - target),
        "sir": ratio_db(target, explained - target),
        "sar": np.broadcast_to(ratio_db(explained, whole - explained), target.shape),
    }
    if channels > 1:
        rest = true - 2 * found.products[..., count:, :]  # |z - s|² = |z|² + rest, for z = y and for z = P_k y
        figures |= {"sdr": ratio_db(true, whole + rest), "isr": ratio_db(true, target + rest)}
    return figures


def _projected(auto: Array, cross: Array) -> Array:
    """|P y|² for P onto the delayed copies of n signals x, (..., y).

    auto (..., n, lag, n) holds Σ x[i, t] x[j, t - τ], and cross (..., y, lag, n) the same for y with x.
    Their Gram matrix is block Toeplitz, so Schur's algorithm finds its Cholesky factor in lag² n³ steps, not lag³ n³.
    At step τ, `factor` is the factor's next block row: the correlations, with the delays from τ on, of an orthonormal
    basis for what delay τ adds. `errors` holds the same for x's forward prediction errors, and `rest` for what is
    left of each y. Hyperbolic rotations in mixed form keep it stable when the references are nearly dependent.
    """
    *batch, n, lags, _ = auto.shape
    levels = np.sqrt(np.einsum("...ii->...i", auto[..., 0, :]).clip(0))
    scale = 1 / np.where(levels > 0, levels, np.inf)
    gram = (auto * scale[..., :, None, None] * scale[..., None, None, :]).reshape(*batch, n, -1)
    rest = (cross * scale[..., None, None, :]).reshape(*batch, -1, lags * n)
    gram[..., :n] += _RIDGE * np.eye(n) * np.abs(gram).sum(axis=-1, keepdims=True).clip(1)
    factor = np.linalg.solve(np.linalg.cholesky(gram[..., :n]), gram)
    errors, projected = factor[..., n:], np.zeros(cross.shape[:-2])
    for _ in range(lags):
        heads = np.concatenate([rest[..., :n], errors[..., :n] if errors.size else factor], axis=-2)
        solved = np.linalg.solve(factor[..., :n].mT, heads.mT).mT
        coordinates, reflection = solved[..., :-n, :], solved[..., -n:, :]
        projected += np.vecdot(coordinates, coordinates)
        rest = rest[..., n:] - coordinates @ factor[..., n:]
        left, sines, right = np.linalg.svd(reflection)
        sines = np.minimum(sines, 1 - np.finfo(float).eps)[..., None]
        cosines = np.sqrt(1 - sines**2)
        errors = left.mT @ errors
        factor = (right @ factor[..., :-n] - sines * errors) / cosines
        errors = (cosines * errors - sines * factor)[..., n:]
    return projected
