"""Separating one clip, and post-filtering the result."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from bsscli import limits
from bsscli.analysis.points import RATE
from bsscli.arrays import Array
from bsscli.bss.model import Instantaneous, Model, Notes, Problem, Unchanged
from bsscli.dsp.sampling import at_rate
from bsscli.dsp.wpe import dereverberated
from bsscli.pipeline.clips import Clip
from bsscli.pipeline.confidence import in_doubt
from bsscli.pipeline.microphones import Asked
from bsscli.recipes import catalogue
from bsscli.recipes.auto import Choice
from bsscli.recipes.learned import post_filtered
from bsscli.recipes.rooms import clearest, guide_of
from bsscli.recipes.top_band import widened

T = TypeVar("T")
_INAUDIBLE = 10**-3.8  # of the mean power: filters add more error than a background below this holds
_LITTLE = 0.01  # of the energy
_UNTOUCHED = "there is one source and next to no background, so its sound was left as it was"


@dataclass(frozen=True)
class Separated:
    x: Array  # the clip without its digital silence
    problem: Problem  # of its lower band, where the method leaves the top to `widened`
    model: Model
    notes: Notes  # the model's, in the clip's own samples


def separate_clip(clip: Clip, choice: Choice, seed: int) -> Separated:
    x, sources = clip.silences.shortened(clip.x), len(clip.seats) if clip.guide else choice.sources
    problem = whole = Problem(x, clip.rate, sources, choice.domain, seed)
    if len(x) == sources == 1:
        return Separated(x, problem, Instantaneous(np.ones((1, 1)), x), Notes())
    if not sources or not x.size:
        return Separated(x, problem, Unchanged(x, 0), Notes())
    method = choice.method if sources <= choice.method.limit.most(len(x)) else catalogue.find("room-wiener")
    if clip.guide:
        rate = clip.rate if method.name == "room-bleed" else min(clip.rate, RATE)
        guide = clip.guide.only(clip.silences.frames(clip.guide.frame_seconds * clip.rate))
        problem = replace(problem, x=at_rate(x, clip.rate, rate), rate=rate, guide=guide)
    model: Model = method.module.separate(problem, _rescaled(choice.options, problem.rate / clip.rate))
    if clip.guide and choice.sources == sources == 1 and _is_clean(problem, model):
        return Separated(x, whole, Unchanged(x, 1), Notes(warnings=(_UNTOUCHED,)))
    given = {name: size for name in ("fft_size", "hop") if (size := getattr(choice.options, name, None))}
    return Separated(x, problem, model, replace(_rescaled(model.notes, clip.rate / problem.rate), **given))


def post_filter(clip: Clip, fit: Separated, choice: Choice, asked: Asked, dereverb: bool) -> tuple[Array, bool]:
    """Every source at the channels that are asked for, (source, channel, sample); and if the learned filter ran."""
    dry = dereverb and not choice.instantaneous  # without a room, prediction would only take held notes away
    used = np.union1d(asked.channels, np.arange(min(len(clip.x), 4))) if dry else asked.channels
    images, low, ran = fit.model.images(used), fit.problem, False
    if choice.learned and low.guide and low.rate <= RATE:
        wanted = (np.ones((len(images), len(used)), bool) if dry else asked.heard) & low.guide.voices[:, None]
        strengths = wanted.astype(np.float32)
        for c in np.flatnonzero(wanted.any(axis=0)):
            strengths[:, c] *= in_doubt(images[:, c], used[c], low.x, low.rate)
        images, ran = post_filtered(images, low.x, used, low.rate, strengths)
    if low.rate < clip.rate:
        images = widened(images, used, low, fit.model, fit.x, clip.rate)
    if dry:
        images = (dereverberated(images, clip.rate) if images.size else images)[
            :, np.searchsorted(used, asked.channels)
        ]
    return clip.silences.restored(images), ran


def _is_clean(problem: Problem, model: Model) -> bool:
    """Whether a lone source has all but silent pauses, and little else was found."""
    x, tick = problem.x[guide_of(problem).mics[0]], max(problem.rate // 20, 1)
    ticks = x[: len(x) // tick * tick].reshape(-1, tick)
    if not ticks.size or np.quantile(ticks.var(axis=1), 0.05) > _INAUDIBLE * x.var():
        return False
    return bool((x - clearest(model, problem)[0]).var() < _LITTLE * x.var())


def _rescaled(sizes: T, ratio: float) -> T:
    """Options or notes, with their window and hop for a rate that is `ratio` times as high."""
    if ratio == 1:
        return sizes
    size, hop = (value and round(value * ratio) for value in (sizes.fft_size, sizes.hop))  # type: ignore[attr-defined]
    size = size and max(size, limits.MIN_FFT_SIZE)
    if hop is not None:
        hop = int(np.clip(hop, -(-size // limits.MAX_OVERLAP), size // 2)) if size else max(hop, 1)
    return replace(sizes, fft_size=size, hop=hop)  # type: ignore[type-var]
