"""How far to trust each separated source, judged without references.

Four signs of error each give a share of the source's energy, and their sum estimates its SI-SDR:

shared  True sources are uncorrelated. So what a source has in common with the rest of the recording was divided
        between the two by guesswork. For a Wiener filter, that inner product is the expected squared error itself.
        Chance adds to it, above all with a few loud notes, so it is taken twice: over all samples, and from the
        agreement of phases at time-frequency points, with the loud ones held back.
bands   A source dominates all its bands at the same moments. A band that goes its own way belongs to another.
leak    A level that rises and falls with the other sources' is theirs.
split   True sources compete. Two that are loud, and dominate, at the same moments are parts of one.

The constants were fitted to simulated scenes, well and badly separated; benchmarks/confidence.py checks them.
"""

from typing import Any, TypedDict

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bsscli.analysis.turns import Levels
from bsscli.arrays import TINY, Array, decibels, power
from bsscli.dsp.stft import spectra_of, window_size

FULL_CONFIDENCE_DB = 30  # confidence is the estimated SI-SDR over this
_FRAMES = 32  # spread over each block
_FRAME_SECONDS = 0.128
_BANDS, _TOP_HZ = 16, 4000
_STEADY = 0.04  # a share of a band that varies less, as a bass's of the lowest does, says nothing about order
_ALL_LEAK, _ALL_SPLIT = 0.72, 0.52  # the correlations at which the whole source counts as error
_PAUSE = 30  # a frame this many times quieter than the mean counts half


class Verdict(TypedDict):
    confidence: float
    error_db: dict[str, float]
    kind: str  # "speech" or "other"
    doubt: str | None  # where the confidence is low: the cause and what to try


