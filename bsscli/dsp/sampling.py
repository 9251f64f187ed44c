"""Parts of a large array: a few entries that stand for all, all of them piece by piece, or at another rate."""

from collections.abc import Callable

import numpy as np

from bsscli.arrays import Array
from bsscli.kernels.threads import each


def evenly(values: Array, count: int) -> Array:
    """`count` entries, or all there are, spread over the last axis."""
    size = values.shape[-1]
    return values[..., np.linspace(0, size - 1, min(count, size)).astype(int)]


def thinned(values: Array, most: int) -> Array:
    """A view of every n-th entry of the first axis, for the least n that leaves no more than `most`."""
    return values[:: -(-len(values) // most)]


def largest(values: Array, count: int) -> Array:
    """The indices of the `count` largest entries of the last axis, or of all, in no particular order."""
    first = max(values.shape[-1] - count, 0)
    return np.argpartition(values, first)[..., first:]


def in_pieces(work: Callable[[Array], Array], x: Array, size: int) -> Array:
    """`work(x)` on all threads, `size` columns at a time, where each column of the result needs only its own."""
    return np.concatenate(each(lambda at: work(x[..., at : at + size]), range(0, x.shape[-1], size)), axis=-1)


def at_rate(x: Array, rate: int, wanted: int, length: int | None = None) -> Array:
    """(..., sample) at another rate, in float32; cut or filled with zeros to `length`."""
    if rate == wanted:
        return x
    import soxr

    out = np.zeros((*x.shape[:-1], length or -(-x.shape[-1] * wanted // rate)), np.float32)

    def convert(at: tuple[int, ...]) -> None:
        row = soxr.resample(x[at], rate, wanted)[: out.shape[-1]]
        out[at][: len(row)] = row

    each(convert, list(np.ndindex(x.shape[:-1])))
    return out
