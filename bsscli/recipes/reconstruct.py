"""The sources of an instantaneous mixture, from its mixing matrix: Wiener filters that teach each other.

Each pass analyses the present estimate with another window, so that it starts from what the others could resolve.
A source's variances are drawn towards its own spectra at other times, when it was masked differently.
"""

from itertools import pairwise

import numpy as np

from bsscli import limits
from bsscli.analysis.hiss import Noise
from bsscli.arrays import Array, aligned
from bsscli.bss.wiener import LocalGaussian
from bsscli.dsp.regress import mean_power
from bsscli.dsp.sampling import thinned
from bsscli.dsp.smooth import smoothed
from bsscli.dsp.stft import Stft
from bsscli.kernels.threads import each

# The passes' windows, in multiples of the basic one. Long ones part the harmonics of different sources; where the
# channels already do that, short ones follow the gaps in which there is only noise.
_AGAINST_SOURCES = (1.5, 2, 1, 1.5, 1, 1.25)
_AGAINST_NOISE = (1, 0.5, 1, 0.375, 0.75)
_PIECE = 800  # hops that are filtered together, which bounds memory
_TRUST = 0.55  # the weight of each new pass
_FIRST_ITERATIONS = 5
_NEIGHBOURS = 0.08  # the weight of adjacent points in a variance, after the first pass
_SHARPNESS = 50.0  # a donor counts e times less for each 1 / this by which its likeness falls short
_DONORS = 400  # frames that the others may borrow from
_TAIL = 2.3  # basic windows, or 0.15 s, in which reverb falls to 1 / e
_NEAR = 0.75  # of a window: frames this close overlap, and so share their errors


def reconstruct(x: Array, mixing: Array, noise: Noise, stft: Stft) -> Array:
    """(source, sample) from x (channel, sample). The channels are already scaled to equal noise."""
    length, margin = x.shape[1], 4 * stft.size
    pieces = -(-length // (_PIECE * stft.size // 4))
    signals = np.empty((mixing.shape[1], length), np.float32)
    for start, stop in pairwise(length * i // pieces for i in range(pieces + 1)):
        lead = min(start, margin)
        piece = _passes(x[:, start - lead : stop + margin], mixing, noise, stft)
        signals[:, start:stop] = piece[:, lead : lead + stop - start]
    return signals


def _passes(x: Array, mixing: Array, noise: Noise, basic: Stft) -> Array:
    signals = np.empty((mixing.shape[1], x.shape[1]), np.float32)
    for number, factor in enumerate(_AGAINST_SOURCES if len(signals) > len(x) else _AGAINST_NOISE):
        size = int(np.clip(basic.size * factor, limits.MIN_FFT_SIZE, limits.MAX_FFT_SIZE))
        stft = Stft(size, min(-(-basic.hop * size // basic.size), size // 2))
        spectra, floor = stft.forward(x, padded=True), noise.by_bin(stft.bins)
        if noise.reverb:
            floor = floor + noise.reverb * _recent(spectra, stft.hop / basic.size)[:, : stft.bins]
        model = LocalGaussian(spectra, mixing, floor)
        if number == 0:
            signals = stft.inverse(model.fit(_FIRST_ITERATIONS), x.shape[1])
        else:
            spectra = _refit(model, stft.forward(signals, padded=True), stft.size / stft.hop)
            signals += _TRUST * (stft.inverse(spectra, x.shape[1]) - signals)
    return signals


def _recent(spectra: Array, hop: float) -> Array:
    """The power (frame, bin) with an exponential tail. `hop` is in basic windows."""
    recent, kept = smoothed(mean_power(spectra)[None], frames=1, bins=3)[0], np.float32(np.exp(-hop / _TAIL))
    for before, now in pairwise(recent):
        now += kept * (before - now)
    return np.asarray(recent)


def _refit(model: LocalGaussian, estimate: Array, overlap: float) -> Array:
    """Filter twice, with variances that are geometric means of the estimate's own and its context's.

    The context is the fourth root of a variance. It counts for a half the first time, and for a quarter the second.
    """
    variances, context = (aligned(estimate.shape, np.float32) for _ in range(2))

    def start(k: int) -> None:
        size = np.abs(estimate[k]) + np.float32(1e-9)
        context[k] = _similar(np.sqrt(size), overlap)
        np.multiply(size, np.square(context[k]), out=variances[k])

    def blend(k: int) -> None:
        root = np.sqrt(variances[k])
        np.multiply(root * np.sqrt(root), context[k], out=variances[k])

    each(start, range(len(estimate)))
    variances = model.variances(model.filter(variances), _NEIGHBOURS, _NEIGHBOURS)
    each(blend, range(len(estimate)))
    return model.filter(variances)


def _similar(roots: Array, overlap: float) -> Array:
    """Each frame of (frame, bin) as a mean of the other frames that are most like it, at its own level."""
    frames = np.arange(len(roots), dtype=np.float32)
    sizes = np.sqrt(np.vecdot(roots, roots))[:, None]
    donors = np.ascontiguousarray(thinned(roots, _DONORS))
    likeness = roots @ (donors / thinned(sizes, _DONORS)).T / sizes
    likeness -= np.abs(frames[:, None] - thinned(frames, _DONORS)) < _NEAR * overlap
    likeness -= likeness.max(axis=1, keepdims=True)
    means: Array = np.exp(np.maximum(_SHARPNESS * likeness, -30)) @ donors
    means *= sizes / np.sqrt(np.vecdot(means, means))[:, None]
    return means