class Judge:
    """Takes a result block by block, and keeps only sums."""

    def __init__(self, rate: int) -> None:
        self._size = size = window_size(_FRAME_SECONDS, rate)
        self._bins = int(min(_TOP_HZ / rate, 0.5) * size) // _BANDS * _BANDS
        self.levels = Levels(rate)
        self._products: Any = 0.0  # of source and source, source and mixture, mixture and mixture: (3, source)
        self._phases: Any = 0.0  # the four sums of `_phase_sums`
        self._band_energies: Any = 0.0  # (source, band)
        self._dominance, self._levels = _Correlation(), _Correlation()  # (source, band)
        self._pairs = _Correlation()  # of dominance and of level, (2, source, source)

    def add(self, mixture: Array, sources: Array) -> None:
        """The next block of each source, and of the recording at that source's microphone; both (source, sample)."""
        self.levels.add(mixture, sources)
        pairs = (sources, sources), (sources, mixture), (mixture, mixture)
        self._products += np.array([np.vecdot(*pair) for pair in pairs], float)
        spectra = self._spectra(sources)
        powers = power(spectra)
        self._phases += _phase_sums(spectra * (self._spectra(mixture) - spectra).conj(), powers)
        powers += 1e-7 * powers.mean() + TINY
        own, dominance = _by_band(powers), _by_band(powers / powers.sum(axis=0)) * _BANDS / self._bins
        others = (1 + 1e-7 - np.eye(len(own))) @ own.reshape(len(own), -1)
        loudness = own.sum(axis=(0, 2))
        weights = 1 / (1 / loudness + _PAUSE / loudness.mean())  # alike for all frames but pauses, which say nothing
        self._band_energies += own.sum(axis=1)
        overall = dominance.mean(axis=2, keepdims=True)
        self._dominance.add(dominance, overall, weights)
        courses = np.stack([overall, np.log(own.sum(axis=2, keepdims=True))])
        self._pairs.add(courses, courses.swapaxes(1, 3), weights)
        self._levels.add(np.log(own), np.log(others).reshape(own.shape), weights)

    @property
    def energies(self) -> Array:
        return np.asarray(self._products[0])

    def verdicts(self) -> list[Verdict]:
        """For each source, JSON values for the report: its confidence, and each sign of error in dB."""
        energies, products, mixed = self._products
        audible = energies > 1e-10 * mixed
        energies = np.where(audible, energies, 1)
        signs = {"shared": self._shared(np.abs(products / energies - 1), audible)}
        if len(energies) > 1:
            signs |= self._rivalry()
        else:  # a lone source should explain the whole recording
            signs["leak"] = (1 + (mixed - 2 * products) / energies).clip(0)
        confidence = (-decibels(sum(signs.values())) / FULL_CONFIDENCE_DB).clip(0, 1) * audible
        figures = {name: decibels(share.clip(1e-6, 1)).round(1) for name, share in signs.items()}
        return [
            {
                "kind": "speech",
                "doubt": None,
                "confidence": round(float(value), 2),
                "error_db": {name: float(row[k]) for name, row in figures.items()},
            }
            for k, value in enumerate(confidence)
        ]

    def _shared(self, in_samples: Array, audible: Array) -> Array:
        """A fitted mean of what each source has in common with the rest, over all samples and by phase."""
        agreeing, weight, overlap, sampled = self._phases
        in_phase = agreeing / (weight + TINY) * overlap / (sampled + TINY)
        in_phase = abs(in_phase @ audible) / max(audible.sum(), 1)  # one source's error is another's too
        shared: Array = 1.3 * (in_samples + 0.003) ** 0.7 * (in_phase + 0.001) ** 0.55
        return shared

    def _rivalry(self) -> dict[str, Array]:
        """The signs that need two sources or more, each a fitted function of a correlation."""
        shares = self._band_energies / self._band_energies.sum(axis=1, keepdims=True)
        following = np.vecdot(shares, self._levels.value())
        together = (self._pairs.value().min(axis=0) - 2 * np.eye(len(shares))).max(axis=1)  # with any other source
        return {
            "bands": np.vecdot(shares, (1 - self._dominance.value(_STEADY)) ** 25),
            "leak": np.exp(15 * (following - _ALL_LEAK)),
            "split": np.exp(40 * (together - _ALL_SPLIT)),
        }

    def _spectra(self, sources: Array) -> Array:
        """(source, frame, bin), without the bin at 0 Hz."""
        size = self._size
        if sources.shape[1] < size:
            sources = np.pad(sources, [(0, 0), (0, size - sources.shape[1])])
        frames = sliding_window_view(sources, size, axis=1)
        return spectra_of(frames[:, :: -(-frames.shape[1] // _FRAMES)])[..., 1 : self._bins + 1]


def _phase_sums(cross: Array, powers: Array) -> Array:
    """From the sources' cross-spectra c with the rest: Σ cos(arg c) √|c|, Σ √|c|, Σ |c| and Σ power, as (4, source)."""
    sizes = np.sqrt(power(cross))
    weights = np.sqrt(sizes)
    return np.array([part.sum(axis=(1, 2)) for part in (cross.real / (weights + TINY), weights, sizes, powers)], float)


def _by_band(values: Array) -> Array:
    """Sums of neighbouring bins, (source, frame, band) in float64."""
    bands = values.reshape(*values.shape[:2], _BANDS, -1)
    sums: Array = (bands @ np.ones(bands.shape[-1], values.dtype)).astype(float)
    return sums


class _Correlation:
    """Pearson's coefficient over weighted frames, of two arrays (..., frame, n) that arrive in blocks."""

    def __init__(self) -> None:
        self._sums: Any = 0.0

    def add(self, a: Array, b: Array, weights: Array) -> None:
        self._sums += weights @ np.stack(np.broadcast_arrays(1.0, a, b, a * a, b * b, a * b))

    def value(self, steady: float = 0) -> Array:
        """It tends to 1 where the deviation of `a` is below `steady`."""
        _, a, b, aa, bb, ab = self._sums / self._sums[0]
        first, second = np.sqrt(np.abs([aa - a * a, bb - b * b]) + 1e-12)
        coefficients: Array = ((ab - a * b) / second + steady) / (first + steady)
        return coefficients.clip(-1, 1)
