"""A scene's random choices."""

from dataclasses import dataclass

import numpy as np

from bsscli.simulate import checks

Rng = np.random.Generator


@dataclass(frozen=True)
class Chance:
    """Each use has its own stream, so fixing one leaves the others as they were."""

    seed: int

    @classmethod
    def of(cls, seed: int) -> "Chance":
        return cls(checks.whole("seed", seed, 0, 2**32 - 1))

    def rng(self, use: str) -> Rng:
        return np.random.default_rng([self.seed, *use.encode()])
