"""The recipe for talkers who overlap in a quiet room, with at least as many microphones as there are of them.

The Wiener estimates of `room_wiener` start long linear filters. Each such fit demixes and dereverberates jointly,
cancels what still leaks with filters that reach both ways in time, and projects back over several frames. Windows are
compared below 2.5 kHz, where most of the error lies, and only the best goes on to the top. Each bin of the result is
a mean of all estimates, in which those that show more signs of error count less.
"""

from dataclasses import dataclass, replace

import numpy as np

from bsscli.arrays import TINY, Array, power, shares, unit
from bsscli.bss.demix import demix, identity, turning
from bsscli.bss.iteration import iterate
from bsscli.bss.model import Model, Notes, Problem
from bsscli.bss.permutation import alignment, best_orders, reordered
from bsscli.bss.spectral import Filtered, frame_weights, project_back
from bsscli.dsp.patches import sine_stft
from bsscli.dsp.regress import fit_filters, whitened
from bsscli.dsp.smooth import smoothed
from bsscli.dsp.stft import Stft
from bsscli.kernels.lanes import WIDTH, padded_size
from bsscli.options import fft_size_option, hop_option, iterations_option, option, tolerance_option
from bsscli.recipes import room_wiener
from bsscli.recipes.fusion import Estimate, Fused, Linear, Signs, judged
from bsscli.recipes.rooms import clearest, guide_of, leakage, longest_window, near_cuts, principal

_CUT = 2500  # Hz, below which windows are compared
_WORTH_MORE = 0.04  # the first linear fit's share of the result, from which other windows are tried
_ITERATIONS, _FOR_HELD_NOTES = 8, 12
_ORDERED, _CANCELLINGS = 2, 3  # iterations after which the bins are put in order again; rounds of cancelling
_LOADING = 1e-3  # of a covariance's diagonal
_FUSED_SECONDS = 0.064


@dataclass(frozen=True)
class Options:
    taps: int | None = option(None, "past frames from which the reverberation is predicted", kind=int, high=16)
    iterations: int | None = iterations_option(None)
    tolerance: float = tolerance_option(0)
    fft_size: int | None = fft_size_option()
    hop: int | None = hop_option()


def separate(problem: Problem, options: Options) -> Model:
    wiener = room_wiener.first_fit(problem, room_wiener.Options(fft_size=options.fft_size, hop=options.hop))
    if problem.sources == 1:
        return wiener
    stft, rate = sine_stft(min(_FUSED_SECONDS, longest_window(problem)), problem.rate), problem.rate
    if guide_of(problem).sustained:
        options = replace(options, iterations=options.iterations or _FOR_HELD_NOTES)
    start = anchor = clearest(wiener, problem)
    judge = Signs(stft.forward(problem.x[guide_of(problem).mics]), stft.forward(anchor))
    estimates: list[Estimate] = []

    def attempt(seconds: float, taps: int, top: bool = False) -> Estimate:
        nonlocal start
        window = Stft.chosen(options.fft_size, options.hop, min(seconds, longest_window(problem)), rate)
        taps = taps if options.taps is None else options.taps
        if not top and (same := [one for one in estimates if (one.fit.stft, one.fit.taps) == (window, taps)]):
            return same[0]
        estimates.append(judged(problem, _fit(problem, options, window, taps, top, anchor if top else start), stft))
        start = start if top else stft.inverse(estimates[-1].spectra, problem.length)
        return estimates[-1]

    wet = attempt(0.256, taps=0)
    if judge.share(estimates) > _WORTH_MORE:
        dry = attempt(0.384, taps=2)
        attempt(*((0.512, 2) if dry.overlap < wet.overlap else (0.128, 0)))
        best = min(estimates, key=lambda one: one.overlap).fit
        if rate > 2.2 * _CUT:
            attempt(best.stft.size / rate, best.taps, top=True)
    best, share = (
        min((one for one in estimates if not one.fit.bins.start), key=lambda one: one.overlap).fit,
        judge.share(estimates),
    )
    window = f"{1000 * best.stft.size / rate:.0f} ms {'with' if best.taps else 'without'} dereverberation"
    why = f"Long linear filters, best at {window}, make {share:.0%} of the result, and Wiener filters the rest."
    notes = Notes(best.stft.size, best.stft.hop, taps=best.taps, why=(why,))
    return Fused(
        wiener, estimates, judge.weights(estimates), near_cuts(problem, stft, before=0, after=0.3), stft, notes
    )


