"""The default for rooms with fewer microphones than sources.

The directions of onsets start a clustering of the dereverberated channels. Gaussian sources with full-rank spatial
covariances are fitted from its masks, and their Wiener estimates are projected back over several frames, which returns
each one's reverberation. A second fit with a longer window starts from the first, and the two are averaged.
"""

from dataclasses import dataclass

import numpy as np

from bsscli import limits
from bsscli.analysis.onsets import WINDOW, Onsets, balance, locate, narrowed, steering
from bsscli.arrays import TINY, Array, power, shares
from bsscli.bss.fullrank import FullRank
from bsscli.bss.model import Model, Notes, Problem
from bsscli.bss.permutation import alignment, reordered
from bsscli.bss.spectral import Filtered, project_back
from bsscli.dsp.regress import filtered, mean_power, whitened
from bsscli.dsp.smooth import smoothed
from bsscli.dsp.stft import Stft, window_size
from bsscli.dsp.wpe import wpe
from bsscli.options import fft_size_option, hop_option, iterations_option, tolerance_option
from bsscli.recipes.ensemble import Ensemble
from bsscli.recipes.rooms import clustered, longest_window, principal


@dataclass(frozen=True)
class Options:
    iterations: int = iterations_option(8)
    tolerance: float = tolerance_option(0)
    fft_size: int | None = fft_size_option()
    hop: int | None = hop_option()


def separate(problem: Problem, options: Options) -> Model:
    short = Stft.chosen(options.fft_size, options.hop, min(0.128, longest_window(problem)), problem.rate)
    first = _fit(problem, options, short, range(2, 6), _by_direction(problem), passes=5)
    size = min(short.size * 3 // 2, limits.MAX_FFT_SIZE)
    long = Stft(size, -(-short.hop * size // short.size))
    second = _fit(problem, options, long, range(2, 4), first.clearest(), passes=0)
    return Ensemble(problem, [first, second], [0.5, 0.5], Notes(short.size, short.hop))


def _fit(problem: Problem, options: Options, stft: Stft, lags: range, start: Array | None, passes: int) -> Filtered:
    x = stft.forward(problem.x, padded=True)
    dry = wpe(whitened(principal(x, problem.sources))[0], lags)
    masks = None if start is None else shares(power(stft.forward(start, padded=True)) + 1e-12)
    if masks is None or passes:
        masks = clustered(dry, x, stft, problem, passes, masks)
    masks = reordered(masks, alignment(masks, x, stft.hertz(problem.rate)))
    model = FullRank.fit(whitened(dry)[0], masks, options.iterations, options.tolerance)
    strengths = np.einsum("knnf->knf", model.spatial).real
    y = model.images(strengths == strengths.max(axis=1, keepdims=True))  # each in the row where it is strongest
    return project_back(stft, problem.length, x, y, range(-1, 5), loading=1e-3)


def _by_direction(problem: Problem) -> Array | None:
    """A rough separation (source, sample) by the direct sound's directions, if the onsets show enough of them."""
    gains = balance(problem.x)
    narrow, rate = narrowed(problem.x * gains, problem.rate)
    moments, evidence = locate(Onsets.of(narrow, rate))
    if len(moments) < problem.sources:
        return None
    won = (evidence * (evidence == evidence.max(axis=0))).sum(axis=1)
    directions = steering(moments[np.argsort(-won)[: problem.sources]])  # (source, bin, channel)
    size = round(window_size(WINDOW, rate) * problem.rate / rate)
    stft, count = Stft(size, size // 4), directions.shape[1]
    x = stft.forward(problem.x * gains, padded=True)
    filters = np.zeros((problem.sources, len(x), x.shape[2]), np.complex64)
    filters[..., :count] = directions.swapaxes(1, 2)
    misfits = smoothed(np.abs(1 - power(filtered(x, [0], filters)) / (len(x) * mean_power(x) + TINY)), frames=3, bins=1)
    masks = shares(np.square(1 / (misfits + 0.1 * misfits.mean(axis=(0, 1)) + 1e-6)))
    masks[..., count:] = masks[..., count // 2 : count].mean(axis=2, keepdims=True)
    return stft.inverse(masks * x[0], problem.length)
