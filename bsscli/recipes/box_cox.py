"""Undoing one-sided distortion of a single source, y = (exp(a s) - 1) / a, by the Box-Cox transform.

Such a curve rectifies: the source's envelope appears below 50 Hz, where sound has next to nothing of its own.
"""

import numpy as np

from bsscli.arrays import TINY, Array

_LOW_HERTZ = 50
_LEAST_BLOCKS = 40
_LEAST_BEND = 0.45  # a times the peak; microphones and voices reach 0.3 by themselves
_MOST_LEFT = 0.8  # of the power below 50 Hz, once the curve is undone
_LEAST_TAIL = 1.22  # the 99.95th percentile over the 99th, on the squeezed side; clipping leaves about 1
_LEAST_SLOPE = 0.2  # of the curve, so that errors are not magnified without bound


def box_cox_linearised(y: Array, rate: int) -> Array | None:
    """s from y (sample,), at the same level for quiet sound, or None if y shows no such curve."""
    block = rate // _LOW_HERTZ
    if len(y) < _LEAST_BLOCKS * block:
        return None
    rumble = _low(y, block)
    bend = _bend(rumble, _low(y * y, block))
    if abs(bend) * np.abs(y).max() < _LEAST_BEND:
        return None
    y = y - np.median(y)
    shoulder, tail = np.quantile(-y if bend > 0 else y, [0.99, 0.9995])
    if tail < _LEAST_TAIL * shoulder:
        return None
    for _ in range(4):  # Gauss-Newton
        s: Array = np.log1p(np.maximum(bend * y, _LEAST_SLOPE - 1)) / bend
        left = _low(s, block)
        bend += _bend(left, _low(s * s, block))
    return s - s.mean() if left @ left < _MOST_LEFT * (rumble @ rumble) else None


def _bend(rumble: Array, envelope: Array) -> float:
    """a by least squares, since y ≈ s + a s² / 2."""
    return float(2 * (rumble @ envelope) / (envelope @ envelope + TINY))


def _low(y: Array, block: int) -> Array:
    """Centred means under a smooth window of three blocks, one for each block."""
    blocks = y[: len(y) // block * block].reshape(-1, block)
    parts = blocks @ np.hanning(3 * block).reshape(3, block).T.astype(np.float32)
    means = (parts[:-2, 0] + parts[1:-1, 1] + parts[2:, 2]).astype(np.float64)
    centred: Array = means - means.mean()
    return centred
