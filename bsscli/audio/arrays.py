"""What a caller of the Python API passes, as a signal."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from bsscli import limits
from bsscli.dsp.signal import InMemory, Signal
from bsscli.errors import InputError


def as_signal(x: ArrayLike, rate: float) -> Signal:
    """`x` (channel, sample) without a copy where it is float32 or float64. Integers keep their values."""
    if not isinstance(rate, Real) or not limits.MIN_RATE <= rate <= limits.MAX_RATE or rate % 1:
        raise InputError(
            f"the sample rate must be a whole number from {limits.MIN_RATE} to {limits.MAX_RATE} Hz, not {rate!r}"
        )
    try:
        samples = np.asarray(x)
    except (TypeError, ValueError):
        raise InputError("the recording must be an array (channel, sample), with channels of one length") from None
    if samples.dtype.kind not in "fiu":
        raise InputError(f"the recording must hold real numbers, not {samples.dtype}")
    if samples.ndim not in (1, 2):
        raise InputError(f"the recording must have the shape (channel, sample), not {samples.shape}")
    samples = np.atleast_2d(samples)
    if samples.shape[1] <= limits.MAX_CHANNELS < len(samples):
        raise InputError(f"the shape {samples.shape} is (sample, channel); pass its transpose, x.T")
    with np.errstate(over="ignore"):  # a long double may not fit
        exact = np.float32 if np.can_cast(samples.dtype, np.float32) else np.float64
        return InMemory(samples.astype(exact, copy=False), int(rate))
