"""A recording as clips that fit in memory, and their results joined again.

For a method that takes no guide, each block of a long recording is fitted together with an anchor: a few seconds of
every talker. The anchor keeps silent talkers in the fit, so that nobody else is split to fill their tracks. And since
every fit separates the same anchor, comparing the results shows which output is whose.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from bsscli.analysis.excerpts import clip_seconds
from bsscli.analysis.guide import guide as guided
from bsscli.analysis.recording import CLIP_SECONDS, Analysis
from bsscli.arrays import Array, shares, unit
from bsscli.bss.guide import Guide
from bsscli.bss.permutation import best_orders
from bsscli.dsp.signal import Signal
from bsscli.dsp.splice import fade_from, gather
from bsscli.pipeline.silence import Silences
from bsscli.recipes.auto import Choice

_MEMORY = 500 << 20  # bytes for one fit
_FADE, _GUARD = 0.25, 0.5  # seconds on either side of a join: cross-faded, and beyond that fitted but thrown away


@dataclass(frozen=True)
class Clip:
    x: Array  # (channel, sample)
    rate: int
    kept: slice  # the samples that belong in the result; none in an excerpt
    start: int = 0  # the sample of the recording that a block begins with
    guide: Guide | None = None
    seats: Sequence[int] = ()  # those of the analysis that the guide's sources stand for
    anchor: slice = field(default_factory=lambda: slice(0))
    held: int = 0  # the last kept samples, which the next clip fades over
    exemplars: Array | None = None  # in an excerpt: the talkers' seconds that its anchor begins with

    @cached_property
    def silences(self) -> Silences:
        return Silences.of(self.x, self.rate)


def clips(signal: Signal, analysis: Analysis, choice: Choice) -> Iterator[Clip]:
    """The whole of a short recording; else its blocks, which for an unguided method follow each sitting's excerpt."""
    rate, length = signal.rate, signal.length
    if choice.guided:
        for clip in _blocks(signal, 0, length, _guided_seconds(signal, analysis.sources)):
            guide, seats = guided(analysis, clip.x, rate, clip.start / rate, whole=clip.x.shape[1] == length)
            yield replace(clip, guide=guide, seats=seats)
    elif not analysis.sittings:
        yield Clip(signal.read(0, length), rate, slice(None))
    for sitting in analysis.sittings:
        seconds = sitting.exemplars.ravel() if len(sitting.exemplars) >= choice.sources else sitting.anchor
        anchor, size = gather(signal, seconds), len(seconds) * rate
        yield Clip(gather(signal, sitting.excerpt), rate, slice(0), anchor=slice(size), exemplars=sitting.exemplars)
        end = length if sitting is analysis.sittings[-1] else sitting.stop * rate
        step = max(clip_seconds(signal, choice.sources) - len(seconds) - 2 * (_FADE + _GUARD), 1)
        for clip in _blocks(signal, sitting.start * rate, end, step):
            if clip.start:  # the anchor joins on at an end that is cut
                kept = slice(clip.kept.start + size, clip.kept.stop + size)
                yield replace(clip, x=np.hstack([anchor, clip.x]), kept=kept, anchor=slice(size))
            else:
                yield replace(clip, x=np.hstack([clip.x, anchor]), anchor=slice(-size, None))


def _blocks(signal: Signal, begin: int, end: int, seconds: float) -> Iterator[Clip]:
    fade, guard = int(_FADE * signal.rate), int(_GUARD * signal.rate)
    for a, b in pairwise(
        np.linspace(begin, end, 2 + int((end - begin - 1) / signal.rate / seconds), dtype=int).tolist()
    ):
        start, stop = max(a - fade, 0), min(b + fade, signal.length)
        first, held = max(start - guard, 0), 2 * fade * (stop < signal.length)
        x = signal.read(first, min(stop + guard, signal.length))
        yield Clip(x, signal.rate, slice(start - first, stop - first), first, held=held)


def _guided_seconds(signal: Signal, sources: int) -> float:
    return float(np.clip(_MEMORY / (36 * signal.rate * (signal.channels + sources)), 15, CLIP_SECONDS))


class Joiner:
    """Puts each clip's images (source, channel, sample) in the first one's order, and fades between blocks."""

    def __init__(self, rate: int) -> None:
        self._rate, self._at = rate, 0
        self._guide = self._owners = self._tail = np.empty(0)

    def ordered(self, clip: Clip, images: Array) -> Array:
        anchor = images[..., clip.anchor].copy()
        if clip.exemplars is not None:
            owners = self._shares(anchor, clip.exemplars)
            self._owners = self._owners if self._guide.size else owners
            self._guide = anchor[best_orders((self._owners @ owners.T)[None])[0]]
        elif anchor.size:
            theirs, mine = (unit(a.reshape(len(a), -1), axis=1) for a in (self._guide, anchor))
            images = images[best_orders((theirs @ mine.T)[None])[0]]
        return images

    def finished(self, clip: Clip, images: Array) -> tuple[int, Array]:
        """The first sample that is now finished, and the images from there on."""
        start, images = self._at, images[..., clip.kept]
        if images.size:
            fade_from(self._tail, images)
            images, self._tail = np.split(images, [images.shape[-1] - clip.held], axis=-1)
            self._at += images.shape[-1]
        return start, images

    def _shares(self, anchor: Array, exemplars: Array) -> Array:
        """The share of each talker's exemplars that goes to each output, (source, talker)."""
        by_second = np.square(anchor).reshape(*anchor.shape[:2], -1, self._rate).sum(axis=(1, 3))
        return shares(by_second[:, : exemplars.size].reshape(len(anchor), *exemplars.shape).sum(axis=2))
