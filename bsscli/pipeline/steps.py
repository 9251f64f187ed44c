"""Separating one clip, and post-filtering the result."""

import numpy as np

from bsscli.arrays import Array
from bsscli.bss.model import Instantaneous, Model, Problem
from bsscli.dsp.wpe import dereverberated
from bsscli.pipeline.clips import Clip
from bsscli.recipes.auto import Choice
from bsscli.recipes.ensemble import Ensemble
from bsscli.recipes.postfilter import masked_images


def separate_clip(clip: Clip, choice: Choice, seed: int) -> Model:
    x = clip.silences.shortened(clip.x)
    if len(x) == choice.sources == 1:
        return Instantaneous(np.ones((1, 1)), x)
    model: Model = choice.method.module.separate(
        Problem(x, clip.rate, choice.sources, choice.domain, seed), choice.options
    )
    return model


def post_filter(clip: Clip, model: Model, choice: Choice, channels: Array, dereverb: bool) -> Array:
    """Every source at these channels, (source, channel, sample)."""
    dry = dereverb and not choice.instantaneous  # without a room, prediction would only take held notes away
    used = np.union1d(channels, np.arange(min(len(clip.x), 4))) if dry else channels
    images = masked_images(model, used) if isinstance(model, Ensemble) else model.images(used)
    if dry:
        images = dereverberated(images, clip.rate)[:, np.searchsorted(used, channels)]
    return clip.silences.restored(images)
