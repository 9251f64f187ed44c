"""Spectrograms. Their size is fixed, whatever the recording's length."""

import struct
import zlib

import numpy as np

from bsscli.arrays import TINY, Array, decibels, power
from bsscli.dsp.signal import Signal, padded
from bsscli.dsp.stft import spectra_of, window_size

COLUMNS, ROWS = 1000, 144
RANGE_DB = 75
_TOP_HZ = 16_000
_KNEE_HZ = 500  # the frequency axis is linear below this, and logarithmic above
_PIECE = 1 << 19  # samples of frames that are transformed at once
_COLOURS = [(8, 8, 20), (38, 20, 82), (110, 32, 116), (186, 58, 96), (240, 120, 52), (252, 198, 76), (255, 252, 214)]
_SHADES = 48


def spectrogram(signal: Signal) -> Array:
    """Mean power (row, column), lowest band first. Every sample counts, so no short sound is missed."""
    size = window_size(0.046, signal.rate)
    per_column = -(-2 * signal.length // (COLUMNS * size))
    frames = COLUMNS * per_column
    centres = (np.arange(frames) + 0.5) * signal.length / frames
    starts = (centres - size / 2).clip(0, max(signal.length - size, 0)).astype(int)
    bands = _bands(size, signal.rate)
    total, step = np.zeros((COLUMNS, ROWS)), max(1, _PIECE // size)
    for first in range(0, frames, step):
        at = starts[first : first + step]
        x = np.nan_to_num(padded(signal, at[0], at[-1] + size), posinf=0, neginf=0).clip(-1e30, 1e30)
        pieces = np.lib.stride_tricks.sliding_window_view(x, size, axis=1)[:, at - at[0]]
        spectra = spectra_of(pieces - pieces.mean(axis=-1, keepdims=True, dtype=float))
        np.add.at(total, np.arange(first, first + len(at)) // per_column, power(spectra).mean(axis=0) @ bands)
    return total.T / per_column


def ticks(rate: int) -> list[tuple[str, float]]:
    """Labels for the frequency axis, and their heights from 0 to 1."""
    heights = {f"{hz / 1000:g} kHz": float(_height(hz, rate)) for hz in (300, 1000, 3000, 6000, 12_000)}
    return [(label, height) for label, height in heights.items() if height < 0.94]


def _height(hz: Array | int, rate: int) -> Array:
    height: Array = np.log1p(hz / _KNEE_HZ) / np.log1p(min(rate / 2, _TOP_HZ) / _KNEE_HZ)
    return height


def _bands(size: int, rate: int) -> Array:
    """Triangular weights (bin, row), none narrower than a bin."""
    places = _height(np.fft.rfftfreq(size, 1 / rate), rate) * ROWS
    widths = np.maximum(np.gradient(places), 1)
    weights: Array = (1 - np.abs(places[:, None] - np.arange(ROWS) - 0.5) / widths[:, None]).clip(0)
    return weights


def png(powers: Array, loudest: float) -> bytes:
    """A spectrogram as a picture with a palette. It spans RANGE_DB below `loudest`."""
    levels = (1 + decibels(powers[::-1] / (loudest + TINY)) / RANGE_DB).clip(0, 1)
    pixels = np.pad(np.rint(levels * (_SHADES - 1)).astype(np.uint8), [(0, 0), (1, 0)])  # a row begins with filter 0
    stops = np.linspace(0, len(_COLOURS) - 1, _SHADES)
    palette = np.transpose([np.interp(stops, range(len(_COLOURS)), part) for part in np.transpose(_COLOURS)])
    chunks = [
        b"IHDR" + struct.pack(">II5B", COLUMNS, ROWS, 8, 3, 0, 0, 0),
        b"PLTE" + palette.astype(np.uint8).tobytes(),
        b"IDAT" + zlib.compress(pixels.tobytes()),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
