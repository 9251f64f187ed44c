"""The measure of distortion: the rank of the local covariances R in the loudest stretches of a clip."""

import numpy as np

from bsscli.arrays import TINY, Array
from bsscli.dsp.covariance import coherences, diagonal, mean_covariance
from bsscli.dsp.patches import patches, real_covariances, sine_stft
from bsscli.dsp.stft import spectra_of

_SECONDS = 0.032
_BINS = 4  # of a patch
_RIDGE = 1e-3  # λ, over a channel's power
_COHERENCE_RIDGE = 1e-2
_SILENT, _FAINT = 1e-12, 0.3  # of a channel's power: a faint patch counts half


class Bursts:
    """About `budget` of a clip's `samples`, and their `frames` (channel, frame, sample) over `scales`."""

    def __init__(self, x: Array, rate: int, instantaneous: bool, budget: int, seconds: float = _SECONDS) -> None:
        self._depth = depth = max(3, len(x) // 2)  # overlapping frames in a burst, and so in a patch
        stft = sine_stft(min(seconds, x.shape[1] / rate / (depth + 1)), rate)
        span = stft.hop * (depth + 1)
        pieces = x[:, : x.shape[1] // span * span].reshape(len(x), -1, span)
        energy = np.einsum("nbs,nbs->nb", pieces, pieces)
        self.scales = np.sqrt(energy.mean(axis=1) / span + TINY)
        loudest = np.argsort(self.scales**-2 @ energy)[-max(budget // (len(x) * span), 4) :]
        self._window, self._real = stft.window, instantaneous
        self.samples = pieces[:, np.sort(loudest)].reshape(len(x), -1)
        self.frames = self.framed(self.samples)

    def framed(self, samples: Array) -> Array:
        """The frames of another version of `samples`."""
        halves = (samples / self.scales[:, None]).reshape(len(samples), -1, self._depth + 1, len(self._window) // 2)
        frames = np.concatenate([halves[:, :, :-1], halves[:, :, 1:]], axis=-1)
        return frames.reshape(len(samples), -1, len(self._window))

    def volume(self, frames: Array) -> tuple[float, Array]:
        """The mean of log det(R + λ I) / 2, and its gradient."""
        points, cells = self._cells(frames)
        cells += _RIDGE * np.eye(len(frames))
        return float(np.linalg.slogdet(cells)[1].mean() / 2), self._to_frames(np.linalg.inv(cells) @ points)

    def coherence_gain(self, frames: Array) -> float:
        """How far these frames lower the volume of R scaled to a unit diagonal, in the patches that are not faint.

        Only the relation between channels moves it, so distortion from before the mixing leaves nothing to gain.
        """
        cells = np.array([self._cells(self.frames)[1], self._cells(frames)[1]])
        before, after = np.linalg.slogdet(coherences(cells, _SILENT) + _COHERENCE_RIDGE * np.eye(len(frames)))[1]
        level = (diagonal(cells[0]) + _SILENT).mean(axis=-1)
        return float(np.average(before - after, weights=level / (level + _FAINT)) / 2)

    def _cells(self, frames: Array) -> tuple[Array, Array]:
        points = patches(spectra_of(frames, exponent=1)[..., 1:], self._depth, _BINS)
        return points, real_covariances(points) if self._real else mean_covariance(points)

    def _to_frames(self, points: Array) -> Array:
        """The way back from `_cells`' points, which turns a gradient by points into one by samples."""
        bursts, bands, channels, count = points.shape
        spectra = points.reshape(bursts, bands, channels, self._depth, _BINS).transpose(2, 0, 3, 1, 4)
        spectra = np.pad(spectra.reshape(channels, -1, bands * _BINS), ((0, 0), (0, 0), (1, 0)))
        frames: Array = np.fft.irfft(spectra, norm="ortho") * self._window / (2 * bursts * bands * count)
        return frames
