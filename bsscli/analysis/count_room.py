"""How many sources a recording made in a room holds."""

import numpy as np

from bsscli.analysis.onsets import Onsets, balance, locate, narrowed
from bsscli.arrays import TINY, Array, decibels, herm, power
from bsscli.dsp.stft import Stft, window_size

_BANDS = 32
_FAINT_DB, _INAUDIBLE_DB = -22.0, -28.0  # of what one source leaves unexplained, against the whole
_TAIL_FALL_DB = 6.3  # reverberation beyond a window falls by more than this in one four times as long
_MOST_REFLECTIONS = 2  # directions that one source's reflections may add to its own


def count(x: Array, rate: int) -> int:
    """The number of sources in a clip (channel, sample), whatever the array.

    Onsets give the count. They miss a drone, and may take a strong reflection for a source, so one source is told from
    several by a second test: it has rank one in every bin, but for noise and late reverberation.
    """
    x, rate = narrowed(x, rate)
    x = x * balance(x)
    found = len(locate(Onsets.of(x, rate))[0])
    if found > 1 + _MOST_REFLECTIONS:
        return found
    seconds = min(1.0, x.shape[1] / rate / 4)
    short, long = (_unexplained_db(x, window_size(share * seconds, rate)) for share in (0.25, 1))
    only_tail = long < short - _TAIL_FALL_DB
    if found > 1:
        return 1 if only_tail and long < _FAINT_DB else found
    return 1 if only_tail or long < _INAUDIBLE_DB else 2


def _unexplained_db(x: Array, size: int) -> float:
    """What is left by each bin's principal direction, less steady noise, in the lower half of the spectrum."""
    width = max(size // (4 * _BANDS), 1)
    spectra = Stft(size, size // 3).forward(x)[:, 2:-3, width // 2 : width // 2 + _BANDS * width].transpose(2, 0, 1)
    principal = np.linalg.eigh(spectra @ herm(spectra))[1][..., -1:]
    total = power(spectra).sum(axis=1)
    rest = (total - power(herm(principal) @ spectra)[:, 0]).reshape(len(total) // width, -1)
    above_noise = np.maximum(rest - 4 * np.median(rest, axis=1, keepdims=True), 0).mean(axis=1)
    amplitudes = np.sqrt(total.reshape(rest.shape).mean(axis=1)) + TINY  # halves the spectrum's tilt
    return float(decibels((above_noise / amplitudes).sum() / amplitudes.sum()))
