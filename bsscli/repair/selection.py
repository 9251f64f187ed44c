"""Which channels are worth separating, and how the others follow from them."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from bsscli.arrays import TINY, Array
from bsscli.dsp.signal import Picked
from bsscli.errors import InputError
from bsscli.repair import channels, mono
from bsscli.repair.centre import Centred
from bsscli.repair.envelope import Envelope

SILENT = "the recording is silent; there is nothing to separate"
TWO_NEEDED = "separation needs two or more different channels"
_PART = 0.01  # the least weight, between channels of equal level, that makes one a part of another


@dataclass(frozen=True)
class Selection:
    kept: list[int]
    shares: Array  # (all channels, kept): rebuilds each from the kept ones, with all at one level
    levels: Array  # (all channels,): RMS
    aside: dict[int, str]  # what each of the others is
    nearly_mono: bool

    @property
    def expansion(self) -> Array:
        return np.asarray(self.shares * self.levels[:, None] / self.levels[self.kept])

    def of(self, whole: Centred) -> Centred:
        """The kept channels, at unit RMS together."""
        gain = max(whole.gain * float(np.sqrt(np.mean(self.levels[self.kept] ** 2))), 5e-324)
        return replace(whole, signal=Picked(whole.signal, self.kept), offsets=whole.offsets[self.kept], gain=gain)

    def without(self, more: dict[int, str]) -> "Selection":
        """With more set aside, by their places among the kept. What was made of them cannot be rebuilt either."""
        stay = [n for n in range(len(self.kept)) if n not in more]
        shares = self.shares[:, stay] * (np.abs(self.shares[:, list(more)]) < _PART).all(axis=1, keepdims=True)
        aside = self.aside | {self.kept[n]: what for n, what in more.items()}
        return replace(self, kept=[self.kept[n] for n in stay], shares=shares, aside=aside)


def select(whole: Centred, found: Envelope, names: list[str]) -> Selection:
    """Without channels that hold nothing, or that fixed gains make of the others."""
    covariance = whole.covariance()
    levels = np.sqrt(np.abs(np.diag(covariance))) + TINY
    correlation = covariance / np.outer(levels, levels)
    aside = channels.useless(whole, found, levels)
    if not (live := [c for c in range(len(names)) if c not in aside]):
        raise InputError(SILENT)
    noise = cache(lambda: channels.rounding_noise(whole.signal, found, whole.gain) / levels**2)
    kept = channels.independent(correlation, live, noise)
    width = mono.verdict(Picked(whole, kept), correlation[np.ix_(kept, kept)], levels[kept]) if len(kept) > 1 else "no"
    if width == "mono":
        kept = [max(kept, key=lambda c: round(np.log(levels[c]), 1))]

    shares = np.zeros((len(names), len(kept)))
    shares[live] = np.linalg.solve(correlation[np.ix_(kept, kept)], correlation[np.ix_(kept, live)]).T
    shares[kept] = np.eye(len(kept))
    for c in set(live) - set(kept):
        parts = [names[k] for k, share in zip(kept, np.abs(shares[c]), strict=True) if share > _PART]
        aside[c] = f"is a {'copy' if len(parts) == 1 else 'mix'} of {' and '.join(parts)}"
        aside[c] += " but for noise, as in a mono recording" * (width == "mono")
    if len(kept) == 1 and np.ptp(levels[live]) < 0.01 * levels[kept[0]]:  # else it is one panned source
        facts = "; ".join(f"{names[c]} {what}" for c, what in sorted(aside.items()))
        cause = "the channels are identical" if len(live) > 1 else f"only {names[kept[0]]} holds sound"
        raise InputError(f"{cause}, so the recording is mono ({facts}); {TWO_NEEDED}")
    return Selection(kept, shares, levels, aside, width == "nearly")
