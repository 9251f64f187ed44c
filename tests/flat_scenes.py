"""Instantaneous mixtures of the sample talkers, with their truth."""

from functools import cache

import numpy as np
import soundfile

from tests.shared import RATE, SAMPLES

NAMES = ("english", "french", "italian", "russian", "novel", "cards")


@cache
def talkers(count, seconds=3.0):
    folder = SAMPLES / "speech"
    s = np.stack([soundfile.read(folder / f"{name}.flac", int(seconds * RATE), RATE)[0] for name in NAMES[:count]])
    s -= s.mean(axis=1, keepdims=True)
    return s / s.std(axis=1, keepdims=True)


def matrix(channels, sources):
    """Stereo is panned; otherwise the best spread of a few draws."""
    if channels == 2:
        angles = np.radians(np.linspace(10, 80, sources))
        return np.stack([np.cos(angles), np.sin(angles)])
    draws = np.random.default_rng(0).standard_normal((20, channels, sources))
    draws /= np.linalg.norm(draws, axis=1, keepdims=True)
    return draws[np.abs(draws.mT @ draws - np.eye(sources)).max(axis=(1, 2)).argmin()]


def recorded(x, snr=50):
    """With white noise, and as the pipeline hands it over. `snr` may be a column, for each channel its own."""
    x = x + np.random.default_rng(1).standard_normal(x.shape) * x.std() * 10 ** (-np.asarray(snr) / 20)
    x = x - x.mean(axis=1, keepdims=True)
    return (x / x.std()).astype(np.float32)


def mixture(channels, sources, snr=50):
    return recorded(matrix(channels, sources) @ talkers(sources), snr)
