"""The points of a clip's spectrogram, by whose directions sources are told apart."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bsscli.arrays import TINY, Array, herm, power
from bsscli.dsp.covariance import coherences
from bsscli.dsp.regress import filtered, mean_power, spatial_covariances
from bsscli.dsp.sampling import at_rate, evenly
from bsscli.dsp.smooth import smoothed
from bsscli.dsp.stft import Stft
from bsscli.kernels.algebra import packed, unpacked

RATE = 16_000
STFT = Stft(1024, 512, exponent=1)
FRAME_SECONDS = STFT.hop / RATE
BAND = slice(8, 328)  # 125 Hz to 5.1 kHz, where speech has most of its energy
HERTZ = STFT.hertz(RATE)[BAND]
MOST_CHANNELS = 12  # whose directions count
_ABOVE_FLOOR = 3.0  # times the floor's power, from which a point starts to count
_BASS = 20  # bins, up to 440 Hz
_SILENT = 1e-10  # a peak whose power float32 can hardly hold
_HISS = 0.01  # of a channel's RMS: as in a good recording
_DECAY = 0.2  # about what is left of a point's power a frame later


@dataclass(frozen=True)
class Points:
    z: Array  # (channel, frame, bin), whitened so that the directions of a bin spread over the whole sphere
    colour: Array  # (bin, channel, channel): back to the recording's channels
    weights: Array  # (frame, bin), from 0 to 1: how far a point stands above the background and the decay of the past
    power: Array  # (frame, bin), with the channels at one level
    floor: Array  # (bin,): the power of the quietest stretches
    channel_powers: Array  # (channel, frame, bin), of all channels, at one level
    levels: Array  # (channel,): the RMS that was taken out

    @classmethod
    def of(cls, x: Array) -> "Points":
        """From a clip (channel, sample) at RATE."""
        spectra = STFT.forward(x, bins=BAND)
        levels = np.sqrt(np.vecdot(spectra, spectra).real.mean(axis=1) / len(HERTZ))
        levels += 1e-4 * levels.max() + np.float32(TINY)
        spectra *= 1 / levels[:, None, None]
        channel_powers, used = power(spectra), evenly(np.arange(len(x)), MOST_CHANNELS)
        spectra = spectra[used] if len(used) < len(x) else spectra
        p = mean_power(spectra) + np.float32(1e-9)
        local = smoothed(p[None], frames=5, bins=9)[0]
        sounding = local[local.max(axis=1) > 1e-8]  # digital silence is no background
        floor = np.sort(sounding[::2], axis=0)[len(sounding) // 40] if len(sounding) else local[0]
        past = np.vstack([p[:1], p[:-1]])
        past[1:] = np.maximum(past[1:], _DECAY * past[:-1])
        weights = np.maximum(p - _ABOVE_FLOOR * floor, 0) / (p + _DECAY * past)
        factor = np.linalg.cholesky(unpacked(spatial_covariances(spectra, ((weights + 1e-3) / p)[None])[0]))
        z = filtered(spectra, [0], np.linalg.inv(factor).conj().transpose(1, 2, 0))
        return cls(z, levels[used, None] * factor, weights, p, floor, channel_powers, levels)

    @cached_property
    def level_cues(self) -> Array:
        """How the channels' levels differ from patch to patch; first their spread in dB. In a compact array it is 1."""
        channels, frames, _ = self.channel_powers.shape
        patches = np.add.reduceat(self.channel_powers, np.arange(0, frames, 4), axis=1)
        patches = patches.reshape(channels, -1, len(HERTZ) // 16, 16) @ np.ones(16, np.float32) + 1e-9
        levels, weights = 10 * np.log10(patches), patches.sum(axis=0) ** 0.25
        levels -= levels.mean(axis=0)
        by_band = levels - (levels * weights).sum(axis=1, keepdims=True) / weights.sum(axis=0)
        levels -= (levels * weights).sum(axis=(1, 2), keepdims=True) / weights.sum()
        spreads = [
            np.sqrt(np.average(np.square(some[..., band]).sum(axis=0) / (channels - 1), weights=weights[:, band]))
            for some in (levels, by_band)
            for band in (slice(None), slice(3))
        ]
        leads = [np.average(row > np.sort(levels, axis=0)[-2] + 4, weights=weights) for row in levels]
        return np.asarray(np.array([*spreads, min(leads), np.mean(leads)]) + 0.003)

    @property
    def compactness(self) -> list[float]:
        """The mean and the largest of the channels' correlations in the bass: 1 side by side, and 0 metres apart."""
        covariances = coherences(self.colour[:_BASS] @ herm(self.colour[:_BASS]))
        pairs = np.abs(covariances.real.mean(axis=0))[np.triu_indices(len(self.z), 1)]
        return [pairs.mean(), pairs.max()]

    def powers_of(self, masks: Array) -> Array:
        """What masks (source, frame, bin) keep of each of the recording's channels, (source, channel)."""
        kept = masks.reshape(len(masks), self.power.size) @ self.channel_powers.reshape(len(self.levels), -1).T
        return np.asarray(kept * np.square(self.levels, dtype=float))

    def coloured(self, shapes: Array) -> Array:
        """Packed shapes (..., N, N, bin) of z as matrices (..., bin, N, N) of the recording's own channels."""
        return np.asarray(self.colour @ unpacked(shapes) @ herm(self.colour))

    def whitened(self, matrices: Array) -> Array:
        """The inverse of `coloured`."""
        inverse = np.linalg.inv(self.colour)
        return packed(inverse @ matrices @ herm(inverse))


def is_silent(x: Array) -> bool:
    """Whether a clip of a recording of unit RMS has no points at all."""
    return bool(max(x.max(), -x.min()) < _SILENT)


def narrowed(x: Array, rate: int) -> Array:
    """A clip (channel, sample) at RATE. The band that a low rate lacks gets hiss, or the window's leak would count."""
    y = at_rate(x, rate, RATE)
    if rate >= 2 * HERTZ[-1]:
        return y
    hiss = np.random.default_rng(0).standard_normal(y.shape, np.float32)
    hiss -= at_rate(at_rate(hiss, RATE, rate), rate, RATE, y.shape[1])
    sounding = x[:, np.arange(y.shape[1]) * rate // RATE].any(axis=0)
    return np.asarray(y + _HISS * x.std(axis=1, keepdims=True) * sounding * hiss)
