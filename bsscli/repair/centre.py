"""Taking out offsets and the overall level."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bsscli.arrays import Array
from bsscli.dsp.signal import Signal, View, pieces
from bsscli.repair.envelope import Envelope

_SILENT_RUN = 16  # this many zeros on end are digital silence
_BASELINE_SECONDS = 0.5


@dataclass(frozen=True)
class Centred(View):
    """The channels without their offsets, over one gain, in float32. Digital silence stays exactly zero."""

    offsets: Array  # (channel, 1), or (channel, cell) where they wander
    cell: int
    gain: float
    gated: bool  # whether there is any digital silence

    def read(self, start: int, stop: int) -> Array:
        first = max(start - _SILENT_RUN * self.gated, 0)
        x = self.signal.read(first, min(stop + _SILENT_RUN * self.gated, self.length))
        centred = self._scaled(x, first, np.empty(x.shape, np.float32))
        return centred[:, start - first : stop - first].copy() if self.gated else centred

    def covariance(self) -> Array:
        """Between the channels, in float64. The means go once more, because each channel has its own silences."""
        products, sums, at = np.zeros((self.channels, self.channels)), np.zeros(self.channels), 0
        for x in pieces(self.signal):
            x = self._scaled(x, at, np.empty(x.shape))
            products += x @ x.T
            sums += x.sum(axis=1) if self.gated else 0
            at += x.shape[1]
        return (products - np.outer(sums, sums) / self.length) / self.length

    def _scaled(self, x: Array, start: int, out: Array) -> Array:
        offsets = self.offsets
        if (cells := offsets.shape[1]) > 1:
            places = (start + np.arange(x.shape[1])) / self.cell - 0.5
            offsets = np.array([np.interp(places, np.arange(cells), row) for row in offsets])
        if 1e-20 < self.gain < 1e20:
            np.subtract(x, offsets.astype(np.result_type(x, out)), out=out)
            out *= 1 / self.gain
        else:  # in float64, and halved where the difference could overflow
            half = np.float64(0.5 if self.gain > 1 else 1)
            np.divide(x * half - offsets * half, self.gain * half, out=out)
        if self.gated:
            out[_in_runs(x == 0)] = 0
        return out


def centred(signal: Signal, found: Envelope) -> Centred:
    heard = found.only(np.flatnonzero(found.amplitudes.any(axis=1)).tolist())
    width = max(5, round(_BASELINE_SECONDS * signal.rate / found.cell) | 1)
    wanders = found.means.shape[1] >= 4 * width and _wanders(heard, width)
    offsets = _baselines(found, width) if wanders else found.offsets[:, None]
    return Centred(signal, offsets, found.cell, float(heard.amplitudes.max()), bool(found.silent.any()))


def _wanders(found: Envelope, width: int) -> bool:
    """Whether an offset settles or steps by enough to compete with the sound: a fifth of the mean swing."""
    scale = np.maximum(found.amplitudes.max(axis=1, keepdims=True), np.abs(found.means).max(axis=1, keepdims=True))
    means = np.where(found.amplitudes > 0, found.means / scale - found.offsets[:, None] / scale, 0)
    medians = np.sort(means[:, : means.shape[1] // width * width].reshape(len(means), -1, width))[..., width // 2]
    return bool((medians.std(axis=1) > 0.2 * (found.amplitudes / scale).mean(axis=1)).any())


def _baselines(found: Envelope, width: int) -> Array:
    """(channel, cell): the running median of the cells' means, which keeps a step sharp."""
    baselines, cells = np.zeros_like(found.means), np.arange(found.means.shape[1])
    for baseline, means, sounding in zip(baselines, found.means, ~found.silent, strict=True):
        if sounding.any():
            windows = sliding_window_view(np.pad(means[sounding], width // 2, "edge"), width)
            baseline[:] = np.interp(cells, cells[sounding], np.sort(windows)[:, width // 2])
    return baselines


def _in_runs(flags: Array) -> Array:
    """Where `flags` (channel, sample) is true for `_SILENT_RUN` samples on end."""
    steps = [1 << n for n in range(_SILENT_RUN.bit_length() - 1)]
    for step in steps:  # true where a run begins
        flags[:, :-step] &= flags[:, step:]
        flags[:, -step:] = False
    for step in steps:
        flags[:, step:] |= flags[:, :-step]
    return flags
