"""Whether two clips hold the same voice, judged by pitch and by long-term spectrum."""

from dataclasses import dataclass

import numpy as np

from bsscli.analysis.onsets import narrowed
from bsscli.arrays import TINY, Array, decibels, power
from bsscli.dsp.stft import Stft, window_size

_SECONDS = 0.064
_PITCH_HZ = (65, 350)
_HARMONICS_HZ = 1500  # pitch is read from those below this
_BAND_EDGES_HZ = np.array([100, 300, 500, 750, 1000, 1400, 1800, 2300, 2800, 3400, 4000, 4700, 5500, 6300, 7200])
_OCTAVES, _DECIBELS = 0.2, 3.0  # how far one talker's pitch and spectrum typically lie apart in two clips


@dataclass(frozen=True)
class Voice:
    pitch: float  # the median, in octaves
    spectrum: Array  # (band,), in dB

    @classmethod
    def of(cls, x: Array, rate: int) -> "Voice":
        x, rate = narrowed(x, rate)
        size = window_size(_SECONDS, rate)
        p = power(Stft(size, size // 4).forward(x)).mean(axis=0)
        loudness = np.sqrt(p).sum(axis=1)
        p = p[loudness >= np.median(loudness)]
        hertz = np.fft.rfftfreq(size, 1 / rate)
        shortest, longest = rate // _PITCH_HZ[1], rate // _PITCH_HZ[0]
        periodicity = np.fft.irfft(np.sqrt(p) * (hertz > _PITCH_HZ[0]) * (hertz < _HARMONICS_HZ))[:, shortest:longest]
        clear = periodicity.max(axis=1) >= np.median(periodicity.max(axis=1))
        period = shortest + np.median(periodicity[clear].argmax(axis=1))
        edges = np.searchsorted(hertz, _BAND_EDGES_HZ[rate / 2 > _BAND_EDGES_HZ])
        bands = np.add.reduceat(p, edges, axis=1)[:, :-1]
        return cls(float(np.log2(rate / period)), decibels(np.mean((bands + TINY) ** 0.25, axis=0) ** 4))

    def distance(self, other: "Voice") -> float:
        """About 1 for the same talker in another seat. Level plays no part."""
        pitch, spectrum = self.pitch - other.pitch, np.std(self.spectrum - other.spectrum)
        return float(np.hypot(pitch / _OCTAVES, spectrum / _DECIBELS))
