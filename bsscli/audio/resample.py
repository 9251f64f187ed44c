"""A signal at another rate."""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil

import numpy as np

from bsscli.arrays import Array
from bsscli.dsp.signal import Signal, View, padded

_REACH = 256  # samples at the lower rate beyond which soxr's filter has died away


def resampled(signal: Signal, rate: int) -> Signal:
    """The same sound with the same timing; any part of it can be read."""
    return signal if rate == signal.rate else _Resampled(signal, Fraction(rate, signal.rate))


@dataclass(frozen=True)
class _Resampled(View):
    ratio: Fraction

    @property
    def rate(self) -> int:
        return int(self.signal.rate * self.ratio)

    @property
    def length(self) -> int:
        return round(self.signal.length * self.ratio)

    def read(self, start: int, stop: int) -> Array:
        import soxr

        up, down = self.ratio.as_integer_ratio()
        margin = _REACH * ceil(self.ratio)
        period = (start - margin) // up  # begin where the two rates' samples coincide
        x = padded(self.signal, period * down, ceil((stop + margin) / self.ratio))
        y = soxr.resample(np.nan_to_num(x.T, posinf=0, neginf=0), down, up, "VHQ" if x.itemsize == 8 else "HQ")
        return np.ascontiguousarray(y[start - period * up : stop - period * up].T)
