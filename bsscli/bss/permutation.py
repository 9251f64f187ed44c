"""Permutation alignment: put the sources in the same order in every bin.

Neighbouring bins are easy to align by their activity over time; the errors that hurt are whole bands in the wrong
order, such as one talker's vowels with another's fricatives. So every run of bands is tested against all the rest,
by activity and by agreement with the delays and levels that each source has between the channels.
"""

import numpy as np

from bsscli.arrays import TINY, Array, unit
from bsscli.dsp.delays import strongest_lags
from bsscli.dsp.regress import mean_power, spatial_covariances
from bsscli.kernels.algebra import unpacked
from bsscli.kernels.compiled import kernel
from bsscli.kernels.lanes import Task, assigned
from bsscli.kernels.threads import each

_BANDS = 64
_PITCH = 300  # Hz; below, a bin may hold a fundamental, which its overtones vouch for
_PAIRS = 16  # of channels, at most
_PLACE = 0.25  # the weight of a source's place, beside that of its activity


def reordered(array: Array, order: Array) -> Array:
    """`array` (source, ..., bin) with source order[k, f] of bin f in place k."""
    (moved,) = np.nonzero((order != np.arange(len(order))[:, None]).any(axis=0))
    result = np.array(array, order="C")
    np.moveaxis(result, -1, 1)[:, moved] = np.moveaxis(array, -1, 1)[order[:, moved], moved]
    return result


def alignment(activity: Array, x: Array, hertz: Array) -> Array:
    """The order (source, bin) under which the sources of all bins agree.

    `activity` (source, frame, bin) is each source's share of the power of the padded spectra x (channel, frame, bin).
    """
    state = _Bins(activity, x, hertz)
    state.join_runs()
    places = np.zeros((len(state.order), len(activity), len(activity)), np.float32)
    state.follow_neighbours(places)
    for again in (False, True, True):  # a source's place can be told only once most bins agree
        if again:
            places = state.place_scores()
        state.settle(state.members.argmax(axis=0), _ordered_bands(state.bands(), state.means(places)))
    state.follow_neighbours(state.place_scores())
    votes = (state.trust * (state.order[:, None] == np.arange(len(activity))[:, None])).sum(axis=0)
    return np.ascontiguousarray(state.order[:, best_orders(votes[None])[0]].T)  # most bins keep their order


