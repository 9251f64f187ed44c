"""What the seats of a whole recording say of one of its clips."""

import numpy as np

from bsscli.analysis.clusters import Clusters
from bsscli.analysis.direct import sharpened
from bsscli.analysis.points import FRAME_SECONDS, HERTZ, Points, is_silent, narrowed
from bsscli.analysis.recording import Analysis, active_in
from bsscli.arrays import Array, shares
from bsscli.bss.cacgmm import isotropic
from bsscli.bss.guide import DENSE, Guide, overlap
from bsscli.bss.model import best_channels
from bsscli.dsp.smooth import running_mean

_STRONG = 0.1  # of a seat's usual points in a frame
_LEAD_POINTS = 6.0  # in a frame: enough where no other seat has more
_BEFORE, _AFTER = 5, 11  # frames by which a turn is widened, for its breaths and its echo
_HIDDEN = 61  # frames: where all talk at once, a shorter gap is no pause
_BABBLE = 0.08  # the share of the points from which a background that comes and goes is modelled as one
_MOST_GUESTS = 8  # seats that the survey did not hear in a clip, and that are listened for again
_GUEST_POINTS = 30.0  # in a frame, for a fifth of a second: a word
_SUSTAINED = 0.4  # the share of a clip's frames in which other sound than speech would pass for background


def guide(analysis: Analysis, x: Array, rate: int, start: float, whole: bool) -> tuple[Guide, list[int]]:
    """For a clip (channel, sample) that begins `start` seconds in; and the seats that its classes stand for."""
    if (silent := is_silent(x)) or analysis.instruments:
        mics = [] if silent else list(analysis.instruments)
        everywhere = np.ones((1 + len(mics), 1, 3), np.float32)
        voices = np.array([analysis.instruments[mic] for mic in mics]) > 0
        found = Guide(everywhere, everywhere[..., 0], np.array(mics), voices, FRAME_SECONDS, HERTZ[:3], sustained=True)
        return found, list(range(len(mics)))
    points, first = (
        analysis.points if whole and analysis.points else Points.of(narrowed(x, rate)),
        round(start / FRAME_SECONDS),
    )
    frames = len(points.weights)
    known = np.array([seat.counts(first, first + frames) for seat in analysis.seats]).reshape(-1, frames)
    sizes, surveyed = [-seat.place.masses.sum() for seat in analysis.seats], known.sum(axis=1) > 0
    seats = sorted({*np.flatnonzero(surveyed).tolist(), *np.argsort(sizes)[:_MOST_GUESTS].tolist()})
    places = [analysis.seats[s].place for s in seats] + ([analysis.babble] if analysis.babble else [])
    shapes = np.concatenate(
        [
            isotropic(1, points.z)[0],
            *(points.whitened(place.shapes.sum(axis=0))[None] for place in places),
        ]
    )
    priors = np.pad(
        shares(running_mean(known[seats], 3) + 1), [(1, len(places) - len(seats)), (0, 0)], constant_values=0.1
    )
    given = active_in(analysis.turns, first, frames)[seats] if analysis.turns else None
    if given is not None:
        priors[1 : 1 + len(seats)] *= given
    clusters = Clusters.shaped(points, shapes[None], priors, posteriors=True)
    counts = running_mean(clusters.found.counts, 5)
    active = _turns(counts[1 : 1 + len(seats)], counts.sum(axis=0), surveyed[seats]) if given is None else given > 0
    (rows,) = np.nonzero(active.any(axis=1))
    masks, activity = (
        np.concatenate([a[-1:] * bool(analysis.babble), a[1 + rows]])
        for a in (clusters.found.posteriors, clusters.priors)
    )
    activity[1:] = (activity[1:] + 1e-3) * active[rows]
    if len(rows) > len(x) and overlap(activity[1:]) > DENSE:
        masks[1:] = sharpened(masks[1:], narrowed(x, rate))
    babble = bool(analysis.babble) and counts[-1].sum() > _BABBLE * counts.sum()
    seats = [seats[row] for row in rows]
    voices = np.array([analysis.seats[s].speech > 0 for s in seats], bool)
    sustained = active[rows[~voices]].any(axis=0).mean() > _SUSTAINED
    best = best_channels(np.array([seat.powers for seat in analysis.seats]))[seats] if seats else rows
    return Guide(masks, activity, best, voices, FRAME_SECONDS, HERTZ, bool(babble), bool(sustained)), seats


def _turns(counts: Array, total: Array, surveyed: Array) -> Array:
    """Where each seat may sound, (seat, frame): where it is strong, or is what little there is, and a while after."""
    usual = np.vecdot(counts, counts)[:, None] / (counts.sum(axis=1, keepdims=True) + 1e-9)
    leads = counts > 0.5 * total
    strong = (counts > _STRONG * np.maximum(usual, _GUEST_POINTS / 3)) | (leads & (counts > _LEAD_POINTS))
    strong &= (surveyed | (leads & (counts > _GUEST_POINTS)).any(axis=1))[:, None]
    if overlap(counts / (total + _LEAD_POINTS)) > DENSE:  # a weak voice hides under two others
        strong = running_mean(strong, _HIDDEN) > 0
    width = _BEFORE + _AFTER + 1
    active = running_mean(np.pad(strong, [(0, 0), (width // 2 - _BEFORE, 0)]), width)[:, : len(total)] > 0
    present = active.any(axis=1, keepdims=True)
    return np.asarray(active | (present & (present.sum() == 1)))  # what a lone seat leaves, nobody else could have
