"""What is known of a clip's sources before they are separated."""

from dataclasses import dataclass, replace

import numpy as np

from bsscli.arrays import Array

DENSE = 0.4  # the `overlap` from which sources count as sounding at once


@dataclass(frozen=True)
class Guide:
    """Class 0 is the background, and the others are the sources."""

    masks: Array  # (class, frame, bin): rough, and for some frequencies only
    activity: Array  # (class, frame): its share of a frame; for a source, 0 outside its turns
    mics: Array  # (source,): the channel where each is clearest
    voices: Array  # (source,): whether it is speech
    frame_seconds: float
    hertz: Array  # (bin,)
    babble: bool = False  # the background comes and goes, so that its masks tell something
    sustained: bool = False  # some source is so steady that the quietest frames are no background

    @property
    def overlap(self) -> float:
        return overlap(self.activity[1:])

    def only(self, frames: Array | slice) -> "Guide":
        frames = frames if isinstance(frames, slice) else np.minimum(frames, self.masks.shape[1] - 1)
        return replace(self, masks=self.masks[:, frames], activity=self.activity[:, frames])

    def at(self, seconds: Array, hertz: Array) -> tuple[Array, Array]:
        """The masks and the activity at other times and frequencies. Above its band, a mask is the mean of the top."""
        frames = np.minimum(np.rint(seconds / self.frame_seconds).astype(int), self.masks.shape[1] - 1)
        top = self.masks[..., -len(self.hertz) // 3 :].mean(axis=2, keepdims=True)
        nearest = np.rint((hertz - self.hertz[0]) / (self.hertz[1] - self.hertz[0])).astype(int)
        masks = np.concatenate([self.masks, top], axis=2).take(frames, axis=1).take(nearest, axis=2, mode="clip")
        return masks, self.activity.take(frames, axis=1)


def overlap(activity: Array) -> float:
    """The share of the time with sound in which a second source has a real part, from shares (source, frame)."""
    second, first = np.sort(np.pad(activity, [(2, 0), (0, 0)]), axis=0)[-2:] > 0.1
    return float(second.sum() / max(first.sum(), 1))
