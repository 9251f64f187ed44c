"""What shows whether a cluster is a source, and whether two are the same one. No cue depends on level or on order."""

import numpy as np

from bsscli.analysis.clusters import Clusters
from bsscli.analysis.points import FRAME_SECONDS, HERTZ
from bsscli.analysis.voices import differences, periodicity, voices
from bsscli.arrays import TINY, Array, power, shares, unit
from bsscli.dsp.smooth import running_mean

VOICE_CUES = slice(9, 12)  # those of a pair that compare voices
_BANDS = [slice(*np.searchsorted(HERTZ, edges)) for edges in ((0, 800), (800, 2200), (2200, 8000))]
_LAGS = (4, 10, 24)  # frames, over which a place is followed
_SMOOTH_BINS = 15  # what changes faster with frequency than this comes from reflections
_SURE = 5.0  # points that make a bin's shape count half


def cues(clusters: Clusters, evidence: Array) -> tuple[Array, Array]:
    """(cluster, cue) and (cluster, cluster, cue), for all clusters but the first, which need their posteriors.

    `evidence` (direction, frame) is that of the onsets.
    """
    points, found = clusters.points, clusters.found
    counts, masks = found.counts[1:], found.posteriors[1:] * points.weights
    shapes, masses = found.shapes(ridge=0.5)[:, 1:], found.masses[:, 1:]
    matrices = points.coloured(shapes)
    sure = np.sqrt(masses / (masses + _SURE))
    own_print, pair_print = fingerprint_cues(matrices, masses)
    deviations = np.moveaxis(shapes / np.einsum("hciif->hcf", shapes)[:, :, None, None], -1, 2) - np.eye(
        len(points.z)
    ) / len(points.z)
    own_white, pair_white = _agreement(deviations.reshape(*masses.shape, -1) * sure[..., None])
    amplitudes = clusters.amplitudes[1:]
    fits, voice = periodicity(amplitudes), np.stack([voices(one).sum(axis=0) for one in amplitudes])
    sizes, parts = counts.sum(axis=1) + 1e-3, shares(running_mean(found.counts, 3) + 1e-3)[1:]
    by_direction = parts**2 @ evidence.T
    above = masks.reshape(len(masks), -1) @ np.log(points.power / points.floor).ravel() / sizes
    own = [
        np.log(sizes),
        np.log(sizes / sizes.max()),
        above,
        above - above.max(),
        *(np.vecdot(counts, running_mean(parts, width)) / sizes for width in (1, 9, 31)),  # its share where it sounds
        np.log(np.vecdot(counts, counts) / sizes + 0.1),
        np.log(sizes**2 / (np.vecdot(counts, counts) + 1e-6) + 1),
        np.log1p(by_direction.sum(axis=1)),
        (by_direction / (by_direction.max(axis=0) + 1)).max(axis=1, initial=0),
        *(masses[..., band].sum(axis=(0, 2)) / sizes for band in _BANDS[:2]),
        np.vecdot(fits.max(axis=2), fits.max(axis=2)) / (amplitudes[..., :90].sum(axis=(1, 2)) + TINY),
        *own_print,
        *own_white,
        *np.log([len(points.z), counts.shape[1] * FRAME_SECONDS, len(evidence) + 1, *points.level_cues]),
        *points.compactness,
    ]
    flat_fits = (fits - fits.mean(axis=2, keepdims=True)).reshape(len(fits), -1)
    peaks = fits.max(axis=2) ** 2
    order = np.cumsum(counts, axis=1) / sizes[:, None]
    pairs = [
        *pair_print,
        *pair_white,
        *np.moveaxis(differences(voice[:, None], voice), -1, 0),
        *(_cosines(running_mean(counts, width)) for width in (1, 7, 21, 61)),
        _cosines(counts - running_mean(counts, 21)),
        counts @ running_mean(parts, 7).T / sizes[:, None],
        _cosines(flat_fits),
        _cosines(peaks),
        _cosines(by_direction),
        np.abs(counts @ order.T / sizes[:, None] - 0.5),  # one falls silent before the other begins
        np.log(sizes[:, None] / sizes),
        sizes[:, None] < sizes,
        *_continuity(points.z, masks),
    ]
    return np.stack(np.broadcast_arrays(*own), axis=-1).astype(np.float32), np.stack(pairs, axis=-1).astype(np.float32)


