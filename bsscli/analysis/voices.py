"""What a source sounds like, from amplitudes (..., frame, bin) on the grid of `Points`."""

import numpy as np

from bsscli.analysis.points import FRAME_SECONDS, HERTZ
from bsscli.arrays import TINY, Array, unit
from bsscli.weights import perceptron, weights

PITCHES = np.log2(65) + np.arange(60) / 24  # in octaves, up to 360 Hz
_HARMONICS = HERTZ[HERTZ < 1500]  # pitch is read from these
_COMBS = np.cos(2 * np.pi * _HARMONICS[:, None] / 2**PITCHES) * np.cos(np.pi / 2 * _HARMONICS[:, None] / 1600)
_COMBS = unit(_COMBS - _COMBS.mean(axis=0)).astype(np.float32)
_BAND_OF = (14 * np.log1p(HERTZ / 700) / np.log1p(HERTZ[-1] / 700) - 1.001).astype(int)
_BANDS = (_BAND_OF[:, None] == np.unique(_BAND_OF)).astype(np.float32)  # (bin, band)
_NEAR = np.exp(-0.5 * ((PITCHES[:, None] - PITCHES) / 0.08) ** 2)
CELL = 16  # frames
_LEAST_SECONDS = 2.0


def periodicity(amplitudes: Array) -> Array:
    """How well each frame's harmonics fit each of the PITCHES, (..., frame, pitch)."""
    return np.asarray(np.maximum(np.sqrt(amplitudes[..., : len(_HARMONICS)]) @ _COMBS, 0))


def voices(amplitudes: Array) -> Array:
    """Of (frame, bin), for each CELL of frames: sums of pitches and of bands, and the seconds of sound. Voices add."""
    fits, bands = periodicity(amplitudes), np.sqrt(amplitudes @ _BANDS)
    pitches = (fits == fits.max(axis=1, keepdims=True)) * fits**2
    level = np.square(bands).sum(axis=1, keepdims=True)
    sounding = level > 0.2 * np.vdot(level, level) / (level.sum() + TINY)
    return np.add.reduceat(np.hstack([pitches, bands, sounding * FRAME_SECONDS]), np.arange(0, len(fits), CELL)) + 1e-9


def differences(a: Array, b: Array) -> Array:
    """(..., 3): of the voices' median pitch in octaves, their pitches' spread from 0 to 1, and their spectra in dB."""
    pitches = [voice[..., : len(PITCHES)] for voice in (a, b)]
    medians = [
        np.clip((0.5 * p.sum(axis=-1, keepdims=True) - np.cumsum(p, axis=-1)) / p + 1, 0, 1).sum(axis=-1) / 24
        for p in pitches
    ]
    overlap = np.vecdot(*(unit(np.sqrt(p @ _NEAR), axis=-1) for p in pitches))
    spectrum = np.std(40 * np.log10(a / b)[..., len(PITCHES) : -1], axis=-1)
    return np.stack([np.abs(medians[0] - medians[1]), np.sqrt(np.maximum(1 - overlap, 0)), spectrum], axis=-1)


def same_voice(a: Array, b: Array) -> Array:
    """The log-likelihood ratio that two voices from different seats are one. NaN from too little speech."""
    enough = np.minimum(a[..., -1], b[..., -1]) > _LEAST_SECONDS
    return np.where(enough, perceptron(weights("voice"), differences(a, b)), np.nan)


def speech_logit(amplitudes: Array) -> float:
    """The log odds that (frame, bin) is speech."""
    return float(perceptron(weights("speech"), speech_cues(amplitudes)))


def speech_cues(amplitudes: Array) -> Array:
    """What tells speech from other sound: its harmonics glide, its bands change with every syllable, and it pauses."""
    roots = np.sqrt(amplitudes)
    bands, fits = roots @ _BANDS, periodicity(amplitudes)
    fine = roots[:, 2:-2] - (roots[:, :-4] + roots[:, 4:]) / 2
    level = bands.sum(axis=1) + TINY
    weights, shapes = level**2 / (level @ level + TINY), unit(bands, axis=1)
    shapes -= weights @ shapes

    def persistence(rows: Array) -> list[float]:
        rows = rows.reshape(len(rows), -1)
        energies = np.sqrt(np.vecdot(rows, rows))
        return [
            np.vdot(rows[lag:], rows[:-lag]) / (energies[lag:] @ energies[:-lag] + TINY) for lag in (1, 2, 4, 8, 16)
        ]

    changes = [
        np.abs(level[lag:] - level[:-lag]) @ np.maximum(level[lag:], level[:-lag]) / (level @ level + TINY)
        for lag in (1, 2, 4, 8)
    ]
    voiced = fits.max(axis=1) / (np.linalg.norm(roots[:, : len(_HARMONICS)], axis=1) + TINY)
    steps, sure = np.abs(np.diff(fits.argmax(axis=1))), (weights * voiced)[1:] * voiced[:-1]
    glides = np.bincount(np.digitize(steps, [1, 2, 4]), sure, 4) / (sure.sum() + TINY)
    spread = np.sqrt(weights @ shapes**2)
    cues = [
        *persistence(fine[:, :90]),
        *persistence(fine[:, 90:]),
        *persistence(shapes * level[:, None]),
        *changes,
        *glides,
    ]
    return np.array(
        [*cues, weights @ voiced, weights @ voiced**2, *spread[::2], *(weights @ unit(bands, axis=1))[::2]], np.float32
    )
