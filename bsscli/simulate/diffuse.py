"""Sound that comes from all round: decaying noise with the coherence of a diffuse field."""

import numpy as np

from bsscli.arrays import Array
from bsscli.dsp.stft import Stft, window_size
from bsscli.simulate.chance import Rng
from bsscli.simulate.layout import distances
from bsscli.simulate.responses import SPEED_OF_SOUND

NEPERS = 3 * np.log(10)  # 60 dB
_WINDOW = 0.032  # seconds: fine enough in frequency for the coherence, and in time for the decay


def tails(
    rng: Rng, count: int, mics: Array | int, rate: int, taps: int, t60: float, treble: float = 1, bass: float = 1
) -> Array:
    """Independent tails (count, channel, tap) that begin with unit variance.

    At microphones d apart their coherence is sin(kd) / kd; a mere number of channels shares nothing.
    The decay takes `t60` from 500 to 1000 Hz, `treble` times that at 4 kHz, and `bass` times that up to 125 Hz.
    """
    size = window_size(_WINDOW, rate)
    stft, channels = Stft(size, size // 2, 1), mics if isinstance(mics, int) else len(mics)
    hertz, frames = np.fft.rfftfreq(size, 1 / rate), stft.frames(taps)
    noise = rng.standard_normal((len(hertz), channels, count * frames * 2), np.float32)
    if not isinstance(mics, int):
        noise = _coherence_root(mics, hertz) @ noise
    octaves = np.log2(np.maximum(hertz, 125) / 1000)
    times = t60 * treble ** (np.maximum(octaves, 0) / 2) * bass ** (np.maximum(-octaves - 1, 0) / 2)
    # Frames are too coarse for the decay itself, so they carry only its departure from that of the middle.
    seconds = np.minimum(np.arange(frames) * stft.hop / rate, 2 * t60)
    departure = np.exp(NEPERS * np.outer(seconds, 1 / t60 - 1 / times)).astype(np.float32)
    spectra = noise.view(np.complex64).reshape(len(hertz), channels, count, frames).transpose(2, 1, 3, 0)
    sound = stft.inverse(np.multiply(spectra, departure, order="C"), taps)
    sound *= np.exp(-NEPERS * np.arange(taps) / (t60 * rate)).astype(np.float32)
    return sound


def _coherence_root(mics: Array, hertz: Array) -> Array:
    """(bin, channel, channel). The symmetric root is the one that changes smoothly with frequency."""
    values, vectors = np.linalg.eigh(np.sinc(2 * hertz[:, None, None] * distances(mics, mics) / SPEED_OF_SOUND))
    root: Array = (vectors * np.sqrt(np.maximum(values, 0))[:, None]) @ vectors.mT
    return root.astype(np.float32)
