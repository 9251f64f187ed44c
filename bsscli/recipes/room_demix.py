"""The default for rooms with at least as many microphones as sources.

Clustering gives a start. Each fit then demixes and dereverberates jointly, cancels what still leaks with filters that
reach both ways in time, and projects back over several frames. Fits are tried from short to long
filters for as long as their outputs overlap less.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bsscli.arrays import TINY, Array, power, shares
from bsscli.bss.demix import demix, identity, turning
from bsscli.bss.iteration import iterate
from bsscli.bss.model import Model, Notes, Problem
from bsscli.bss.permutation import alignment, reordered
from bsscli.bss.spectral import Filtered, project_back
from bsscli.dsp.regress import filtered, fit_filters, mean_power, whitened
from bsscli.dsp.smooth import smoothed
from bsscli.dsp.stft import Stft
from bsscli.dsp.wpe import wpe
from bsscli.options import fft_size_option, hop_option, iterations_option, option, tolerance_option
from bsscli.recipes.ensemble import Ensemble
from bsscli.recipes.rooms import clustered, left_over, longest_window, near_cuts, overlap, principal

_LOADING = 1e-3  # of a covariance's diagonal


@dataclass(frozen=True)
class Options:
    taps: int | None = option(None, "past frames from which the reverberation is predicted", kind=int, high=16)
    iterations: int = iterations_option(6)
    tolerance: float = tolerance_option(0)
    fft_size: int | None = fft_size_option()
    hop: int | None = hop_option()


class _Fit(NamedTuple):
    model: Filtered
    taps: int
    signals: Array  # (source, sample): each at the channel where it is clearest
    overlap: float
    left: float  # the share of the recording that it does not explain


def separate(problem: Problem, options: Options) -> Model:
    ranked = sorted(_search_windows(problem, options), key=lambda fit: fit.overlap)
    # Fits that come close make errors of their own, so their mean is better than any one.
    merits = np.array([np.exp((ranked[0].overlap - fit.overlap) / 0.2) / np.sqrt(fit.left + 0.003) for fit in ranked])
    kept = [i for i in np.argsort(-merits) if merits[i] > 0.2 * merits.max()]
    weights = (merits[kept] / merits[kept].sum()).tolist()
    return Ensemble(problem, [ranked[i].model for i in kept], weights, _notes(problem, ranked))


def _search_windows(problem: Problem, options: Options) -> list[_Fit]:
    """The fits at several windows. Settings that the options or a short clip make equal are fitted once."""
    fits: dict[tuple[Stft, int], _Fit] = {}

    def gain(seconds: float, taps: int) -> float:
        """Fit a setting from the best fit so far; by how many dB it overlaps less."""
        stft = Stft.chosen(options.fft_size, options.hop, min(seconds, longest_window(problem)), problem.rate)
        setting = stft, taps if options.taps is None else options.taps
        best = min(fits.values(), key=lambda fit: fit.overlap, default=None)
        if setting not in fits:
            fits[setting] = _fit(problem, options, *setting, best.signals if best else None)
        return best.overlap - fits[setting].overlap if best else 0

    gain(0.128, taps=0)
    if problem.sources > 1:
        reverberation = gain(0.256, taps=3)  # first, because it recovers best from a poor start
        if max(reverberation, gain(0.256, taps=0)) <= 0:
            gain(0.064, taps=0)
        for seconds in (0.384, 0.512):
            if reverberation < 0.1:
                break
            reverberation = gain(seconds, taps=2)
    return list(fits.values())


def _notes(problem: Problem, ranked: list[_Fit]) -> Notes:
    def told(fit: _Fit) -> str:
        window = 1000 * fit.model.stft.size / problem.rate
        return f"{fit.overlap:.1f} dB at {window:.0f} ms {'with' if fit.taps else 'without'} dereverberation"

    stft, taps, tried = ranked[0].model.stft, ranked[0].taps, map(told, ranked)
    why = [f"The windows whose outputs overlap least count most: {', '.join(tried)}."] * (len(ranked) > 1)
    return Notes(stft.size, stft.hop, taps=taps, why=tuple(why))


def _fit(problem: Problem, options: Options, stft: Stft, taps: int, start: Array | None) -> _Fit:
    x, ignored = stft.forward(problem.x, padded=True), near_cuts(problem, stft, seconds=0.25)
    y = _demixed(
        problem, options, stft, x, ignored, taps, None if start is None else power(stft.forward(start, padded=True))
    )
    for _ in range(3 if len(y) > 1 else 0):
        for k in range(len(y)):
            _cancel(y, k, ignored)
    model = project_back(stft, problem.length, x, y, range(-1, 5), ignored=ignored)
    signals = model.clearest()
    return _Fit(model, taps, signals, overlap(signals, problem.rate), left_over(model.residual(x), x))


def _demixed(
    problem: Problem, options: Options, stft: Stft, x: Array, ignored: Array, taps: int, start: Array | None
) -> Array:
    """Sources (source, frame, bin) at an unknown scale in each bin, from their powers or else from clustering."""
    sources = problem.sources
    z = whitened(principal(x, sources))[0]
    if start is None:
        dry = wpe(z, range(2, 6))
        start = clustered(dry, x, stft, problem, passes=2) * mean_power(dry)
    mixing, lags = identity(len(z), z.shape[2]), range(1, 1 + min(taps, z.shape[1] // (4 * len(z))))
    p, y = start, z

    def step(i: int) -> None:
        nonlocal p, y
        if i == 3:  # the lowest bins, which hold most energy, are the last to fall in line
            order = alignment(shares(p * power(mixing[:, :sources]).sum(axis=0)[:, None]), x, stft.hertz(problem.rate))
            p = reordered(p, order)
            mixing[:, :sources] = reordered(mixing[:, :sources].swapaxes(0, 1), order).swapaxes(0, 1)
        y = demix(z, mixing, _variances(p, ignored), lags=lags, sweeps=2 if i else 5, loading=_LOADING)
        p = power(y)

    iterate(turning(step, mixing, options.tolerance), options.iterations, options.tolerance)
    return y


def _variances(p: Array, ignored: Array) -> Array:
    """The source model: a point's power leans on the bins around it, and a little on the whole frame."""
    p = p * (1 / (p.mean(axis=1, keepdims=True) + TINY))
    v = smoothed(p, frames=1, bins=13)
    v += 0.03 * p.mean(axis=2, keepdims=True) + 1e-6 + 1e4 * ignored  # frames of huge variance have no say
    return v


def _cancel(y: Array, k: int, ignored: Array) -> None:
    """Take from source k what the others predict of it where it is quiet, from earlier and later frames.

    A room's inverse is not causal, so the demixing cannot reach it. This step leaves the determinant of the whole
    demixing system as it is, whatever the lags, so least squares raises the likelihood.
    """
    others, own = np.delete(y, k, axis=0), y[k : k + 1]
    reach = int(np.clip((y.shape[1] // (8 * len(others)) - 1) // 2, 0, 5))
    lags, p = range(-reach, reach + 1), power(own)
    weights = 1 / _variances(p, ignored)[0]
    leak = filtered(others, lags, fit_filters(own, others, lags, weights, loading=_LOADING))
    # Each coefficient explains a fraction of a frame's worth by chance. Where there is little more, hold back.
    taken, held = (np.einsum("tf,tf->f", weights, part) for part in (power(leak[0]), p[0]))
    explained = y.shape[1] * taken / (held + TINY)
    chance = 0.1 * len(lags) * len(others)
    leak *= np.maximum(1 - chance / (smoothed(explained[None, None], frames=1, bins=15) + TINY), 0)
    own -= leak
