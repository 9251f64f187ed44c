"""Finding an estimate that is its reference, only early or late."""

import numpy as np

from bsscli.arrays import Array, unit
from bsscli.scoring.metrics.comparison import Selection
from bsscli.scoring.metrics.measures import si_sdr_of

_EXCERPT = 1 << 17  # samples; delays of up to half of this are found
_EXCERPTS = 8  # at most, spread over the recording; each reference is judged in its loudest
_LEAST_GAIN_DB, _LEAST_SI_SDR = 1, -5  # that a shift must bring, and reach


def delays(selection: Selection, candidates: dict[int, list[int]]) -> dict[int, int]:
    """For each reference that a shift clearly helps: by how many samples its closest candidate track is late."""
    if not candidates:
        return {}
    length = selection.comparison.length
    span = min(length, _EXCERPT)
    starts = np.linspace(0, length - span, min(-(-length // span), _EXCERPTS)).astype(int)
    loudest = starts[
        np.argmax([selection.read(start, start + span).var(axis=-1).sum(axis=1) for start in starts], axis=0)
    ]
    size, lags = 1 << (span + span // 2).bit_length(), np.r_[: span // 2, -(span // 2) : 0]
    found = {}
    for start in np.unique(loudest[list(candidates)]):
        spectra = _spectra(selection.read(start, start + span), size)
        for reference in (k for k in candidates if loudest[k] == start):
            cross = spectra[candidates[reference]] * spectra[reference].conj()
            likeness = np.abs(np.fft.irfft(cross, size)[:, lags]).max(axis=0)
            shifted, unshifted = si_sdr_of(np.array([likeness.max(), likeness[0]], float))
            if shifted > max(unshifted + _LEAST_GAIN_DB, _LEAST_SI_SDR):
                found[reference] = int(lags[likeness.argmax()])
    return found


def _spectra(block: Array, size: int) -> Array:
    """Of the tracks at their loudest channel, without means and at unit energy: (track, bin)."""
    rows = block[:, np.vecdot(block, block).sum(axis=0).argmax()]
    return np.fft.rfft(unit(rows - rows.mean(axis=1, keepdims=True), axis=1).astype(np.float32), size)
