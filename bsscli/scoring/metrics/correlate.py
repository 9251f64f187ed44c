"""The sums of lagged products from which every score follows. They take one pass, and memory for one block."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bsscli.arrays import Array
from bsscli.kernels.threads import each, spread
from bsscli.scoring.metrics.comparison import Selection

_SEGMENTS = 64  # to a block


@dataclass(frozen=True)
class Correlations:
    """Of a view's tracks y with the references s, which are its first tracks. Leading axes count windows."""

    lagged: Array  # Σ_t y[a, i, t] s[k, j, t - τ], as (..., a, i, τ, k, j)
    energies: Array  # Σ_t y², (..., track, channel)
    sums: Array  # Σ_t y, (..., track, channel)
    length: int

    @classmethod
    def stack(cls, windows: list["Correlations"]) -> "Correlations":
        parts = ((window.lagged, window.energies, window.sums) for window in windows)
        lagged, energies, sums = map(np.stack, zip(*parts, strict=True))
        return cls(lagged, energies, sums, windows[0].length)

    @property
    def products(self) -> Array:
        """Σ y s over samples and channels, (..., track, reference)."""
        products: Array = np.einsum("...aiki->...ak", self.lagged[..., 0, :, :])
        return products

    @property
    def variances(self) -> Array:
        """Each track's energy about its means, (..., track): exactly 0 if it is silent or constant."""
        centred = (self.energies - self.sums**2 / self.length).sum(axis=-1)
        return np.where(centred > 1e-12 * self.energies.sum(axis=-1), centred, 0)

    @property
    def coefficients(self) -> Array:
        """The size of Pearson's correlation, (..., track, reference); 0 with a silent track."""
        count = self.lagged.shape[-2]
        centred = self.products - self.sums @ self.sums[..., :count, :].mT / self.length
        spreads = np.sqrt(np.where(self.variances > 0, self.variances, np.inf))
        coefficients: Array = np.minimum(np.abs(centred) / spreads[..., None] / spreads[..., None, :count], 1)
        return coefficients


def correlate(view: Selection, start: int, stop: int, lags: int) -> Correlations:
    """Of samples `start` to `stop` alone, for τ from 0 to `lags` - 1.

    Each segment of a reference meets the same segment of a track and the `lags` samples after it. So the circular
    correlation equals the linear one at the lags wanted, and the segments' cross-spectra simply add up.
    """
    size = max(2048, 4 << (lags - 1).bit_length())
    step, count = size - lags, len(view.comparison.references) * len(view.channels)
    cross, energies, sums = np.zeros(1), np.zeros(1), np.zeros(1)
    for at in range(start, stop, _SEGMENTS * step):
        span = min(_SEGMENTS * step, stop - at)
        block = view.read(at, min(at + span + lags, stop))
        energies = energies + np.vecdot(block[..., :span], block[..., :span])
        sums = sums + block[..., :span].sum(axis=-1)
        rows = np.pad(block.reshape(-1, block.shape[-1]), [(0, 0), (0, span + -span % step + lags - block.shape[-1])])
        segments = sliding_window_view(rows, size, axis=1)[:, ::step]
        cross = cross + _cross_spectra(segments, segments[:count, :, :step], size)
    lagged = np.fft.irfft(cross.transpose(1, 0, 2), size, axis=1)[:, :lags]
    return Correlations(lagged.reshape(*sums.shape, lags, -1, len(view.channels)).copy(), energies, sums, stop - start)


def _cross_spectra(first: Array, second: Array, size: int) -> Array:
    """Σ over segments of First conj(Second): two of (row, segment, sample) in, (bin, row, row) out."""
    rows, bins = [*first, *second], size // 2 + 1
    spectra = np.empty((len(rows), first.shape[1], bins), complex)
    each(lambda row: np.fft.rfft(rows[row], size, out=spectra[row]), range(len(rows)))
    cross = np.empty((bins, len(first), len(second)), complex)

    def multiply(low: int, high: int) -> None:
        part = np.ascontiguousarray(spectra[..., low:high].transpose(2, 0, 1))
        np.matmul(part[:, : len(first)], part[:, len(first) :].conj().mT, out=cross[low:high])

    spread(multiply, bins)
    return cross
