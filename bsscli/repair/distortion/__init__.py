"""Clipping and saturation of the recording: found on an excerpt, and undone before anything else reads it.

A repair is tried on the loudest stretches, and kept only if it makes the channels more coherent.
"""

from dataclasses import dataclass
from tempfile import SpooledTemporaryFile

import numpy as np

from bsscli.arrays import Array
from bsscli.audio.pcm import Pcm
from bsscli.dsp.signal import Signal
from bsscli.repair.distortion.bursts import Bursts
from bsscli.repair.distortion.clipping import clip_levels, clipped, declipped
from bsscli.repair.distortion.saturation import Curves, fit_curves, worth_fitting

_PIECE_SECONDS = 20
_TRIAL_SAMPLES = 30_000
_FIT_SAMPLES = 50_000
_CURVE_GAIN = 0.02  # in coherence, that a curve must bring
_CLIP_GAIN, _GAIN_BY_SHARE = 0.005, 0.4  # that declipping must bring: more, the more samples it changes
_CLEAR_GAIN = 0.1  # below this, the flat tops may be the shoulder of a curve


@dataclass(frozen=True)
class Distortion:
    description: str  # a sentence for the report
    curves: Curves | None
    levels: Array  # (2, channel): after the curves, samples beyond these count as clipped
    rate: int
    instantaneous: bool

    def undo(self, x: Array) -> Array:
        """A restored copy of a clip (channel, sample) that has the gain and the offset of the diagnosed one."""
        return declipped(self.curves.apply(x) if self.curves else x, self.levels, self.rate, self.instantaneous)

    def undone(self, signal: Signal) -> Signal:
        """The whole signal restored once, piece by piece, into a temporary file if it is large."""
        step, margin, spool = _PIECE_SECONDS * signal.rate, signal.rate // 4, SpooledTemporaryFile(1 << 25)  # noqa: SIM115
        for start in range(0, signal.length, step):
            lead = min(start, margin)
            x = self.undo(signal.read(start - lead, min(start + step + margin, signal.length)))
            spool.write(x[:, lead : lead + step].T.tobytes())
        return Pcm(spool, 0, signal.rate, signal.channels, signal.length, 4, 4, True, "=")


def diagnose(x: Array, rate: int, instantaneous: bool) -> Distortion | None:
    """What happened to a clip (channel, sample) after the mixing, or None if it is linear."""
    if len(x) < 2:
        return None
    clipping, gain = _clipping(x, rate, instantaneous)
    if gain > _CLEAR_GAIN:
        return clipping
    saturation, rival = _saturation(x, rate, instantaneous)
    return saturation if rival > gain else clipping


def _clipping(x: Array, rate: int, instantaneous: bool) -> tuple[Distortion | None, float]:
    levels = clip_levels(x)
    if np.isinf(levels).all():
        return None, 0.0
    share = np.count_nonzero(clipped(x, levels)) / x.size
    text = f"The recording is clipped in {100 * share:.2g}% of its samples, which were restored before separation."
    bursts = Bursts(x, rate, instantaneous, _FIT_SAMPLES)
    return _tried(Distortion(text, None, levels, rate, instantaneous), bursts, _CLIP_GAIN + _GAIN_BY_SHARE * share)


def _saturation(x: Array, rate: int, instantaneous: bool) -> tuple[Distortion | None, float]:
    if not worth_fitting(Bursts(x, rate, instantaneous, _TRIAL_SAMPLES)):
        return None, 0.0
    bursts = Bursts(x, rate, instantaneous, _FIT_SAMPLES)
    curves = fit_curves(bursts)
    text = "The recording is saturated; each channel's curve was measured and undone before separation."
    return _tried(Distortion(text, curves, curves.limits(), rate, instantaneous), bursts, _CURVE_GAIN)


def _tried(distortion: Distortion, bursts: Bursts, least: float) -> tuple[Distortion | None, float]:
    gain = bursts.coherence_gain(bursts.framed(distortion.undo(bursts.samples)))
    return (distortion, gain) if gain > least else (None, 0.0)
