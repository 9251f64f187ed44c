"""What a stretch of separated tracks shows of its own errors, without references.

Four signs each give a share of a track's energy. Their constants were fitted to simulated scenes.

shared  True sources are uncorrelated. So what a source has in common with the rest of the recording was divided
        between the two by guesswork. For a Wiener filter, that inner product is the expected squared error itself.
        Chance adds to it, above all with a few loud notes, so it is taken twice: over all samples, and from the
        agreement of phases at time-frequency points, with the loud ones held back.
bands   A source dominates all its bands at the same moments. A band that goes its own way belongs to another.
leak    A level that rises and falls with the other sources' is theirs.
split   True sources compete. Two that are loud, and dominate, at the same moments are parts of one.

With more measures of the same kinds, they are the cues from which `confidence` estimates the track's SI-SDR.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bsscli.arrays import Array, power, shares, unit
from bsscli.dsp.sampling import thinned
from bsscli.dsp.stft import spectra_of, window_size

_FRAME_SECONDS = 0.128
_FRAMES, _EVERY = 56, 4  # at least so many are examined, and one of so many
_BANDS, _TOP_HZ = 16, 4000
_CHANNELS = 4  # that are compared
_STEADY = 0.04  # a share of a band that varies less, as a bass's of the lowest does, says nothing about order
_ALL_LEAK, _ALL_SPLIT = 0.72, 0.52  # the correlations at which the whole source counts as error
_PAUSE = 30  # a frame this many times quieter than the mean counts half
_PITCHES = slice(10, 40)  # bins: about 80 to 300 Hz
_FLOOR = 1e-7  # of a track's mean power


class Heard(NamedTuple):
    """The first three are (track, sample), each at that track's microphone."""

    tracks: Array
    mixture: Array
    left: Array  # what is on no track
    x: Array  # (channel, sample)


