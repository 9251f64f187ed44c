"""Array types and the one-line operations that every module needs."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # each function states its shapes

TINY = 1e-30  # keeps 0/0 at 0, in float32 too


def herm(a: Array) -> Array:
    """The conjugate transpose of the last two axes."""
    return np.swapaxes(a, -1, -2).conj()


def power(a: Array) -> Array:
    """|a|², without the square root that `abs` takes."""
    squares: Array = np.square(a.real) + np.square(a.imag) if np.iscomplexobj(a) else np.square(a)
    return squares


def unit(a: Array, axis: int = -2) -> Array:
    """`a` scaled to unit length along `axis`: by default, a matrix's columns."""
    scaled: Array = a / (np.linalg.norm(a, axis=axis, keepdims=True) + TINY)
    return scaled


def shares(p: Array) -> Array:
    """Each row's share of the sum over the first axis."""
    parts: Array = p / (p.sum(axis=0) + TINY)
    return parts


def decibels(ratio: Any) -> Any:
    """A ratio of powers in dB, finite for a ratio of 0."""
    return 10 * np.log10(ratio + TINY)


def aligned(shape: tuple[int, ...], dtype: type) -> Array:
    """`np.empty` on a cache line's boundary, so that a kernel's vectors do not straddle two lines."""
    size = prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)