def fingerprint_cues(matrices: Array, masses: Array) -> tuple[list[Array], list[Array]]:
    """Of shapes (fold, cluster, bin, N, N) at the recording's channels, and their masses (fold, cluster, bin)."""
    sure = np.sqrt(masses / (masses + _SURE))
    channels, levels = matrices.shape[-1], np.einsum("...ii->...i", matrices).real
    later, earlier = (
        index[:12] for index in np.array([(n, n - gap) for gap in range(1, channels) for n in range(gap, channels)]).T
    )
    coherences = matrices[..., later, earlier] / np.sqrt(levels[..., later] * levels[..., earlier])
    ratios = np.diff(np.log(levels), axis=-1) / 3
    values = np.moveaxis(np.concatenate([coherences.real, coherences.imag, ratios], axis=-1), -1, 0)
    smooth = running_mean(values * sure, _SMOOTH_BINS) / (running_mean(sure, _SMOOTH_BINS) + 1e-6)
    own, pairs = _agreement(np.moveaxis((values - smooth) * sure, 0, -1))
    inverses = np.linalg.inv(matrices[0] + matrices[1]).conj().reshape(*sure.shape[1:], -1).swapaxes(0, 1)
    traces = ((matrices[0] + matrices[1]).reshape(*sure.shape[1:], -1).swapaxes(0, 1) @ inverses.mT).real / channels
    divergence = np.log(np.maximum(traces * traces.mT, 1)) / 2  # (bin, cluster, cluster), whatever their scales
    both = sure.min(axis=0).T[:, :, None] * sure.min(axis=0).T[:, None] + 1e-4
    pairs += [np.log((divergence * both)[band].sum(axis=0) / both[band].sum(axis=0) + 0.01) for band in _BANDS]
    phases = (coherences / (np.abs(coherences) + 1e-6) * sure[..., None]).sum(axis=0)
    correlations = np.abs(np.fft.ifft(phases, 1024, axis=1, norm="forward"))
    peaks = correlations.max(axis=1).mean(axis=1) / (sure.sum(axis=(0, 2)) + 1e-3)
    delays = np.abs((correlations.argmax(axis=1) + 512) % 1024 - 512)
    purity = (power(coherences).mean(axis=-1) * sure).sum(axis=(0, 2)) / (sure.sum(axis=(0, 2)) + 1e-3)
    return [*own, peaks, peaks - peaks.max(), purity, purity - purity.max(), np.log1p(delays).mean(axis=1)], pairs


def _agreement(values: Array) -> tuple[list[Array], list[Array]]:
    """In each band, how far (fold, cluster, bin, value) agree between the folds: for each cluster and each pair."""
    own, pairs = [], []
    for band in _BANDS:
        first, second = values[:, :, band].reshape(2, values.shape[1], -1)
        products, norms = first @ second.T, np.sqrt(np.vecdot(first, first) * np.vecdot(second, second)) + 1e-9
        steady = np.maximum(np.diag(products), 0.05 * norms)
        own.append(np.diag(products) / norms)
        pairs.append(np.clip((products + products.T) / 2 / np.sqrt(np.outer(steady, steady)), -1.5, 1.5))
    return own, pairs


def _continuity(z: Array, masks: Array) -> list[Array]:
    """How alike the directions of two clusters' points are a moment apart, against those of one cluster.

    Somebody who walks passes from cluster to cluster without a jump.
    """
    z, masks, found = unit(z[..., :192:2], axis=0), np.ascontiguousarray(masks[..., :192:2]), []
    for lag in _LAGS:
        alike = power(np.einsum("ntf,ntf->tf", z[:, lag:], z[:, :-lag].conj())) - 1 / len(z)
        now, then = masks[:, lag:].reshape(len(masks), -1), masks[:, :-lag].reshape(len(masks), -1)
        sums, masses = now @ (then * alike.ravel()).T, now @ then.T
        means = (sums + sums.T) / (masses + masses.T + 2)
        found += [means, means - (np.diag(means)[:, None] + np.diag(means)) / 2]
    return [*found, np.log(masses + masses.T + 1)]


def _cosines(rows: Array) -> Array:
    return np.asarray(unit(rows, axis=1) @ unit(rows, axis=1).T)
