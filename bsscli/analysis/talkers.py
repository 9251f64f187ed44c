"""Whose seat is whose. Seats that like voices use one after the other are one talker's, and two talkers may swap."""

from dataclasses import dataclass
from itertools import combinations
from math import lgamma, log

import numpy as np

from bsscli.analysis.points import FRAME_SECONDS
from bsscli.analysis.seats import Seat
from bsscli.analysis.voices import same_voice
from bsscli.arrays import Array
from bsscli.dsp.smooth import running_mean
from bsscli.text import clock

_MOVE = -5.0  # log odds that two seats are one talker's, before voices and times are known
_IF_TOO_MANY = 5.0  # added where there are more seats than the user wants sources, or where all seats change at once
_CLOSE_CALL = -1.0  # log odds from which seats that stay apart are worth a warning
_STAY = 30.0  # seconds: a talker who changes seat more often than this is two people in conversation
_SWAP = 6.0  # log odds by which the voices must favour a swap; talkers who stay reach about 0


@dataclass(frozen=True)
class Talkers:
    owners: Array  # (seat,): its talker at the start
    swaps: list[tuple[float, int, int]]  # at this time in seconds, these two talkers exchange their seats
    warnings: list[str]


def talkers(seats: list[Seat], frames: int, bounds: tuple[int, int]) -> Talkers:
    turns = [_turns(seat.counts(0, frames)) for seat in seats]
    groups, warnings = [[s] for s in range(len(seats))], []
    if moved := _all_moved(turns):
        warnings.append(
            f"every source changes place at about {clock(moved)}, as if the microphones were moved; "
            "they were matched by their voices"
        )
    while len(groups) > bounds[0]:
        prior = _MOVE + _IF_TOO_MANY * (len(groups) > bounds[1] or bool(moved))
        options = []
        for a, b in combinations(range(len(groups)), 2):
            if order := _one_after_the_other(*(np.vstack([turns[s] for s in groups[g]]) for g in (a, b))):
                first, second = (np.sum([seats[s].place.voice for s in groups[g]], axis=0) for g in (a, b))
                if all(seats[s].speech > 0 for s in groups[a] + groups[b]) and np.isfinite(
                    alike := same_voice(first, second)
                ):
                    options.append((prior + float(alike) + order[0], a, b, order[1]))
        if not options:
            break
        odds, a, b, at = max(options)
        if odds < 0:
            doubt = (
                f"two tracks may be one talker who changed seat at about {clock(at)}; -k {len(groups) - 1} joins them"
            )
            warnings += [doubt] * (odds > _CLOSE_CALL and len(groups) <= bounds[1])
            break
        groups[a] += groups.pop(b)
        warnings += [
            f"a talker was followed to another seat at about {clock(at)}, by the voice; -k keeps them apart"
        ] * (not moved)
    owners = np.zeros(len(seats), int)
    for talker, group in enumerate(groups):
        owners[group] = talker
    swaps = _swaps(seats, [group[0] for group in groups if len(group) == 1], turns)
    warnings += [
        f"two talkers seem to swap seats at about {clock(at)}, and were followed by their voices" for at, *_ in swaps
    ]
    return Talkers(owners, [(at, owners[a], owners[b]) for at, a, b in swaps], warnings)


def _turns(counts: Array) -> Array:
    """(turn, 2): start and end in seconds."""
    level = running_mean(counts, 15)
    (frames,) = np.nonzero(level > 0.4 * (level @ level) / (level.sum() + 1e-9))
    runs = np.split(frames, 1 + np.flatnonzero(np.diff(frames) * FRAME_SECONDS > 1))
    spans = np.array([(run[0], run[-1] + 1) for run in runs if len(run)]).reshape(-1, 2) * FRAME_SECONDS
    return np.asarray(spans[np.diff(spans)[:, 0] >= min(0.5, np.diff(spans).max(initial=0))])


def _one_after_the_other(a: Array, b: Array) -> tuple[float, float] | None:
    """The log odds against chance that turns fall in so few stays, and the time of the first move; or None."""
    both = np.vstack([a, b])
    order = np.argsort(both[:, 0], kind="stable")
    starts, ends = both[order, 0], np.maximum.accumulate(both[order, 1])
    (moves,) = np.nonzero(np.diff(order >= len(a)))
    if not len(moves) or (ends[moves] > starts[moves + 1] + 1).any() or (np.diff(starts[moves + 1]) < _STAY).any():
        return None
    arrangements = lgamma(len(both) + 1) - lgamma(len(a) + 1) - lgamma(len(b) + 1)
    # People also leave and arrive, so however many turns there are, this never settles it alone.
    return min(arrangements - log(2) - (len(moves) - 1) * log(len(both)), 3.0), float(starts[moves[0] + 1])


def _all_moved(turns: list[Array]) -> float | None:
    """A time that no seat outlasts, with two or more seats of several turns on each side."""
    spans = np.array([(some[0, 0], some[-1, 1]) for some in turns if len(some) > 1]).reshape(-1, 2)
    for at in spans[:, 0]:
        before, after = spans[:, 1] < at + 1, spans[:, 0] >= at
        if (before | after).all() and min(before.sum(), after.sum()) >= 2:
            return float(at)
    return None


def _pauses(turns: Array) -> Array:
    """For each turn but the first, a time just before it: in the pause, if there is one."""
    starts, ends = turns[np.argsort(turns[:, 0])].T
    return np.asarray(starts[1:] - np.clip((starts[1:] - np.maximum.accumulate(ends)[:-1]) / 2, 0.1, 1))


def _swaps(seats: list[Seat], candidates: list[int], turns: list[Array]) -> list[tuple[float, int, int]]:
    """For each pair of seats, the moment at most at which the voices before and after are much more alike crosswise."""
    found = []
    for a, b in combinations([s for s in candidates if seats[s].speech > 0 and len(turns[s]) > 1], 2):
        moments = _pauses(np.vstack([turns[a], turns[b]]))
        (a_before, a_after), (b_before, b_after) = (seats[s].voices_around(moments) for s in (a, b))
        odds = same_voice(np.stack([a_before, b_before] * 2), np.stack([b_after, a_after, a_after, b_after]))
        if (crosswise := np.nan_to_num([1, 1, -1, -1] @ odds)).max() > _SWAP:
            found.append((crosswise.max(), float(moments[crosswise.argmax()]), a, b))
    swaps: list[tuple[float, int, int]] = []
    for _, at, a, b in sorted(found, reverse=True):
        if not {a, b} & {seat for _, *pair in swaps for seat in pair}:
            swaps.append((at, a, b))
    return sorted(swaps)
