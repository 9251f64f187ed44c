"""A recording as clips that fit in memory, and their results joined again.

Each block of a long recording is fitted together with an anchor: a few seconds of every talker. The anchor keeps
silent talkers in the fit, so that nobody else is split to fill their tracks. And since every fit separates the same
anchor, comparing the results shows which output is whose.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from bsscli.analysis.recording import Analysis
from bsscli.arrays import Array, shares, unit
from bsscli.bss.permutation import best_orders
from bsscli.dsp.signal import Signal
from bsscli.dsp.splice import fade_from, gather
from bsscli.pipeline.silence import Silences

_FADE, _GUARD = 0.25, 0.5  # seconds on either side of a join: cross-faded, and beyond that fitted but thrown away


@dataclass(frozen=True)
class Clip:
    x: Array  # (channel, sample)
    rate: int
    kept: slice  # the samples that belong in the result; none in an excerpt
    anchor: slice = field(default_factory=lambda: slice(0))
    held: int = 0  # the last kept samples, which the next clip fades over
    exemplars: Array | None = None  # in an excerpt: the talkers' seconds that its anchor begins with

    @cached_property
    def silences(self) -> Silences:
        return Silences.of(self.x, self.rate)


def clips(signal: Signal, analysis: Analysis) -> Iterator[Clip]:
    """The whole of a short recording; else for each sitting an excerpt and then its blocks."""
    rate, fade, guard = signal.rate, int(_FADE * signal.rate), int(_GUARD * signal.rate)
    if not analysis.sittings:
        yield Clip(signal.read(0, signal.length), rate, slice(None))
    for sitting in analysis.sittings:
        seconds = sitting.exemplars.ravel() if len(sitting.exemplars) >= analysis.sources else sitting.anchor
        anchor, length = gather(signal, seconds), len(seconds) * rate
        yield Clip(gather(signal, sitting.excerpt), rate, slice(0), slice(length), exemplars=sitting.exemplars)
        begin, end = sitting.start * rate, signal.length if sitting is analysis.sittings[-1] else sitting.stop * rate
        step = rate * max(analysis.clip_seconds - len(seconds) - 2 * (_FADE + _GUARD), 1)
        for a, b in pairwise(np.linspace(begin, end, 2 + int((end - begin) / step), dtype=int)):
            start, stop = max(a - fade, 0), min(b + fade, signal.length)
            first = max(start - guard, 0)
            x = signal.read(first, min(stop + guard, signal.length))
            at, offset = (0, length - first) if first else (x.shape[1], 0)  # the anchor joins on at an end that is cut
            kept, held = slice(start + offset, stop + offset), 2 * fade * (stop < signal.length)
            yield Clip(np.hstack([anchor, x] if first else [x, anchor]), rate, kept, slice(at, at + length), held)


class Joiner:
    """Puts each clip's images (source, channel, sample) in the first one's order, and fades between blocks."""

    def __init__(self, rate: int) -> None:
        self._rate, self._at = rate, 0
        self._guide = self._owners = self._tail = np.empty(0)

    def add(self, clip: Clip, images: Array) -> tuple[int, Array]:
        """The first sample that is now finished, and the images from there on."""
        anchor = images[..., clip.anchor].copy()
        if clip.exemplars is not None:
            owners = self._shares(anchor, clip.exemplars)
            self._owners = self._owners if self._guide.size else owners
            self._guide = anchor[best_orders((self._owners @ owners.T)[None])[0]]
        elif anchor.size:
            theirs, mine = (unit(a.reshape(len(a), -1), axis=1) for a in (self._guide, anchor))
            images = images[best_orders((theirs @ mine.T)[None])[0]]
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
