"""Keeping digital silence out of a fit. Its frames would count as evidence, and filters ring into them."""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import Array

_SHORTEST_SECONDS = 0.01
_KEPT_SECONDS = 0.25  # of each silence within the clip, so that no frame spans the sound on both sides


@dataclass(frozen=True)
class Silences:
    sound: Array | None = None  # (sample,): where the clip is not silent; None if that is everywhere
    fitted: Array | None = None  # (sample,): what a model is given

    @classmethod
    def of(cls, x: Array, rate: int) -> "Silences":
        shortest, kept = round(_SHORTEST_SECONDS * rate), round(_KEPT_SECONDS * rate)
        if x[:, ::shortest].any(axis=0).all():
            return cls()
        edges = np.flatnonzero(np.diff(x.any(axis=0), prepend=True, append=True)).reshape(-1, 2)
        sound, fitted = np.ones((2, x.shape[1]), bool)
        for start, stop in edges[edges[:, 1] - edges[:, 0] >= shortest]:
            between_sounds = start > 0 and stop < len(sound)
            sound[start:stop] = fitted[start + kept * between_sounds : stop] = False
        return cls(sound, fitted)

    def shortened(self, x: Array) -> Array:
        return x if self.fitted is None else x.compress(self.fitted, axis=-1)

    def frames(self, hop: float) -> Array | slice:
        """For each frame of the shortened clip, that of the whole."""
        if self.fitted is None:
            return slice(None)
        samples = np.flatnonzero(self.fitted)
        return np.asarray(np.rint(samples[np.arange(0, len(samples), hop).astype(int)] / hop), int)

    def restored(self, images: Array) -> Array:
        """Images of the shortened clip at the clip's own times."""
        if self.sound is None:
            return images
        whole = np.zeros((*images.shape[:-1], len(self.sound)), np.float32)
        whole[..., self.sound] = images[..., self.sound[self.fitted]]
        return whole
