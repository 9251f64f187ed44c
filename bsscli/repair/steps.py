"""Finding the buffers that a recorder dropped or repeated: steps in the lag between two channels.

Two sightings of a source in one place differ in lag only by what the clocks did between them. So a step lies where
the pairs that span it agree on a slip, and no pair that spans it shows none.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bsscli.arrays import Array
from bsscli.dsp import delays
from bsscli.dsp.signal import Picked, Signal, Window
from bsscli.dsp.stft import spectra_of, window_size
from bsscli.repair.links import PROBE_SECONDS, REACH_SECONDS, phases_of, staggered
from bsscli.repair.views import Stacked

LEAST_SECONDS = 5e-4  # 17 cm of path: no pattern survives such a move, and no buffer is shorter
_PROBES = 16  # at a time, after which the search is centred anew
_MEMORY, _PARTNERS = 80, 8  # a sighting is paired with the last few that are like it, among so many before it
_FEWEST_PAIRS, _DISSENT = 4, 4  # that must show a step; a pair that shows none outweighs so many that do
_TIE = 0.75  # of the most votes; a long pair may vote here for another step of the same size
_CONTEXT_SECONDS, _WIDEST_SECONDS = 6, 30  # around a step, from which the room is learnt; in which it is looked for
_FRAME_SECONDS, _TOP_HZ = 0.064, 4000


@dataclass(frozen=True)
class Step:
    first: int  # the sample of the first channel at which it happens
    second: int  # the same moment in the second channel, by the lag before the step
    size: int  # samples by which the lag grows


def find(pair: Signal) -> list[Step]:
    """In order of time."""
    times, lags, early, late = _follow(pair)
    gaps, slips = times[late] - times[early], lags[late] - lags[early]
    if not (calm := np.abs(slips) < LEAST_SECONDS).any():
        return []
    for _ in range(2):  # the first guess at the drift leans on the short pairs
        drift = float(slips[calm] @ gaps[calm] / (gaps[calm] @ gaps[calm]))
        calm = np.abs(slips - drift * gaps) <= max(LEAST_SECONDS / 2, np.abs(slips - drift * gaps).min())
    found = sorted(_explain(early, late, slips - drift * gaps))
    sizes = np.array([size for *_, size in found])
    brackets = [(times[before] - PROBE_SECONDS / 2, times[after] + PROBE_SECONDS / 2) for before, after, _ in found]
    edges, steps = [-np.inf, *np.ravel(brackets), np.inf], []
    for n, (before, _, size) in enumerate(found):
        # A recorder's buffers have one size, and many steps measure it better than one.
        count = round(np.median(sizes[np.abs(sizes - size) < LEAST_SECONDS / 4]) * pair.rate)
        move = round(lags[before] * pair.rate)
        at = _place(pair, edges[2 * n : 2 * n + 4], move, count, drift)
        steps.append(Step(at, at + move, count))
    return sorted(steps, key=lambda step: step.first)


def _follow(pair: Signal) -> tuple[Array, ...]:
    """The times and lags of sightings all along the recording, and the pairs (early, late) that are alike."""
    span, reach, lag = round(PROBE_SECONDS * pair.rate), round(REACH_SECONDS * pair.rate), 0.0
    starts, recent, count, parts = np.arange(0, pair.length - span // 2, span), list[delays.Sightings](), 0, []
    for at in range(0, len(starts), _PROBES):
        move = round(lag * pair.rate)
        moved = Stacked(Picked(pair, [0]), [Window(Picked(pair, [1]), move, move + pair.length)])
        seen = delays.probe(moved, starts[at : at + _PROBES], span, reach, exact=True)
        lags, both = seen.lags + move / pair.rate, delays.Sightings.joined([*recent, seen])
        alike = both.alike()[:, len(both) - len(seen) :]
        early, late = np.nonzero(alike & (np.cumsum(alike[::-1], axis=0)[::-1] <= _PARTNERS))
        parts.append((seen.times, lags, early + count + len(seen) - len(both), late + count))
        recent, count = [both[-_MEMORY:]], count + len(seen)
        lag = float(np.median(lags[late])) if len(late) else lag
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _explain(early: Array, late: Array, slips: Array) -> Iterator[tuple[int, int, float]]:
    """Matching pursuit, from the shortest pairs on: the two sightings between which each step lies, and its size."""
    slips = slips.copy()
    for pair in np.argsort(late - early, kind="stable"):
        if not abs(slips[pair]) >= LEAST_SECONDS:
            continue
        near = np.flatnonzero((early < late[pair]) & (late > early[pair]))
        places = np.arange(early[pair], late[pair])[:, None]  # each stands for the time up to the next sighting
        spans = (early[near] <= places) & (places < late[near])
        agree, deny = (np.abs(slips[near] - slip) < LEAST_SECONDS / 2 for slip in (slips[pair], 0))
        votes = spans @ (agree - _DISSENT * deny)
        if votes.max() >= _FEWEST_PAIRS:
            first, last = np.flatnonzero(votes >= _TIE * votes.max())[[0, -1]]
            across = spans[first] & spans[last]
            size = float(np.median(slips[near[spans[votes.argmax()] & agree]]))
            slips[near[across]] -= size
            slips[near[(spans[first] | spans[last]) & ~across]] = np.nan  # these may or may not span the step
            yield early[pair] + first, early[pair] + last + 1, size


def _place(pair: Signal, edges: list[float], move: int, size: int, drift: float) -> int:
    """The sample up to which the phases fit the lag `move`, and from which they fit `move + size`.

    It lies between the inner two of four `edges`, in seconds. No other step lies between the outer two.
    """
    frame = window_size(_FRAME_SECONDS, pair.rate)
    hop, begin, end = frame // 4, max(edges[1], edges[2] - _WIDEST_SECONDS), edges[2]
    lead, tail = (np.clip([begin - edges[0], edges[3] - end], 0, _CONTEXT_SECONDS) * pair.rate // hop).astype(int)
    start, count = round(begin * pair.rate) - lead * hop, lead + round((end - begin) * pair.rate / hop) + tail
    x = staggered(pair, np.array([start, start]) - frame // 2, np.array([move, move + size]), count * hop + frame)
    bins = min(frame * _TOP_HZ // pair.rate, frame // 2)
    first, *seconds = (spectra_of(sliding_window_view(row, frame)[::hop])[:count, :bins] for row in (*x[0], x[1, 1]))
    steadied = np.exp(2j * np.pi * drift * hop / frame * np.outer(range(count), range(bins)))
    old, new = (phases_of(first, second) * steadied for second in seconds)
    sure = round(PROBE_SECONDS / 2 * pair.rate / hop)  # at least half of a sighting has the lag that it showed
    room = old[: lead + sure].sum(axis=0) + new[-tail - sure :].sum(axis=0)
    fits = np.cumsum(((old - new)[lead : count - tail] @ room.conj()).real)
    return max(int(start + (lead + fits.argmax()) * hop + hop // 2), 0)
