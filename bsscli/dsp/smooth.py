"""Local means over frames and bins. Sums are direct: running sums would lose the quiet points."""

import numpy as np

from bsscli.arrays import Array, aligned
from bsscli.kernels.compiled import kernel
from bsscli.kernels.lanes import WIDTH, Task, assigned, flat, zeros


def taper(width: int) -> Array:
    weights = np.sin(np.pi * np.arange(1, width + 1) / (width + 1)) ** 2
    return (weights / weights.sum()).astype(np.float32)  # type: ignore[no-any-return]


def smoothed(p: Array, *, frames: int, bins: int, active: Array | None = None) -> Array:
    """p (row, frame, bin), float32, under a Hann taper of these odd widths. The edges repeat.

    Frames where `active` (row, frame) is 0 are left at zero.
    """
    out = aligned(p.shape, np.float32)
    _smooth(p, np.ones(p.shape[:2], np.float32) if active is None else active, taper(frames), taper(bins), out)
    return out


@kernel("k t b, k t, i, j, k t b", over="t")
def _smooth(p: Array, active: Array, over_frames: Array, over_bins: Array, out: Array, task: Task) -> None:
    frames, count, half = p.shape[1], p.shape[2], len(over_bins) // 2
    line = flat(zeros(task, ((count + 2 * half) // WIDTH + 1,), np.float32))
    for row in range(len(p)):
        for t in assigned(task):
            middle, target = line[half:], out[row, t]
            for f in range(count):
                middle[f] = target[f] = 0
            if not active[row, t]:
                continue
            for i in range(len(over_frames)):
                at = t + i - len(over_frames) // 2
                source, weight = p[row, 0 if at < 0 else at if at < frames else frames - 1], over_frames[i]
                for f in range(count):
                    middle[f] += weight * source[f]
            for f in range(half):
                line[f], middle[count + f] = middle[0], middle[count - 1]
            for i in range(len(over_bins)):
                source, weight = line[i:], over_bins[i]
                for f in range(count):
                    target[f] += weight * source[f]


def running_mean(values: Array, width: int) -> Array:
    """Over an odd `width` of entries of the last axis, with zeros beyond its ends."""
    total = np.cumsum(
        np.pad(values, [(0, 0)] * (values.ndim - 1) + [(width // 2 + 1, width // 2)]), axis=-1, dtype=float
    )
    return np.asarray((total[..., width:] - total[..., :-width]) / width, np.float32)
