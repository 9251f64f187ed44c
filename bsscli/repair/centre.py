"""Taking out offsets and the overall level."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bsscli.arrays import Array
from bsscli.dsp.signal import Signal, View, pieces
from bsscli.repair.envelope import Envelope

_SILENT_RUN = 16  # this many zeros on end are digital silence
_HELD_SECONDS = 0.03  # and so is any other value that is kept this long; no clipped peak lasts so
_BASELINE_SECONDS = 0.5


@dataclass(frozen=True)
class Centred(View):
    """The channels without their offsets, over one gain, in float32. Digital silence stays exactly zero."""

    offsets: Array  # (channel, 1), or (channel, cell) where they wander
    cell: int
    gain: float
    gated: bool  # whether there is any digital silence
    held: int  # the samples on end that make it at a value other than 0; 0 if there is no such stretch

    def read(self, start: int, stop: int) -> Array:
        margin = max(_SILENT_RUN * self.gated, self.held)
        first = max(start - margin, 0)
        x = self.signal.read(first, min(stop + margin, self.length))
        centred = self._scaled(x, first, np.empty(x.shape, np.float32))
        return centred[:, start - first : stop - first].copy() if margin else centred

    def covariance(self) -> Array:
        """Between the channels, in float64. The offsets are not quite the means, which go too."""
        products, sums, at = np.zeros((self.channels, self.channels)), np.zeros(self.channels), 0
        for x in pieces(self if self.held else self.signal):  # only `read` sees a held stretch across two pieces
            x = x.astype(float) if self.held else self._scaled(x, at, np.empty(x.shape))
            products += x @ x.T
            sums += x.sum(axis=1)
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
            out[_in_runs(x == 0, _SILENT_RUN)] = 0
        if self.held:
            same = _in_runs(x[:, 1:] == x[:, :-1], self.held - 1)
            out[:, 1:][same] = out[:, :-1][same] = 0
        return out


def centred(signal: Signal, found: Envelope) -> Centred:
    heard = found.only(np.flatnonzero(found.amplitudes.any(axis=1)).tolist())
    width = max(5, round(_BASELINE_SECONDS * signal.rate / found.cell) | 1)
    wanders = found.means.shape[1] >= 4 * width and _wanders(heard, width)
    offsets = _baselines(found, width) if wanders else found.offsets[:, None]
    held = round(_HELD_SECONDS * signal.rate) * bool(found.held.any())
    return Centred(signal, offsets, found.cell, float(heard.amplitudes.max()), bool(found.silent.any()), held)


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


def _in_runs(flags: Array, count: int) -> Array:
    """Where `flags` (channel, sample) is true for `count` samples on end."""
    steps = [min(1 << n, count - (1 << n)) for n in range((count - 1).bit_length())]
    for step in steps:  # true where a run begins
        flags[:, :-step] &= flags[:, step:]
        flags[:, -step:] = False
    for step in steps:
        flags[:, step:] |= flags[:, :-step]
    return flags
