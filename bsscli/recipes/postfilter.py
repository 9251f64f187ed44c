"""The post-filter of both room recipes."""

import numpy as np

from bsscli.arrays import Array, power, shares, unit
from bsscli.dsp.smooth import smoothed
from bsscli.dsp.stft import Stft
from bsscli.recipes.ensemble import Ensemble
from bsscli.recipes.rooms import FINE


def masked_images(model: Ensemble, channels: Array) -> Array:
    """The images (source, channel, sample) with leakage masked."""
    rate = model.problem.rate
    return np.stack([_bass_reassigned(_masked(part, rate), rate) for part in model.parts(channels)], axis=1)


def _masked(signals: Array, rate: int) -> Array:
    """Move each image towards its Wiener estimate, the more so where the residual shows the fit to be poor."""
    stft = Stft.lasting(FINE, rate)
    spectra = stft.forward(signals)
    images, p = spectra[:-1], power(spectra)
    v = smoothed(p[:-1], frames=3, bins=3) + 1e-12
    masks, error = shares(v), 2 * smoothed(p[-1:], frames=5, bins=5) / v.sum(axis=0) + 1e-9
    doubt = error / (error + masks * (1 - masks))  # against the variance that the Wiener estimate has
    images += doubt * (masks * images.sum(axis=0) - images)
    return stft.inverse(images, signals.shape[1])


def _bass_reassigned(images: Array, rate: int) -> Array:
    """Images (source, sample) with each low bin given to the source whose harmonics rise and fall with it.

    Below the other voices' pitch, one source has the bin to itself and may be split between outputs, which no
    permutation mends.
    """
    stft = Stft.lasting(0.128, rate)
    spectra = stft.forward(images)
    low = np.arange(min(250 * stft.size // rate, stft.bins // 4))
    p = power(spectra[..., : 5 * len(low) + 1])
    own, wide = (_standard(smoothed(p, frames=1, bins=width) ** 0.15) for width in (3, 5))
    band = _standard((own * np.sqrt(p.mean(axis=1, keepdims=True)))[..., len(low) :].sum(axis=2, keepdims=True))
    guides = _standard(wide[..., 2 * low] + wide[..., 3 * low] + band)
    likeness = smoothed(np.einsum("ktf,jtf->kjf", guides, own[..., low], order="C"), frames=1, bins=3)
    owners = (likeness + 0.15 * np.eye(len(images))[..., None]).argmax(axis=0)  # the present owner has a head start
    moves = (owners == np.arange(len(images))[:, None, None]).astype(np.float32)
    spectra[..., low] = np.einsum("kjf,jtf->ktf", moves, spectra[..., low])
    return stft.inverse(spectra, images.shape[1])


def _standard(a: Array) -> Array:
    return unit(a - a.mean(axis=1, keepdims=True), axis=1)
