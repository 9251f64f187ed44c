"""The places that sound comes from in one clip."""

from dataclasses import dataclass

import numpy as np

from bsscli.analysis.clusters import Clusters
from bsscli.analysis.cues import cues
from bsscli.analysis.grouping import Odds, odds
from bsscli.analysis.places import Place
from bsscli.analysis.points import Points
from bsscli.analysis.rank import several_odds
from bsscli.analysis.seeds import blind, seeded
from bsscli.analysis.voices import speech_logit, voices
from bsscli.arrays import Array, shares
from bsscli.bss.guide import overlap
from bsscli.dsp.smooth import running_mean, smoothed

_SECOND_LOOK = 0.1  # odds from which a cluster is judged again, once the clearly spare ones are gone
_IF_ASKED, _IF_NOT = 0.02, 0.98  # the odds that a source needs where the user asks for more, or for fewer
_POOLED = 0.7  # odds from which a spare cluster joins the one that it is most like
_FEW_POINTS = 5  # of a frame, which do not make a turn
_LEAST_LEAD = 0.004  # the share of the patches in which a close microphone is clearly the loudest, if it is in use


@dataclass(frozen=True)
class Heard:
    """A place in a clip."""

    voices: Array  # (cell, entry)
    counts: Array  # (frame,): its points
    odds: float  # that it is a source of its own
    speech: float  # log odds
    powers: Array  # (channel,)


@dataclass(frozen=True)
class Survey:
    places: list[Place]
    heard: list[Heard]
    babble: Place | None
    missed: float  # the odds of the likeliest source that was left out
    instruments: dict[int, float]  # where each has a close microphone: those channels, with their log odds of speech

    @property
    def overlap(self) -> float:
        counts = np.pad([heard.counts for heard in self.heard], [(1, 0), (0, 0)], constant_values=_FEW_POINTS)
        return overlap(shares(running_mean(counts, 3))[1:])


def survey(x: Array, points: Points, bounds: tuple[int, int]) -> Survey:
    """Of a clip (channel, sample) with its points. `bounds` on the number of sources settle what is in doubt."""
    clusters, evidence = seeded(x, points)
    judged = odds(*cues(clusters, evidence))
    instruments = _instruments(points) if judged.close.mean() > 0.5 else {}
    merits = _merits(judged)
    hopeful = (merits > _SECOND_LOOK) | _chosen(merits, judged, bounds)
    missed = merits[~hopeful].max(initial=0)
    clusters = clusters.pooled(_targets(judged, hopeful)).refined(4, posteriors=True)
    if (np.abs(merits[hopeful] - 0.5) < 0.45).any():
        merits = _merits(judged := odds(*cues(clusters, evidence)))
        hopeful = _chosen(merits, judged, bounds)
        missed = merits[~hopeful].max(initial=0)
        clusters = clusters.pooled(_targets(judged, hopeful)).refined(3, posteriors=True)
    merits = merits[hopeful]
    if bounds[1] > 1 and not instruments and np.count_nonzero(merits > 0.5) < 2:
        if (several := several_odds(x, clusters)) > (_IF_ASKED if bounds[0] > 1 else 0.5):
            merits = np.full(max(bounds[0], 2), several)
            return _summary(blind(points, len(merits)), merits, 0, {})
        missed = max(missed, several * (len(merits) < 2))
    found = _summary(clusters, merits, float(missed), instruments)
    if len(merits) > 1 and not instruments and all(heard.speech < 0 for heard in found.heard):
        return _summary(blind(points, len(merits)), merits, found.missed, {})  # held notes have no turns to go by
    return found


def told(points: Points, active: Array) -> Survey:
    """From turns (speaker, frame) that are known."""
    frames = shares(np.vstack([np.full(active.shape[1], 0.02), active]))
    clusters = Clusters.seeded(points, frames, allowed=frames > 0).refined(4, posteriors=True)
    return _summary(clusters, np.ones(len(active)), 0, {})


def _merits(judged: Odds) -> Array:
    """The odds that each cluster is one more source than those that stand better."""
    merits, order = np.zeros(len(judged.real)), np.argsort(-judged.main)
    for rank, c in enumerate(order):
        taken = (judged.same[c] * np.minimum(2 * merits, 1))[order[:rank]].max(initial=0)
        merits[c] = (judged.real[c] * (1 - taken) + judged.main[c]) / 2
    return merits


def _chosen(merits: Array, judged: Odds, bounds: tuple[int, int]) -> Array:
    """A wish for more sources makes none of the background, which then gets a track as it is."""
    ranks, if_asked = np.argsort(np.argsort(-merits)), np.maximum(_IF_ASKED, judged.background / 2)
    needed = np.where(ranks < bounds[0], if_asked, np.where(ranks < bounds[1], 0.5, _IF_NOT))
    return np.asarray(merits > needed)


def _targets(judged: Odds, kept: Array) -> Array:
    """For `Clusters.pooled`: the kept clusters in their order, and then the background if there is one."""
    targets = np.where(kept, np.cumsum(kept), -1)
    likeness = judged.same * judged.real[:, None] * kept
    targets = np.where(~kept & (likeness.max(axis=1) > _POOLED), targets[likeness.argmax(axis=1)], targets)
    targets[(targets < 0) & (judged.background > 0.5)] = kept.sum() + 1
    return np.append(0, targets)


def _summary(clusters: Clusters, merits: Array, missed: float, instruments: dict[int, float]) -> Survey:
    places, found = Place.each_of(clusters), clusters.found
    powers = clusters.points.powers_of(np.square(found.posteriors[1:]))
    heard = [
        Heard(
            voices(clusters.amplitudes[1 + c]).astype(np.float32),
            found.counts[1 + c].copy(),
            float(merit),
            speech_logit(clusters.amplitudes[1 + c]),
            powers[c],
        )
        for c, merit in enumerate(merits)
    ]
    return Survey(places[: len(heard)], heard, places[-1] if len(places) > len(merits) else None, missed, instruments)


def _instruments(points: Points) -> dict[int, float]:
    """Held notes have no onsets and pass for background, so a band is taken microphone by microphone."""
    local = smoothed(points.channel_powers, frames=3, bins=3) + 1e-9
    own, leads = shares(np.square(local)), (local > 2.5 * np.sort(local, axis=0)[-2]).mean(axis=(1, 2))
    speech = {
        int(c): speech_logit(own[c] * np.sqrt(points.channel_powers[c])) for c in np.flatnonzero(leads > _LEAST_LEAD)
    }
    return speech if len(speech) > 1 and np.median(list(speech.values())) < 0 else {}
