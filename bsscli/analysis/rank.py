"""Whether a clip that shows one place holds a second source all the same, such as a drone or a talker in line.

Under a long window one still source has rank one in every bin. What is left over is its own movement if it rises and
falls with the source, noise if it is steady, and otherwise another source.
"""

import numpy as np

from bsscli.analysis.clusters import Clusters
from bsscli.analysis.points import FRAME_SECONDS, RATE, STFT, Points
from bsscli.analysis.voices import PITCHES, speech_cues, voices
from bsscli.arrays import Array, power, shares, unit
from bsscli.dsp.regress import filtered, mean_power, spatial_covariances
from bsscli.dsp.sampling import evenly
from bsscli.dsp.smooth import running_mean
from bsscli.dsp.stft import Stft
from bsscli.kernels.algebra import unpacked
from bsscli.kernels.eigen import eigh
from bsscli.weights import perceptron, sigmoid, weights

_SECONDS = 0.128, 0.512
_BANDS = (125, 500), (500, 1500), (1500, 3000)
_MOST_SECONDS = 12
_MOST_CHANNELS = 4


def rank_cues(x: Array, points: Points) -> Array:
    """Of a clip (channel, sample) with its points."""
    middle = running_mean(points.weights.sum(axis=1), round(_MOST_SECONDS / FRAME_SECONDS) | 1).argmax() * STFT.hop
    start = int(np.clip(middle - _MOST_SECONDS * RATE // 2, 0, max(x.shape[1] - _MOST_SECONDS * RATE, 0)))
    used = evenly(np.arange(len(x)), _MOST_CHANNELS)
    x, cues = x[used, start : start + _MOST_SECONDS * RATE] / points.levels[used, None], []
    for seconds in _SECONDS:
        stft = Stft.lasting(min(seconds, x.shape[1] / RATE / 4), RATE, overlap=3)
        spectra = stft.forward(x, bins=slice(_BANDS[-1][1] * stft.size // RATE))
        total = mean_power(spectra) * len(x) + np.float32(1e-9)
        axes = eigh(unpacked(spatial_covariances(spectra, np.ones_like(total)[None])[0]))[1][..., 0]
        rest = np.maximum(total - power(filtered(spectra, [0], axes.T[None])[0]), 1e-6 * total)
        for low, high in _BANDS:
            band = slice(low * stft.size // RATE, max(high * stft.size // RATE, low * stft.size // RATE + 1))
            a, b = total[:, band] - rest[:, band] + 1e-12, rest[:, band]
            sizes = np.sqrt(a.sum(axis=0))
            a_roots, b_roots = (unit(np.sqrt(p) - np.sqrt(p).mean(axis=0), axis=0) for p in (a, b))
            by_bin = np.log(b.sum(axis=0) / a.sum(axis=0)), np.vecdot(a_roots.T, b_roots.T)
            peaks = (np.log(p.mean(axis=0) / np.square(np.sqrt(p).mean(axis=0)) - 0.99) for p in (a, b))
            cues += [np.average(values, weights=sizes) for values in (*by_bin, *peaks)]
    return np.array([*cues, np.log(len(x)), np.log(x.shape[1] / RATE)], np.float32)


def several_cues(x: Array, clusters: Clusters) -> Array:
    """With what the whole sound of the clip says: two voices have more pitches and fewer pauses than one."""
    amplitudes = clusters.amplitudes.sum(axis=0)
    pitches = shares(voices(amplitudes).sum(axis=0)[: len(PITCHES)])
    spread = np.sqrt(pitches @ (PITCHES - pitches @ PITCHES) ** 2)
    return np.concatenate([rank_cues(x, clusters.points), speech_cues(amplitudes), [spread, pitches @ np.log(pitches)]])


def several_odds(x: Array, clusters: Clusters) -> float:
    return float(sigmoid(perceptron(weights("several"), several_cues(x, clusters))))
