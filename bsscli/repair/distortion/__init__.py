"""Clipping and saturation of the recording: found on an excerpt, and undone before anything else reads it.

A repair is tried on the loudest stretches, and kept only if it makes the channels more coherent.
"""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import Array
from bsscli.dsp.signal import Signal
from bsscli.repair.distortion.bursts import Bursts
from bsscli.repair.distortion.clipping import clip_levels, clipped, declipped
from bsscli.repair.distortion.saturation import Curves, fit_curves, worth_fitting
from bsscli.repair.views import processed

_PIECE_SECONDS = 20
_TRIAL_SAMPLES = 30_000
_FIT_SAMPLES = 50_000
_SECOND_SAMPLES, _SECOND_SECONDS = 100_000, 0.256  # of a second opinion, in frames that span a room's delays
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
        """The whole signal, restored."""
        return processed(signal, lambda x, _: self.undo(x), _PIECE_SECONDS * signal.rate, signal.rate // 4)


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
    bursts, distortion = (
        Bursts(x, rate, instantaneous, _FIT_SAMPLES),
        Distortion(text, None, levels, rate, instantaneous),
    )
    if (gain := _gain(distortion, bursts)) <= _CLIP_GAIN + _GAIN_BY_SHARE * share:
        return None, 0.0
    # Declipping seeks coherence in short frames, and finds some in any peak that another channel hears late.
    confirmed = _gain(distortion, Bursts(x, rate, instantaneous, _SECOND_SAMPLES, _SECOND_SECONDS)) > 0
    return (distortion, gain) if confirmed else (None, 0.0)


def _saturation(x: Array, rate: int, instantaneous: bool) -> tuple[Distortion | None, float]:
    if not worth_fitting(Bursts(x, rate, instantaneous, _TRIAL_SAMPLES)):
        return None, 0.0
    bursts = Bursts(x, rate, instantaneous, _FIT_SAMPLES)
    curves = fit_curves(bursts)
    text = "The recording is saturated; each channel's curve was measured and undone before separation."
    distortion = Distortion(text, curves, curves.limits(), rate, instantaneous)
    return (distortion, gain) if (gain := _gain(distortion, bursts)) > _CURVE_GAIN else (None, 0.0)


def _gain(distortion: Distortion, bursts: Bursts) -> float:
    return bursts.coherence_gain(bursts.framed(distortion.undo(bursts.samples)))