class _Bins:
    """What is known of each source in each bin, as (bin, source, ...), in the order found so far."""

    def __init__(self, activity: Array, x: Array, hertz: Array) -> None:
        sources, _, count = activity.shape
        a = np.ascontiguousarray(activity.transpose(2, 0, 1), np.float32)
        a -= a.mean(axis=2, keepdims=True)
        a /= np.sqrt(np.vecdot(a, a))[..., None] + TINY
        self.activity, self.order = a, np.tile(np.arange(sources), (count, 1))
        self.hertz = hertz
        pitch = np.log1p(hertz / 300)
        band = (_BANDS * pitch / (pitch[-1] + 1e-6)).astype(int)
        self.members = (np.unique(band)[:, None] == band).astype(np.float32)  # (band, bin)
        # How much a bin says of a source's place: most in the speech band, and nothing in the rumble.
        trust = (hertz > 50) / (hertz + 2000) / (1 + (hertz / 8000) ** 4)
        self.trust = (trust / trust.sum()).astype(np.float32)[:, None, None]
        spatial = unpacked(spatial_covariances(x, np.square(activity, order="C") / (mean_power(x) + 1e-12))).swapaxes(
            0, 1
        )
        pairs = np.array([(n, n - gap) for gap in range(1, len(x)) for n in range(gap, len(x))])
        cross = spatial[:, :, *pairs[:: -(-len(pairs) // _PAIRS)].T]
        self.phases = cross / (np.abs(cross) + TINY)
        levels = np.log(np.einsum("fknn->fkn", spatial).real)
        levels -= levels.mean(axis=2, keepdims=True)
        self.levels = 0.3 * (levels - levels.mean(axis=1, keepdims=True))

    def settle(self, owners: Array, orders: Array) -> None:
        """Give bin f the order orders[owners[f]]."""
        (moved,) = np.nonzero((orders != np.arange(orders.shape[1])).any(axis=1)[owners])
        for array in (self.activity, self.phases, self.levels, self.order):
            array[moved] = array[moved[:, None], orders[owners[moved]]]

    def means(self, values: Array) -> Array:
        """From (bin, ...) to (band, ...)."""
        return np.tensordot(self.members / self.members.sum(axis=1, keepdims=True), values, 1)

    def bands(self) -> Array:
        return unit(self.means(self.activity), axis=2)

    def join_runs(self) -> None:
        """Align bins in pairs, then the pairs in pairs, up to runs of 64 bins."""
        runs, count = self.activity, len(self.order)
        total = self.order.copy()
        for level in range(6):
            even, odd = runs[0::2].copy(), runs[1::2]
            orders = np.tile(np.arange(runs.shape[1]), (len(runs), 1))
            orders[1::2] = best_orders(even[: len(odd)] @ odd.mT)
            even[: len(odd)] += odd[np.arange(len(odd))[:, None], orders[1::2]]
            runs, total = even, np.take_along_axis(total, orders[np.arange(count) >> level], axis=1)
        self.settle(np.arange(count), total)

    def follow_neighbours(self, scores: Array) -> None:
        """Order each bin by its band, by the three bins on either side, by its overtones, and by `scores`."""
        a, bands, owners = self.activity, self.bands(), self.members.argmax(axis=0)

        def judge(start: int) -> Array:
            mine, around = slice(start, start + 64), slice(max(start - 3, 0), start + 67)
            distance = np.abs(np.arange(len(a))[mine, None] - np.arange(len(a))[around])
            guide = np.tensordot(((distance > 0) & (distance <= 3)).astype(np.float32), a[around], 1)
            guide *= 1 / (np.sqrt(np.vecdot(guide, guide))[..., None] + TINY)
            if (low := np.arange(len(a))[mine][self.hertz[mine] < _PITCH]).size:
                places = [n * low + step for n in (2, 3) for step in (-1, 0, 1)]
                overtones = a.take(places, axis=0, mode="clip").sum(axis=0)
                guide[: len(low)] += 4 * unit(overtones, axis=2)
            return (guide + bands[owners[mine]]) @ a[mine].mT  # type: ignore[no-any-return]

        self.settle(np.arange(len(a)), best_orders(np.concatenate(each(judge, range(0, len(a), 64))) + scores))

    def place_scores(self) -> Array:
        """How well source j of each bin fits the one delay and level that source k has overall: (bin, k, j)."""
        count = len(self.order)
        size = 2 << count.bit_length()
        lags, heights = strongest_lags(np.ascontiguousarray(np.moveaxis(self.trust * self.phases, 0, -1)), size)
        turns = (np.arange(count)[:, None, None] * lags.round().astype(int) & size - 1).astype(np.float32) / size
        phases = heights * (np.cos(2 * np.pi * turns) - 1j * np.sin(2 * np.pi * turns))
        levels = np.broadcast_to((self.trust * self.levels).sum(axis=0), self.levels.shape)
        return _PLACE * _contrasts(phases, levels) @ _contrasts(self.phases, self.levels).mT


def _contrasts(phases: Array, levels: Array) -> Array:
    """What sets each source apart from the others of its bin, at a mean square of 1."""
    features = np.concatenate([phases.real, phases.imag, levels], axis=2)
    features -= features.mean(axis=1, keepdims=True)
    return features / (np.sqrt(np.vecdot(features, features).mean(axis=1))[:, None, None] + 1e-9)  # type: ignore[no-any-return]


def _ordered_bands(bands: Array, scores: Array) -> Array:
    """Orders (band, source) that raise the agreement between all bands (band, source, frame), plus `scores`.

    Each step reorders the one run of bands that gains most. Cumulative sums price every run at once.
    """
    count, sources, _ = bands.shape
    flat = bands.reshape(count * sources, -1)
    agreement = (flat @ flat.T).reshape(count, sources, count, sources).swapaxes(1, 2)
    distance = np.abs(np.arange(count)[:, None] - np.arange(count))
    weights = (np.exp(-distance / 8) + 0.1) * (distance > 0)
    weights = (weights / (weights.sum() / count + TINY)).astype(np.float32)  # near bands count most
    agreement = agreement * np.abs(agreement) * weights[..., None, None]  # and so do strong agreements
    orders, (low, high) = np.tile(np.arange(sources), (count, 1)), np.triu_indices(count + 1, 1)
    below = np.tri(count + 1, count, -1, np.float32)  # a product with this is a cumulative sum from 0
    for _ in range(count):
        total = (below @ np.tensordot(below, agreement, 1).reshape(count + 1, count, -1)).reshape(-1, sources**2)
        with_all, own = total[-count - 1 :] + below @ scores.reshape(count, -1), total[:: count + 2]
        between = total[high * (count + 1) + low] + total[low * (count + 1) + high]
        with_rest = ((with_all - own)[high] - (with_all + own)[low] + between).reshape(-1, sources, sources)
        best = best_orders(with_rest)
        gains = np.take_along_axis(with_rest, best[..., None], axis=2).sum(axis=(1, 2)) - np.einsum("rkk->r", with_rest)
        if gains[top := gains.argmax()] < 1e-3:
            break
        run, order = slice(low[top], high[top]), best[top]
        agreement[run] = agreement[run][:, :, order]
        agreement[:, run] = agreement[:, run][..., order]
        scores[run], orders[run] = scores[run][..., order], orders[run][:, order]
    return orders


def best_orders(scores: Array) -> Array:
    """For each matrix of (item, K, K), an order whose Σ scores[k, order[k]] no swap of two or three raises."""
    orders = np.tile(np.arange(scores.shape[1]), (len(scores), 1))
    _improve(np.ascontiguousarray(scores, np.float32), orders)
    return orders


@kernel("b k k, b k", over="b")
def _improve(scores: Array, orders: Array, task: Task) -> None:
    n = orders.shape[1]
    for f in assigned(task):
        for _ in range(n * n):
            best, p, q, r = 1e-6, 0, 0, 0
            for i in range(n):
                for j in range(i + 1, n):
                    for k in range(i + 1, n):  # i takes j's, j takes k's, k takes i's; k == j is a plain swap
                        oi, oj, ok = orders[f, i], orders[f, j], orders[f, k]
                        gain = scores[f, i, oj] - scores[f, i, oi] + scores[f, j, ok] - scores[f, j, oj]
                        gain += scores[f, k, oi] - scores[f, k, ok]
                        if gain > best:
                            best, p, q, r = gain, i, j, k
            if q == 0:
                break
            oi, oj, ok = orders[f, p], orders[f, q], orders[f, r]
            orders[f, p] = oj
            orders[f, q] = ok
            orders[f, r] = oi
