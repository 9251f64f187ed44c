"""AuxIVA (Ono 2011): sources whose bins rise and fall together. Surplus channels as in Scheibler and Ono (2019)."""

from dataclasses import dataclass

import numpy as np

from bsscli.arrays import Array, unit
from bsscli.bss.demix import at_channels, identity, turning, update
from bsscli.bss.iteration import iterate
from bsscli.bss.model import Model, Problem
from bsscli.bss.spectral import Demixed, UsualOptions, usual_stft
from bsscli.dsp.regress import whitened
from bsscli.kernels.compiled import kernel
from bsscli.kernels.lanes import WIDTH, Task, abs2, across, assigned, bins, zeros
from bsscli.kernels.taps import MARGIN, load, stacking, store
from bsscli.options import option


@dataclass(frozen=True)
class Options(UsualOptions):
    model: str = option("laplace", "the sources' distribution", choices=("laplace", "gauss"))


def separate(problem: Problem, options: Options) -> Model:
    stft = usual_stft(problem, options)
    x = stft.forward(problem.x, padded=True)  # (channel, frame, bin)
    (z, colour), sources, (channels, frames, count) = whitened(x), problem.sources, x.shape
    mixing, rows = identity(channels, count), stacking(range(channels), [0])
    if sources == channels:  # W = I on the channels themselves; surplus ones start decorrelated
        mixing[:] = unit(np.linalg.inv(colour.transpose(2, 0, 1))).transpose(1, 2, 0)
    y = x if sources == channels else z[:sources].copy()
    energies = np.zeros((z.shape[-1] // WIDTH, sources, frames), np.float32)  # Σ |y|² over each group of bins
    energies[0] = np.vecdot(y, y).real
    weights = np.ones((min(sources + 1, channels), frames), np.float32)  # surplus outputs are stationary noise

    def step(i: int) -> None:
        r2 = energies.sum(axis=0) / count + 1e-6  # r_k[t]² = mean |y_k[t, f]|² over f
        weights[:sources] = r2 ** (-0.5 if options.model == "laplace" else -1)  # G'(r) / r
        keep = options.tolerance > 0 or i == options.iterations - 1
        _step(z, rows, mixing, weights, keep, y, energies)

    iterate(turning(step, mixing, options.tolerance), options.iterations, options.tolerance)
    return Demixed(stft, problem.length, y, at_channels(colour, mixing))


@kernel("n t f, n 2, n n f, c t, k t f, g k t")
def _step(z: Array, rows: Array, mixing: Array, weights: Array, keep: bool, y: Array, sums: Array, task: Task) -> None:
    n, frames = len(z), z.shape[1]
    tile, out = zeros(task, (n, frames + 2 * MARGIN), np.complex64), zeros(task, (len(y), frames), np.complex64)
    weight, work = zeros(task, weights.shape, np.float32), zeros(task, (len(weights) + 1, n, n), np.complex64)
    for k in range(len(weights)):
        for t in range(frames):
            weight[k, t] = weights[k, t]
    for group in assigned(task):
        load(bins(z, group), tile, 0)
        update(tile, rows, weight, 1, 1e-6, bins(mixing, group), work, out)
        for k in range(len(y)):
            for t in range(frames):
                sums[group, k, t] = across(abs2(out[k, t]))
        if keep:
            store(out, bins(y, group))
