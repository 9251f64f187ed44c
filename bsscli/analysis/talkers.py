"""Who sits where and when. Seats that are used one after the other by like voices belong to one talker who moved."""

from collections.abc import Callable
from functools import cache
from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bsscli.analysis.places import Places
from bsscli.analysis.voices import Voice
from bsscli.arrays import Array

# Less evidence will do when there are more seats than the user says there are sources.
_ALIKE, _ALIKE_IF_TOLD = 1.2, 2.2  # the distance between voices up to which they are taken for one
_STAY, _STAY_IF_TOLD = 300, 30  # the least seconds between a talker's moves; faster changes are a conversation
_VOTERS = 5  # spoken seconds in a row, whose majority says which seat is in use
_STRAY = 0.05  # the share of a talker's seconds that may be heard from the seat that is empty


def seats_by_talker(places: Places, sources: int | None, voice: Callable[[int], Voice]) -> Array:
    """The seat of each talker at each second, (talker, second). `voice` gives the voice at a seat."""
    heard, leads, voice = places.heard, places.leads, cache(voice)
    alike, stay = (_ALIKE_IF_TOLD, _STAY_IF_TOLD) if sources else (_ALIKE, _STAY)
    talkers = [np.full(heard.shape[1], seat) for seat in range(len(heard))]
    while len(talkers) > (sources or 1):
        options = []
        for (i, a), (j, b) in combinations(enumerate(talkers), 2):
            joined = _joined(a, b, heard, leads, stay)
            if joined is not None:
                distance = min(voice(p).distance(voice(q)) for p in np.unique(a) for q in np.unique(b))
                options.append((distance, i, j, joined))
        if not options or min(options)[0] > alike:
            break
        _, i, j, talkers[i] = min(options)
        del talkers[j]
    return np.array(talkers, int).reshape(-1, heard.shape[1])


def _joined(a: Array, b: Array, heard: Array, leads: Array, stay: int) -> Array | None:
    """The seats (second,) of one talker who is now `a` and now `b`, or None if they are heard in the same period."""
    every = np.arange(len(a))
    (spoken,) = np.nonzero(leads[a, every] | leads[b, every])
    is_b = leads[b, every][spoken]
    steady = sliding_window_view(np.pad(is_b, _VOTERS // 2, "edge"), _VOTERS).sum(axis=1) > _VOTERS // 2
    (changes,) = np.nonzero(np.diff(steady))
    stays = np.diff(spoken[changes + 1])
    if not len(changes) or (stays < stay).any() or np.mean(steady != is_b) > _STRAY:
        return None
    seats, (old, new) = (b if steady[0] else a).copy(), (b, a) if steady[0] else (a, b)
    for change in changes:
        gap = np.arange(spoken[change], spoken[change + 1])
        still_there = np.cumsum(heard[old[gap], gap] - heard[new[gap], gap])
        move = 1 + int(np.median(gap[still_there >= still_there.max() - 1]))
        seats[move:], old, new = new[move:], new, old
    return seats
