"""Samples in a kernel's feature space, reduced to a few dimensions (Wang and Ohtsuki 2019, IV-A and IV-B)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bsscli.arrays import TINY, Array
from bsscli.bss.model import Instantaneous, Notes
from bsscli.dsp.covariance import inverse_root
from bsscli.dsp.sampling import in_pieces
from bsscli.options import option

Kernel = Callable[[Array, Array, Array], Array]  # from x·y, |x|² and |y|²
KERNELS: dict[str, Kernel] = {
    "polynomial": lambda xy, xx, yy: (xy + 1) ** 9,
    "rbf": lambda xy, xx, yy: np.exp(xy - (xx + yy) / 2),
    "sigmoid": lambda xy, xx, yy: np.tanh(xy),
}
_RANK = 1e-10  # of the largest eigenvalue or pivot: anything smaller is rounding
_PCA_SAMPLES = 200
_MEANS_SAMPLES, _MEANS_ITERATIONS = 4000, 20
_PIECE = 1 << 12


@dataclass(frozen=True)
class FeatureOptions:
    kernel: str = option("rbf", "the kernel function", choices=tuple(KERNELS))
    basis: str = option("n-findr", "how the basis is chosen", choices=("n-findr", "k-means", "kpca", "random"))
    dimension: int = option(20, "vectors in the basis", low=2, high=100)


def features(x: Array, options: FeatureOptions, radius: float, rng: np.random.Generator) -> Array:
    """Eq. 19: centred features (dimension, sample) of x (N, sample), once its largest sample has the norm `radius`."""
    x = x - x.mean(axis=1, keepdims=True, dtype=float)
    x *= radius / (np.linalg.norm(x, axis=0).max() + TINY)
    kernel = KERNELS[options.kernel]
    if options.basis == "n-findr":
        anchors = x[:, _largest_simplex(kernel, x, options.dimension)]
    elif options.basis == "k-means":
        anchors = _means(_sample(x, _MEANS_SAMPLES, rng), options.dimension)
    else:
        anchors = _sample(x, _PCA_SAMPLES if options.basis == "kpca" else options.dimension, rng)

    centring = np.eye(anchors.shape[1]) - (options.basis == "kpca") / anchors.shape[1]
    root = inverse_root(centring @ _gram(kernel, anchors, anchors) @ centring, _RANK)  # eq. 18, up to a rotation
    to_basis = root[-options.dimension :] @ centring
    mapped = in_pieces(lambda piece: to_basis @ _gram(kernel, anchors, piece), x, _PIECE)
    mapped -= mapped.mean(axis=1, keepdims=True)
    return mapped


def at_channels(x: Array, signals: Array, notes: Notes) -> Instantaneous:
    """Sources found in a feature space have no level of their own: give them the gains that best rebuild x."""
    signals = signals.astype(float)
    mixing = x @ signals.T @ np.linalg.pinv(signals @ signals.T, 1e-6, hermitian=True)
    return Instantaneous(mixing, signals.astype(np.float32), notes)


def _gram(kernel: Kernel, a: Array, b: Array) -> Array:
    return kernel(a.T @ b, np.einsum("nt,nt->t", a, a)[:, None], np.einsum("nt,nt->t", b, b))


def _largest_simplex(kernel: Kernel, x: Array, count: int) -> list[int]:
    """N-FINDR (eq. 17) in feature space, greedily: each vertex is the sample farthest from the span of those before.

    That is a pivoted Cholesky factorisation of the kernel matrix, of which only `count` rows are ever formed.
    """
    squares = np.einsum("nt,nt->t", x, x)
    distances, rows = kernel(squares, squares, squares), np.empty((count, x.shape[1]))
    least, vertices = _RANK * distances.max(), list[int]()
    while len(vertices) < count and distances.max() > least:
        i, vertex = len(vertices), int(distances.argmax())
        rows[i] = kernel(x[:, vertex] @ x, squares[vertex], squares) - rows[:i, vertex] @ rows[:i]
        rows[i] /= np.sqrt(distances[vertex])
        distances -= rows[i] ** 2
        vertices.append(vertex)
    return vertices or [0]


def _sample(x: Array, count: int, rng: np.random.Generator) -> Array:
    return x[:, rng.choice(x.shape[1], min(count, x.shape[1]), replace=False)]


def _means(x: Array, count: int) -> Array:
    """Lloyd's k-means, started from the first samples."""
    centres = x[:, :count]
    for _ in range(_MEANS_ITERATIONS):
        nearest = (centres.T @ x - (centres**2).sum(axis=0)[:, None] / 2).argmax(axis=0)
        members = nearest[:, None] == np.arange(centres.shape[1])
        centres = np.where(members.any(axis=0), x @ members / np.maximum(members.sum(axis=0), 1), centres)
    return centres
