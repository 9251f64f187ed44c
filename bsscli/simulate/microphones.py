"""No two microphones are alike."""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import Array
from bsscli.simulate.chance import Rng
from bsscli.simulate.filters import above, filtered

_CORNERS = (60, 1000, 5000)  # Hz, of a capsule's vent, its housing and its diaphragm


@dataclass(frozen=True)
class Microphones:
    gains: Array  # (channel, 1)
    shelves: Array  # (corner, channel, 1): the gain above each corner, over that below
    rate: int

    @classmethod
    def drawn(cls, count: int, mismatch: float, rate: int, rng: Rng) -> "Microphones":
        """Gains within `mismatch` dB of 1, and responses that step by up to half as much at each corner."""
        decibels = rng.uniform(-mismatch, mismatch, (1 + len(_CORNERS), count, 1))
        return cls(10 ** (decibels[0] / 20), 10 ** (decibels[1:] / 40), rate)

    def response(self, hertz: Array) -> Array:
        """(channel, frequency). The shelves have the least phase that they can, as real ones do."""
        response: Array = self.gains / self.shelves[0]
        for corner, shelf in zip(_CORNERS, self.shelves, strict=True):
            response = response * (1 + (shelf - 1) * above(corner, hertz, self.rate))
        return response

    def hear(self, responses: Array) -> Array:
        """Impulse responses (..., channel, tap) as these microphones give them."""
        return responses if np.all(self.gains == 1) else filtered(responses, self.response, self.rate)
