"""Small made-up recordings with a known truth, for the tests of reading and repair."""

import io
import struct
from functools import cache

import numpy as np
import soundfile
import soxr

from tests.shared import RATE


def talk(seed, count, seconds):
    """Noise in syllables of 100 ms, each with a loudness and a colour of its own."""
    rng, size = np.random.default_rng(seed), RATE // 10
    shape = (count, round(seconds * 10))
    colours = np.repeat(rng.uniform(0, 1, (*shape, 9)) ** 3 * (np.arange(9) < 8), 89, axis=2)
    syllables = np.fft.irfft(np.fft.rfft(rng.standard_normal((*shape, size))) * colours)
    return (syllables * np.hanning(size) * rng.uniform(0, 1, (*shape, 1)) ** 2).reshape(count, -1)


def responses(seed, delays):
    """(source, channel, tap): a direct path at each of `delays`, in samples, and a decaying tail."""
    delays, taps = np.asarray(delays, float), np.arange(1500)
    tails = np.random.default_rng(seed).standard_normal((*delays.shape, len(taps))) * 0.04 * np.exp(-taps / 300)
    return np.sinc(taps - 100 - delays[..., None]) + tails * (taps > 130)


def heard(sources, filters):
    """(channel, sample), with a little noise."""
    length = sources.shape[1]
    spectra = np.fft.rfft(sources, length + 1600)[:, None] * np.fft.rfft(filters, length + 1600)
    x = np.fft.irfft(spectra.sum(axis=0))[:, :length]
    return 0.2 * x + 3e-5 * np.random.default_rng(0).standard_normal(x.shape)


@cache
def room(channels=2, seconds=6):
    x = heard(talk(1, 2, seconds), responses(2, np.outer([2.3, -1.6], np.arange(channels))))
    x.flags.writeable = False
    return x


def drifted(x, ppm):
    """As a recorder whose clock is fast by `ppm` takes it down, at the same length."""
    return np.pad(soxr.resample(x, 1e6, 1e6 + ppm, "VHQ"), (0, len(x) // 100))[: len(x)]


def encoded(x, subtype="PCM_24", container="WAV", rate=RATE, **options):
    file = io.BytesIO()
    soundfile.write(file, x.T, rate, subtype, format=container, **options)
    return file.getvalue()


def chunk(tag, body):
    return tag + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


def stamped(data, samples):
    """A WAV file with a bext chunk before its audio."""
    at = data.index(b"data")
    return chunk(b"RIFF", data[8:at] + chunk(b"bext", bytes(338) + struct.pack("<Q", samples) + bytes(256)) + data[at:])
