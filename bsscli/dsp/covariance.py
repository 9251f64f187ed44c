"""Covariances (..., frame, N, N), real or complex, and whitening. Equation numbers are those of Fu et al. 2015."""

from math import isqrt

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bsscli.arrays import TINY, Array, herm, unit
from bsscli.kernels.eigen import eigenvalues, eigh

_SILENT = 1e-10  # of the mean power: below this there is only rounding


def half_overlapping(x: Array, length: int) -> Array:
    """A view of x (..., N, sample) as frames (..., frame, N, length)."""
    return np.moveaxis(sliding_window_view(x, length, axis=-1)[..., :: -(-length // 2), :], -2, -3)


def local_covariances(x: Array, length: int) -> Array:
    """R[m] in double precision, for half-overlapping frames of x (..., N, sample)."""
    wide = x.astype(np.result_type(x, np.float64), copy=False)
    covariances: Array = half_overlapping(wide, length) @ half_overlapping(wide.conj(), length).mT
    covariances *= 1 / length
    return covariances


def mean_covariance(x: Array) -> Array:
    """(..., N, N) in double precision, for x (..., N, sample)."""
    return local_covariances(x, x.shape[-1])[..., 0, :, :]


def trace(matrices: Array) -> Array:
    traces: Array = np.einsum("...ii->...", matrices).real
    return traces


def diagonal(matrices: Array) -> Array:
    entries: Array = np.einsum("...ii->...i", matrices).real
    return entries


def coherences(covariances: Array, floor: float = 0) -> Array:
    """The covariances scaled to a unit diagonal. `floor` is added to each power first."""
    roots = np.sqrt(diagonal(covariances) + floor)
    scaled: Array = covariances / (roots[..., None] * roots[..., None, :])
    return scaled


def audible(covariances: Array) -> Array:
    """Which frames are not digital silence, (..., frame)."""
    powers = trace(covariances)
    heard: Array = powers > _SILENT * np.abs(powers).mean(axis=-1, keepdims=True) + TINY
    return heard


def denoised(covariances: Array) -> tuple[Array, Array]:
    """R[m] - σ² I and σ² (...), which is the least eigenvalue of any frame but the silent ones (eq. 27)."""
    heard, least = audible(covariances), eigenvalues(covariances)[..., -1]
    noise = np.maximum(np.where(heard, least, least.max(axis=-1, keepdims=True)).min(axis=-1), 0)
    clean = covariances.copy()
    diagonal(clean)[...] -= (noise[..., None] * heard)[..., None]
    return clean, noise


def congruence(transform: Array, matrices: Array) -> Array:
    """T R[m] Tᴴ for T (..., K, N) and Hermitian R (..., frame, N, N), as two large products."""
    *batch, frames, n, _ = matrices.shape
    k, right = transform.shape[-2], herm(transform)
    half = (matrices.reshape(*batch, frames * n, n) @ right).reshape(*batch, frames, n, k)
    whole: Array = herm(half).reshape(*batch, frames * k, n) @ right
    return whole.reshape(*batch, frames, k, k)


def whitening(covariance: Array, size: int) -> tuple[Array, Array]:
    """W (..., size, N), which takes the strongest directions of a covariance to the identity, and its inverse."""
    values, vectors = eigh(covariance)
    scales = np.sqrt(np.maximum(values[..., :size], _SILENT * np.abs(values[..., :1])) + TINY)[..., None, :]
    return herm(vectors[..., :size] / scales), vectors[..., :size] * scales


def inverse_root(matrix: Array, floor: float) -> Array:
    """W (rank, N) with W M Wᵀ = I, weakest direction first. Those below `floor` times the strongest are left out."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > floor * values[-1]
    root: Array = (vectors[:, kept] / np.sqrt(values[kept])).T
    return root


def whitened_samples(x: Array, sources: int, *, real: bool = False) -> tuple[Array, Array]:
    """x (..., N, sample) in min(N, K) white dimensions, and the matrix that leads back; a real one if `real`."""
    covariance = mean_covariance(x)
    forth, back = whitening(covariance.real if real else covariance, min(x.shape[-2], sources))
    return forth.astype(x.dtype) @ x, back


def whitened_covariances(covariances: Array, sources: int) -> tuple[Array, Array]:
    """Covariances (..., frame, K, K) whose mixing matrix is unitary (A2), and the matrix (..., N, K) that leads back.

    No transform does that for more sources than channels: then the covariances stay as they are.
    """
    if sources > covariances.shape[-1]:
        return covariances, np.eye(covariances.shape[-1], dtype=covariances.dtype)
    forth, back = whitening(covariances.mean(axis=-3), sources)
    return congruence(forth, covariances), back


def vectorised(matrices: Array) -> Array:
    """Hermitian matrices (..., frame, N, N) as real columns (..., N², frame), with the same inner products (eq. 4).

    The real part is symmetric and the imaginary part antisymmetric, so their sum loses nothing.
    """
    folded = matrices.real + matrices.imag if np.iscomplexobj(matrices) else matrices
    return folded.reshape(*matrices.shape[:-2], -1).mT


def unvectorised(columns: Array, like: Array) -> Array:
    """The inverse of `vectorised`, real or complex as `like` is."""
    n = isqrt(columns.shape[-2])
    folded = columns.mT.reshape(*columns.shape[:-2], -1, n, n)
    symmetric: Array = (folded + folded.mT) / 2
    return symmetric + 1j * (folded - symmetric) if np.iscomplexobj(like) else symmetric


def normalised(columns: Array, covariances: Array) -> Array:
    """z[m] = y[m] / Tr R[m] (eq. 8), or 0 for a silent frame."""
    points: Array = columns / np.where(audible(covariances), trace(covariances), np.inf)[..., None, :]
    return points


def principal_subspace(columns: Array, size: int) -> Array:
    """The leading eigenvectors (..., N², size) of Ψ, the columns' uncentred second moment (eq. 17)."""
    if size <= columns.shape[-1] < columns.shape[-2]:  # the frames' inner products are the smaller matrix
        return unit(columns @ eigh(columns.mT @ columns)[1][..., :size])
    return eigh(columns @ columns.mT)[1][..., :size]


def mixing_from(vertices: Array, back: Array) -> Array:
    """Unit columns a (..., N, K) from columns h = vec(a aᴴ) (..., n², K), and `whitened_covariances`'s way back."""
    return unit(back @ eigh(unvectorised(vertices, back))[1][..., 0].mT)
