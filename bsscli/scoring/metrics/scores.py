"""`bsscli.evaluate`: scores for arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bsscli.arrays import Array
from bsscli.dsp.signal import InMemory
from bsscli.errors import InputError, UsageError
from bsscli.scoring.metrics.comparison import Comparison, Track
from bsscli.scoring.metrics.scorer import MAX_SIGNALS, Options, Scores, score

__all__ = ["Scores", "evaluate"]


def evaluate(
    references: ArrayLike,
    estimates: ArrayLike,
    mixture: ArrayLike | None = None,
    *,
    mic: int | Sequence[int] | None = None,
    window: int | None = None,
    hop: int | None = None,
    filter_length: int = 512,
    engine: str = "bsscli",
) -> Scores:
    """Pair estimated sources with the true ones, and score them.

    Args:
        references: The true sources, (source, sample) or (source, channel, sample).
        estimates: The same for the estimates, in any order. With several channels they are scored as images.
        mixture: The recording, (channel, sample), for the improvements.
        mic: The channel at which estimates of one channel are compared: an index from 0, or one for each.
        window: Also score every stretch of this many samples.
        hop: The samples from one window to the next; by default a whole window.
        filter_length: The taps of distortion that SDR forgives.
        engine: "mir_eval" takes the BSS Eval figures from mir_eval.

    Returns:
        Scores whose `sdr`, `sir`, `sar` and `si_sdr` are arrays in dB, in the order of the references.

    Raises:
        InputError: The signals cannot be compared.
        UsageError: An option is wrong.

    Example:
        >>> noisy = scene.references + 0.1 * scene.references[::-1]
        >>> bsscli.evaluate(scene.references[:, 0], noisy[::-1, 0]).pairing.tolist()
        [1, 0]
    """
    options = Options(window, hop, filter_length, engine)
    true, found = _tracks(references, "reference"), _tracks(estimates, "estimate")
    mixed = None if mixture is None else Track("the mixture", InMemory(_signals(mixture, "mixture", 2)[:, 0], 1))
    mics = None if mic is None else np.atleast_1d(mic)
    if mics is not None and not (mics.dtype.kind in "iu" and mics.min() >= 0 and mics.shape in [(1,), (len(found),)]):
        raise UsageError(f"mic must be a channel's index from 0, or one for each estimate, not {mic!r}")
    chosen = [None] * len(found) if mics is None else [(int(m),) for m in np.broadcast_to(mics, len(found))]
    return score(Comparison.of(true, found, mixed, chosen), options)


def _tracks(given: ArrayLike, name: str) -> list[Track]:
    return [Track(f"{name} {k}", InMemory(x, 1)) for k, x in enumerate(_signals(given, f"{name}s", 3))]


def _signals(given: ArrayLike, name: str, most: int) -> Array:
    """An array of up to `most` axes as (row, channel, sample)."""
    try:
        x = np.atleast_2d(given)
    except ValueError:
        raise InputError(f"the {name} must be one array, with rows of equal length") from None
    if x.dtype.kind not in "fiu" or x.ndim > most or not x.size:
        raise InputError(f"the {name} must be real samples on at most {most} axes, not {x.dtype} of shape {x.shape}")
    if max(x.shape[:-1]) > max(x.shape[-1], MAX_SIGNALS):
        raise InputError(f"samples belong on the last axis of the {name}, but the shape is {x.shape}; transpose it")
    return x.reshape(len(x), -1, x.shape[-1])
