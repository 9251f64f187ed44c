"""Whether the channels of a file are in the order of the file before it. A cable or a device may have changed."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bsscli.arrays import TINY, Array
from bsscli.bss.permutation import best_orders
from bsscli.dsp import delays
from bsscli.dsp.signal import Signal, Window
from bsscli.limits import MAX_CHANNELS
from bsscli.repair.envelope import envelope_of
from bsscli.repair.links import PROBE_SECONDS
from bsscli.repair.steps import LEAST_SECONDS

_SECONDS, _PROBES = 60, 16  # on either side of the seam
_MARGIN = 0.08  # in likeness, that each channel which is moved must gain
_SAMPLES, _TAPS = 2048, 16  # before the seam, and the order of the prediction that is fitted to them
_SMOOTH, _BROKEN = 4, 20  # the error of that prediction just after the seam, over that before it


def channel_order(before: Signal, after: Signal, usual: list[int]) -> list[int]:
    """The channels of `after` that continue those of `before`: `usual`, unless the sound shows another order."""
    if not 1 < before.channels <= MAX_CHANNELS or min(before.length, after.length) < max(_SAMPLES, before.rate):
        return usual
    jumps, rows = _jumps(before, after), np.arange(before.channels)
    smoothest = best_orders(-np.log(jumps + _SMOOTH)[None])[0].tolist()
    if jumps[rows, smoothest].max() < _SMOOTH and jumps[rows, usual].max() > _BROKEN:
        return list(smoothest)
    order = _by_room(Window(before, max(before.length - _SECONDS * before.rate, 0), before.length), after, usual)
    return usual if jumps[rows, usual].max() < _SMOOTH and jumps[rows, order].max() > _BROKEN else order


def _jumps(before: Signal, after: Signal) -> Array:
    """(channel before, channel after): how much worse the start of one is predicted from the end of the other."""
    both = delays.peak_normalised(np.append(before.read(before.length - _SAMPLES, before.length), after.read(0, _TAPS)))
    ends, starts = (x.astype(float).reshape(before.channels, -1) for x in np.split(both, [before.channels * _SAMPLES]))
    jumps = []
    for end in ends:
        past = sliding_window_view(end - end.mean(), _TAPS + 1)
        error = np.append(-np.linalg.lstsq(past[:, :-1], past[:, -1])[0], 1)
        seams = np.hstack([np.tile(end[-_TAPS:], (len(starts), 1)), starts]) - end.mean()
        after_seam = np.square(sliding_window_view(seams, _TAPS + 1, axis=1) @ error).mean(axis=1)
        jumps.append(after_seam / (np.square(past[-_SAMPLES // 8 :] @ error).mean() + TINY))
    return np.array(jumps)


def _by_room(before: Signal, after: Signal, usual: list[int]) -> list[int]:
    """The order in which the pattern of reflections between the loudest channel and each other one recurs."""
    (old, anchor), (new, _) = _probes(before), _probes(Window(after, 0, min(after.length, _SECONDS * after.rate)))
    channels = range(before.channels)
    known = {c: old.between(anchor, c) for c in channels if c != anchor}

    def fit(its: int) -> tuple[float, list[int]]:
        """If the anchor is now the channel `its`."""
        seen = {k: new.between(its, k) for k in channels if k != its}
        scores = np.array([[_likeness(known[c], seen[k]) for k in seen] for c in known])
        scores += _MARGIN * np.equal.outer([usual[c] for c in known], list(seen))
        order = best_orders(scores[None])[0]
        rows = np.insert(np.take(list(seen), order), anchor, its).tolist()
        return scores[range(len(order)), order].sum() + _MARGIN * (its == usual[anchor]), rows

    return max(map(fit, channels))[1]


def _probes(signal: Signal) -> tuple[delays.Probes, int]:
    """And the loudest channel."""
    found, span = envelope_of(signal), round(PROBE_SECONDS * signal.rate)
    starts = found.loudest(min(_PROBES, signal.length // span), span)
    return delays.Probes(signal, starts, span, span // 8), int(found.sustained.argmax())


def _likeness(old: delays.Sightings, new: delays.Sightings) -> float:
    """The mean excess over chance, of each new sighting with the old one that is most like it."""
    cosines = old.patterns @ new.patterns.T * (np.abs(old.lags[:, None] - new.lags) < LEAST_SECONDS)
    return float(np.maximum(cosines.max(axis=0, initial=0) - delays.ALIKE / 2, 0).sum() / max(len(new), 1))