def _fit(problem: Problem, options: Options, stft: Stft, taps: int, top: bool, start: Array) -> Linear:
    hertz = stft.hertz(problem.rate)
    split = min(padded_size(int((hertz < _CUT).sum())), len(hertz)) if problem.rate > 2.2 * _CUT else len(hertz)
    bins = slice(max(split - 2 * WIDTH * -(-stft.size // 4096), 0), len(hertz)) if top else slice(0, split)
    x, ignored = stft.forward(problem.x, bins=bins), near_cuts(problem, stft, before=0.25, after=0.25)
    spectra, weights = stft.forward(start, bins=bins), frame_weights(x)
    model = linear_fit(
        x, spectra, stft, problem.length, ignored, replace(options, taps=taps), None if top else hertz[bins]
    )
    return Linear(
        stft, taps, bins, model, model.residual(x), lambda images: fit_filters(images, x, [0], weights, loading=1e-4)
    )


def linear_fit(
    x: Array,
    start: Array,
    stft: Stft,
    length: int,
    ignored: Array | float = 0,
    options: Options | None = None,
    hertz: Array | None = None,
) -> Filtered:
    """Demix, cancel and project back spectra (channel, frame, bin), from estimates (source, frame, bin)."""
    y = _demixed(x, start, ignored, options or Options(), hertz)
    for _ in range(_CANCELLINGS):
        for k in range(len(y)):
            _cancel(y, k, ignored)
    return project_back(stft, length, x, y, range(-1, 5), ignored=ignored)


def _demixed(x: Array, start: Array, ignored: Array | float, options: Options, hertz: Array | None) -> Array:
    """Sources (source, frame, bin) at an unknown scale in each bin. With `hertz`, the bins are also aligned anew."""
    sources, z = len(start), whitened(principal(x, len(start)))[0]
    mixing, lags = identity(len(z), z.shape[2]), range(1, 1 + min(options.taps or 0, z.shape[1] // (4 * len(z))))
    mixing[:, :sources] *= 1e-4
    mixing[:, :sources] += unit(fit_filters(z, start, [0], frame_weights(z), loading=_LOADING)[:, 0].conj(), axis=0)
    y, p = z, power(start)

    def reorder(order: Array) -> None:
        nonlocal p, y
        p, y = reordered(p, order), reordered(y, order)
        mixing[:, :sources] = reordered(mixing[:, :sources].swapaxes(0, 1), order).swapaxes(0, 1)

    def step(i: int) -> None:
        nonlocal p, y
        if i == 3 and hertz is not None:  # the lowest bins, which hold most energy, are the last to fall in line
            reorder(alignment(shares(p * power(mixing[:, :sources]).sum(axis=0)[:, None]), x, hertz))
        y = demix(z, mixing, _variances(p, ignored), lags=lags, sweeps=2, loading=_LOADING)
        p = power(y)
        if i < _ORDERED or hertz is None:  # where one source has a bin to itself, the variances do not settle the order
            explained = power(np.einsum("ktf,jtf->fkj", start, y.conj())) / (p.sum(axis=1).T[:, None] + 1e-20)
            reorder(np.ascontiguousarray(best_orders(explained / (explained.sum(axis=(1, 2), keepdims=True) + TINY)).T))

    iterate(turning(step, mixing, options.tolerance), options.iterations or _ITERATIONS, options.tolerance)
    return y


def _variances(p: Array, ignored: Array | float) -> Array:
    """The source model: a point's power leans on the bins around it, and a little on the whole frame."""
    p = p * (1 / (p.mean(axis=1, keepdims=True) + TINY))
    v = smoothed(p, frames=1, bins=13)
    v += 0.03 * p.mean(axis=2, keepdims=True) + 1e-6 + 1e4 * ignored  # frames of huge variance have no say
    return v


def _cancel(y: Array, k: int, ignored: Array | float) -> None:
    """Take from source k what the others predict of it where it is quiet, from earlier and later frames.

    A room's inverse is not causal, so the demixing cannot reach it. This step leaves the determinant of the whole
    demixing system as it is, whatever the lags, so least squares raises the likelihood.
    """
    others, own = np.delete(y, k, axis=0), y[k : k + 1]
    reach = int(np.clip((y.shape[1] // (8 * len(others)) - 1) // 2, 0, 5))
    own -= leakage(own, others, range(-reach, reach + 1), 1 / _variances(power(own), ignored)[0], by_chance=0.1)