def examined(heard: Heard, rate: int) -> tuple[dict[str, Array], Array]:
    """The signs (track,), and the cues (track, cue)."""
    tracks, mixture, _, x = heard
    energies = np.array([np.vecdot(a, b) for a, b in [(tracks, mixture), *((part, part) for part in heard[:3])]], float)
    products, _, mixed, unexplained = energies / (own_energy := energies[1] + 1e-12 * energies[2:].sum(axis=0) + 1e-30)
    size = window_size(_FRAME_SECONDS, rate)
    frames, weights = _sampled(tracks, size)
    bins = int(min(_TOP_HZ / rate, 0.5) * size) // _BANDS * _BANDS
    levels = np.sqrt(own_energy / tracks.shape[1]).astype(np.float32)[:, None, None]
    own, mix, noise = (_spectra(part, size, frames, bins) / levels for part in heard[:3])
    p, r, n = (power(part) + np.float32(_FLOOR) for part in (own, mix - own, noise))
    others, cross = power(mix - own - noise), own * (mix - own).conj()

    def mean(values: Array) -> Array:
        return np.asarray(values.mean(axis=2) @ weights, float)

    sizes, total = np.abs(cross), mean(p)
    agreement = mean(cross.real / (np.sqrt(sizes) + 1e-9)) / (mean(np.sqrt(sizes)) + 1e-9)
    in_phase, audible = agreement * mean(sizes) / total, mixed < 1e10
    in_samples, everywhere = np.abs(products - 1), abs(in_phase @ audible) / max(audible.sum(), 1)
    signs = {"shared": 1.3 * (in_samples + 0.003) ** 0.7 * (everywhere + 0.001) ** 0.55}
    relative = (own_energy / own_energy.max()).astype(np.float32)[:, None, None]
    disorder, following, together = _rivalry(p * relative + np.float32(_FLOOR), weights)
    if len(tracks) > 1:
        leak, split = np.exp(15 * (following - _ALL_LEAK)), np.exp(40 * (together - _ALL_SPLIT))
        signs |= {"bands": disorder, "leak": leak, "split": split}
    else:
        signs["leak"] = (1 + mixed - 2 * products).clip(0)
    overlaps = [mean(p * other / (p + other)) / total for other in (r, n, others)]
    absent = p.sum(axis=2, keepdims=True) < 0.03 * r.sum(axis=2, keepdims=True)  # the frames of others' turns
    ratios = [
        *(in_samples, np.abs(in_phase), mixed - 2 * products + 1, unexplained, disorder, relative[:, 0, 0]),
        *overlaps,
        mean(p * (p < 0.1 * r)) / total,
        mean(p * absent) / total,
        mean(np.sqrt(p / (p + r))),
        mean(p[..., : bins // 32]) / total,
        *(mean(np.sqrt(part)) ** 2 / mean(part) for part in (p, r, n)),  # two voices fill more points than one
        *(_floor(part) / total for part in (p, r, n)),
        np.full(len(p), len(p) / len(x)),
        np.full(len(p), 1 / len(p)),
        np.full(len(p), min(tracks.shape[1] / rate / 15, 1)),
    ]
    logs = np.log(np.clip(ratios, 1e-5, 1e3))
    places = _places(_spectra(thinned(x, _CHANNELS), size, frames, bins), p, p / (p + r) * np.minimum(p, 1), weights)
    pooled = [np.full(len(p), logs[row] @ shares(np.sqrt(own_energy))) for row in (0, 1, 6)]  # one's error is another's
    return signs, np.column_stack([*logs, *pooled, agreement, following, together, _flatness(p, weights), places])


def _sampled(tracks: Array, size: int) -> tuple[Array, Array]:
    """The starts of some frames, and their weights. Half of them fall where the tracks are loud, however seldom."""
    hop, count = size // 2, max(tracks.shape[1] // (size // 2) - 1, 1)
    if count <= (wanted := max(_FRAMES, count // _EVERY)):
        return np.arange(count) * hop, np.full(count, 1 / count)
    halves = tracks[:, : (count + 1) * hop].reshape(len(tracks), -1, hop)
    levels = np.vecdot(halves, halves).astype(float) + 1e-30
    odds = 0.5 / count + 0.5 * shares((levels[:, 1:] + levels[:, :-1]).T).mean(axis=1)
    picked = np.searchsorted(np.cumsum(odds), (np.arange(wanted) + 0.5) / wanted).clip(max=count - 1)
    return picked * hop, shares(1 / odds[picked])


def _spectra(signals: Array, size: int, starts: Array, bins: int) -> Array:
    """(signal, frame, bin), without the bin at 0 Hz."""
    signals = np.pad(signals, [(0, 0), (0, size - signals.shape[1])]) if signals.shape[1] < size else signals
    return spectra_of(sliding_window_view(signals, size, axis=1)[:, starts])[..., 1 : bins + 1]


def _by_band(values: Array) -> Array:
    """Means of neighbouring bins, (track, frame, band) in float64."""
    bands = values.reshape(*values.shape[:2], _BANDS, -1)
    return np.asarray(bands @ np.full(bands.shape[-1], 1 / bands.shape[-1], values.dtype), float)


def _rivalry(p: Array, weights: Array) -> tuple[Array, Array, Array]:
    """For each track: its share in bands that go their own way, and how closely it follows the others, and any one."""
    if len(p) == 1:
        return np.zeros(1), np.zeros(1), np.zeros(1)
    own, dominance = _by_band(p), _by_band(p / p.sum(axis=0))
    others, loudness = np.tensordot(1 + _FLOOR - np.eye(len(p)), own, 1), own.sum(axis=(0, 2))
    bands, overall = shares((weights @ own).T).T, dominance.mean(axis=2, keepdims=True)
    weights = shares(weights / (1 + loudness @ weights / (_PAUSE * loudness)))
    courses = np.stack([overall, np.log(own.sum(axis=2, keepdims=True))])
    pairs = _correlation(courses, courses.swapaxes(1, 3), weights).min(axis=0) - 2 * np.eye(len(p))
    disorder = np.vecdot(bands, (1 - _correlation(dominance, overall, weights, _STEADY).clip(0)) ** 25)
    return disorder, np.vecdot(bands, _correlation(np.log(own), np.log(others), weights)), pairs.max(axis=1)


def _correlation(a: Array, b: Array, weights: Array, steady: float = 0) -> Array:
    """Pearson's, over the frames of (..., frame, n). It tends to 1 where the deviation of `a` is below `steady`."""
    a, b = (part - (weights @ part)[..., None, :] for part in (a, b))
    first, second = (np.sqrt(weights @ np.square(part) + 1e-12) for part in (a, b))
    return np.asarray(((weights @ (a * b) / second + steady) / (first + steady)).clip(-1, 1))


def _floor(p: Array) -> Array:
    """The power that is always there."""
    return np.asarray(np.sort(_by_band(p), axis=1)[:, p.shape[1] // 8].mean(axis=1))


def _flatness(p: Array, weights: Array) -> Array:
    """How little the harmonics stand out in the loud frames, for the lowest three bands and the next three."""
    loud = shares((weights * np.sqrt(p.mean(axis=2))).T).T
    flatness = np.einsum("kt,ktb->kb", loud, _by_band(np.log(p)) - np.log(_by_band(p)))
    return np.asarray(flatness[:, :6].reshape(-1, 2, 3).mean(axis=2))


def _places(x: Array, p: Array, masks: Array, weights: Array) -> Array:
    """How well the phases between channels agree at each track's points, and how they vary in step over frames.

    A second place in a track moves all bins one way whenever it is the louder. Noise and echo move each on its own.
    That way parts the frames in two, whose phases and spectra are then compared: a head that sways keeps its voice.
    """
    pairs = x * np.roll(x, 1, axis=0).conj()
    pairs = (pairs / (np.abs(pairs) + np.float32(1e-20))).swapaxes(0, 1)[:, : max(len(x) - 1, 1)]
    rows = []
    for own, mask in zip(p, (masks * np.sqrt(weights).astype(np.float32)[:, None])[:, :, None], strict=True):
        mass = mask.sum(axis=0) + np.float32(1e-12)
        apart = (np.sqrt(mask) * (pairs - (mask * pairs).sum(axis=0) / mass)).view(np.float32).reshape(len(pairs), -1)
        gram = apart @ apart.T / (pairs.shape[1] * mass.sum())
        alone = np.diag(gram).copy()
        values, vectors = np.linalg.eigh(gram - np.diag(alone))
        sides = np.array([vectors[:, -1] > 0, vectors[:, -1] <= 0], np.float32)
        masses = sides @ mask[:, 0] + np.float32(1e-12)
        a, b = np.tensordot(sides, mask * pairs, 1) / masses[:, None]
        both = (masses[0] * masses[1] / masses.sum(axis=0)).reshape(2, -1)  # the lower half of the bins, and the upper
        differing = np.vecdot(both, power(a - b).mean(axis=0).reshape(2, -1)) / (both.sum(axis=1) + 1e-12)
        first, second = np.log(unit(sides @ np.sqrt(own), axis=1) + 1e-4)
        colours = [np.std((first - second).reshape(_BANDS, -1).mean(axis=1)), np.std((first - second)[_PITCHES])]
        measures = [alone.sum(), *values[-2:].take([0, -1]), alone.max(), masses.sum(axis=1).min() / mass.sum()]
        rows.append(np.log(np.abs([*measures, *differing, *colours]) + 1e-4))
    return np.array(rows)
