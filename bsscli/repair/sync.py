"""Finding each channel's clock. The channels of one recorder share one."""

from dataclasses import replace

import numpy as np

from bsscli.arrays import Array
from bsscli.dsp import delays
from bsscli.dsp.signal import Picked, Signal, padded
from bsscli.repair import drift, steps
from bsscli.repair.clock import Clock, Steps, retimed
from bsscli.repair.envelope import Envelope
from bsscli.repair.links import MUTUAL, Survey, sides

_PADDING_WITHIN_SECONDS = 1  # of a step, where the samples that a recorder put in are looked for


def clocks(signal: Signal, found: Envelope, survey: Survey) -> list[Clock]:
    """The common axis is the first channel's, with room for the buffers that it lost."""
    own, leaders = [Clock()], [0]  # a leader is the first channel of a recorder, or of a room
    if signal.length < drift.MIN_SECONDS * signal.rate:
        return own * signal.channels
    for channel in range(1, signal.channels):
        seen = {leader: survey.between(leader, channel) for leader in leaders}
        leader = max(leaders, key=lambda k: (survey.together(k, channel), -_slip(seen[k]), len(seen[k])))
        pair, part = Picked(signal, [leader, channel]), found.only([leader, channel])
        first, second = _compared(pair, part, seen[leader], may_lose=set(own) == {Clock()} and len(leaders) == 1)
        if first != Clock():
            own = [first] * channel
        elif second == Clock():
            second = own[leader]
        elif own[leader] != Clock():
            pair_on_axis = retimed(pair, [own[leader], Clock()])
            second = _compared(pair_on_axis, part, Survey(pair_on_axis, part).between(0, 1), may_lose=False)[1]
        if second != own[leader] or not survey.together(leader, channel):
            leaders.append(channel)
        own.append(second)
    return own


def _slip(seen: delays.Sightings) -> float:
    trend = drift.Trend.of(seen)
    return abs(trend.drift) if trend and trend.straight else np.inf


def _compared(pair: Signal, found: Envelope, seen: delays.Sightings, may_lose: bool) -> tuple[Clock, Clock]:
    """The clocks of two channels. Unless the first `may_lose` buffers, all is put down to the second."""
    trend, both = drift.Trend.of(seen), (Clock(), Clock())
    if trend and not trend.straight and (jumps := steps.find(pair)):
        lost, other = _shared_out(pair, jumps, may_lose)
        pair = retimed(pair, both := (Clock(steps=lost), Clock(steps=other)))
        seen = Survey(pair, found).between(0, 1)
    lag, slope = drift.measure(pair, found, seen)
    if abs(lag) <= delays.ACOUSTIC_SECONDS:
        lag = 0
    elif sides(pair, found, lag, slope).balance < MUTUAL:  # the lag of an echo, and any steps in it, are the line's
        lag, both = 0, (Clock(), Clock())
    return both[0], replace(both[1], lag=round(lag * pair.rate), drift=slope)


def _shared_out(pair: Signal, jumps: list[steps.Step], may_lose: bool) -> tuple[Steps, Steps]:
    """The lag falls if the second channel lost samples, and grows if the first did; unless the other was padded."""
    own: tuple[list[tuple[int, int]], ...] = [], []
    for jump in jumps:
        places, longer, count = (jump.first, jump.second), int(jump.size > 0), abs(jump.size)
        padding = _padding(Picked(pair, [longer]), places[longer], count)
        if padding is not None and (longer or may_lose):
            own[longer].append((padding, -count))
        elif longer and may_lose:
            own[0].append((jump.first, count))
        else:
            own[1].append((jump.second, -jump.size))
    return tuple(sorted(own[0])), tuple(sorted(own[1]))


def _padding(channel: Signal, near: int, count: int) -> int | None:
    """Where `count` samples begin that a recorder put in for a late buffer: silence, or the last ones again."""
    reach = _PADDING_WITHIN_SECONDS * channel.rate + count
    start = max(near - reach, 0)
    x: Array = padded(channel, start, min(near + reach, channel.length))[0]
    for period in 1, count:
        edges = np.flatnonzero(np.diff(x[period:] == x[:-period], prepend=False, append=False)).reshape(-1, 2)
        if len(runs := edges[np.abs(edges[:, 1] - edges[:, 0] - count) <= count // 8 + 1]):
            return start + int(runs[0, 0]) + period * (period > 1)
    return None
